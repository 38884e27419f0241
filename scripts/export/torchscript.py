"""Trace real checkpoints and record Python's results: export_torchscript.py DIR minilm|resnet50

Writes DIR/model.pt, and DIR/cases.npz with the arrays "CASE.INPUT" and "CASE.want". The expected
values come from the eager model, so they also check the trace.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.datasets import load_sample_images
from torch import nn

Case = dict[str, torch.Tensor]


class SentenceEncoder(nn.Module):
    """The mean of the tokens' states, at unit length, as sentence-transformers has it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(name)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        # Given a two-dimensional mask, transformers builds this one in code that cannot be traced.
        visible = attention_mask[:, None, None, :].bool()
        states = self.bert(input_ids=input_ids, attention_mask=visible).last_hidden_state
        weights = attention_mask.unsqueeze(-1).to(states.dtype)
        return nn.functional.normalize((states * weights).sum(1) / weights.sum(1))


class ImageClassifier(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.net = transformers.AutoModelForImageClassification.from_pretrained(name)

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.net(pixel_values).logits


def minilm() -> tuple[nn.Module, list[Case]]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batches = [
        ["The ferry leaves at dawn.", "A boat departs early in the morning, weather permitting."],
        ["Goroutines are cheap; operating system threads are not."],
        ["Hi"],
        ["Où est la bibliothèque ?", "42", "The soup needs salt, and perhaps a little lemon."],
        ["She read the contract twice, signed it, and only then noticed the second page. " * 4],
    ]
    encoded = [tokenizer(batch, padding=True, return_tensors="pt") for batch in batches]
    cases = [{key: batch[key] for key in ("input_ids", "attention_mask")} for batch in encoded]
    return SentenceEncoder(name), cases


def resnet50() -> tuple[nn.Module, list[Case]]:
    name = "microsoft/resnet-50"
    processor = transformers.ConvNextImageProcessorPil.from_pretrained(name)
    photos = [processor(photo, return_tensors="pt") for photo in load_sample_images().images]
    return ImageClassifier(name), [{"pixel_values": photo.pixel_values} for photo in photos]


@torch.no_grad()
def main() -> None:
    out = Path(sys.argv[1])
    model, cases = {"minilm": minilm, "resnet50": resnet50}[sys.argv[2]]()
    model.eval()
    traced = torch.jit.trace(model, tuple(cases[0].values()), check_trace=False)
    traced.save(out / "model.pt")
    arrays = {
        f"{i}.{key}": value.numpy()
        for i, case in enumerate(cases)
        for key, value in (case | {"want": model(**case)}).items()
    }
    np.savez(out / "cases.npz", **arrays)


if __name__ == "__main__":
    main()
