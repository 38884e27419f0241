"""Saves a SmolLM2 as published, with real prose and its scores: generation.py FOLDER NAME

The prose is from Python's own documentation, which comes with the interpreter.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import torch
from generators import scores
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

CHECKPOINTS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
WINDOWS, WINDOW = 4, 512


def prose() -> str:
    found = (" ".join(part.split()) for page in topics.values() for part in page.split("\n\n"))
    paragraphs = (text for text in found if len(text) > 200 and text[0].isupper())
    return "\n\n".join(dict.fromkeys(text for text in paragraphs if text[-1] == "."))


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    checkpoint = folder / "checkpoint"
    files = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    snapshot_download(CHECKPOINTS[name], allow_patterns=files, local_dir=checkpoint)
    tokens = AutoTokenizer.from_pretrained(checkpoint)(prose(), verbose=False).input_ids
    (folder / "tokens.txt").write_text(" ".join(map(str, tokens)))
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    scores(model, tokens, WINDOWS, WINDOW).numpy().tofile(folder / "want1.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
