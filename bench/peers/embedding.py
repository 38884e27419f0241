"""Saves MiniLM for every runtime, with real paragraphs to embed: embedding.py FOLDER NAME

The paragraphs are prose from Python's own documentation, which comes with the interpreter.
"""

import json
import random
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
from ctranslate2.converters import TransformersConverter
from sentence_transformers import SentenceTransformer
from suite.fused_attention import save_fused

CHECKPOINT = "sentence-transformers/all-MiniLM-L6-v2"
COUNT = 300


def paragraphs() -> list[str]:
    found = (" ".join(part.split()) for page in topics.values() for part in page.split("\n\n"))
    prose = {
        text.lower(): text
        for text in found
        if len(text) > 60 and text[0].isupper() and text[-1] == "."
    }
    return random.Random(0).sample(sorted(prose.values()), COUNT)


class Network(torch.nn.Module):
    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


@torch.no_grad()
def main(folder: Path) -> None:
    model, texts = SentenceTransformer(CHECKPOINT, device="cpu"), paragraphs()
    (folder / "texts.json").write_text(json.dumps(texts))
    model.encode(texts).tofile(folder / f"want{COUNT}.f32")
    model.save(str(folder / "checkpoint"))
    TransformersConverter(CHECKPOINT).convert(str(folder / "ctranslate2"))

    names = ["input_ids", "attention_mask"]
    example = model.tokenizer(texts[:2], padding=True, return_tensors="pt")

    def save_onnx(path: Path) -> None:
        torch.onnx.export(
            Network(model[0].auto_model).eval(),
            tuple(example[name] for name in names),
            path,
            dynamo=False,
            opset_version=20,
            input_names=names,
            output_names=["output"],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in [*names, "output"]},
        )

    save_onnx(folder / "model.onnx")
    save_fused(folder / "fused.onnx", save_onnx)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
