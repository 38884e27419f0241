"""Copies the tokenizers of real checkpoints, with Python's results, for the tests tagged `models`.

Usage: python -m scripts.export.tokenizer_files FOLDER [CASES]
"""

import shutil
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from scripts.fixtures.tokenizer_cases import write_cases

CHECKPOINTS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "openai-community/gpt2",
    "google-t5/t5-small",
    "answerdotai/ModernBERT-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
# Between them these have each normaliser of the list, so they also get the sweep of characters.
SWEPT = ["all-MiniLM-L6-v2", "xlm-roberta-base", "ModernBERT-base"]
# These are also read as older folders, without their tokenizer.json.
OLDER = ["all-mpnet-base-v2", "roberta-base", "gpt2"]
FILES = ["tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "config.json"]
FILES += ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]


def write(source: Path, folder: Path, files: list[str], cases: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:
        tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    write_cases(tokenizer, folder, cases, sweep=folder.name in SWEPT)


def main() -> None:
    root, cases = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 500
    for checkpoint in CHECKPOINTS:
        source = Path(snapshot_download(checkpoint, allow_patterns=FILES))
        name = checkpoint.split("/")[1]
        write(source, root / name, FILES, cases)
        if name in OLDER:
            write(source, root / f"{name}-vocab", FILES[1:], cases)


if __name__ == "__main__":
    main()
