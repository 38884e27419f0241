"""Exports pretrained checkpoints with torch.export, for the tests tagged `models`.

Usage: export_checkpoints.py FOLDER NAME...
"""

import copy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.datasets import load_sample_images
from torch.export import Dim

from scripts.export.cases import Call, call, export, save, save_cases

# The module, its calls (the first is the example for export) and its dynamic shapes.
Recipe = tuple[torch.nn.Module, list[Call], Any]

SENTENCES = [
    "The harbour froze early that year, and the ferries stayed in port until the thaw.",
    "A dull film.",
    "She repaired the clock with a part taken from an old radio.",
    "What a wonderful evening!",
]
BATCH = Dim("batch", max=1024)


def text(checkpoint: str, module: torch.nn.Module) -> Recipe:
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    calls = []
    for sentences in (SENTENCES[2:], SENTENCES[1:2], SENTENCES[:3]):
        tokens = tokenizer(sentences, padding=True, return_tensors="pt")
        calls.append(call(tokens["input_ids"], attention_mask=tokens["attention_mask"]))
    sizes = {0: BATCH, 1: Dim("tokens", max=512)}
    return module, calls, {"input_ids": sizes, "attention_mask": sizes}


def images(module: torch.nn.Module) -> Recipe:
    photos = torch.from_numpy(np.stack(load_sample_images().images)).permute(0, 3, 1, 2)
    pixels = torch.nn.functional.interpolate(photos / 127.5 - 1, (224, 224), mode="area")
    pixels = pixels.contiguous()
    three = torch.cat([pixels.flip(3), pixels[:1]])
    return module, [call(pixels), call(pixels[1:].clone()), call(three)], ({0: BATCH},)


def chirps(rows: int, samples: int) -> torch.Tensor:
    """Returns rising tones at 16 kHz, one to a row."""
    seconds = torch.arange(samples) / 16000
    pitch = 110 * torch.arange(1, rows + 1).unsqueeze(1)
    return torch.sin(2 * torch.pi * pitch * seconds * (1 + seconds))


def mlp() -> Recipe:
    nn = torch.nn
    module = nn.Sequential(
        nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 8)
    )
    return module, [call(torch.randn(rows, 64)) for rows in (2, 1, 16)], ({0: Dim("batch")},)


def minilm() -> Recipe:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return text(name, transformers.AutoModel.from_pretrained(name))


def distilbert() -> Recipe:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return text(name, transformers.AutoModelForSequenceClassification.from_pretrained(name))


def distilgpt2() -> Recipe:
    name = "distilbert/distilgpt2"
    return text(name, transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False))


def t5() -> Recipe:
    name = "google-t5/t5-small"
    return text(name, transformers.T5EncoderModel.from_pretrained(name))


def resnet50() -> Recipe:
    name = "microsoft/resnet-50"
    return images(transformers.AutoModelForImageClassification.from_pretrained(name))


def vit() -> Recipe:
    name = "google/vit-base-patch16-224"
    return images(transformers.AutoModelForImageClassification.from_pretrained(name))


def whisper() -> Recipe:
    name = "openai/whisper-tiny"
    extract = transformers.AutoFeatureExtractor.from_pretrained(name)
    calls = []
    for rows in (2, 1, 3):
        features = extract(chirps(rows, 32000).numpy(), sampling_rate=16000, return_tensors="pt")
        calls.append(call(features["input_features"]))
    return transformers.WhisperModel.from_pretrained(name).encoder, calls, ({0: BATCH},)


def wav2vec2() -> Recipe:
    module = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    calls = [call(chirps(*shape)) for shape in ((2, 16000), (1, 9001), (3, 20000))]
    return module, calls, ({0: BATCH, 1: Dim.DYNAMIC},)


RECIPES: dict[str, Callable[[], Recipe]] = {
    recipe.__name__: recipe
    for recipe in (mlp, minilm, distilbert, distilgpt2, t5, resnet50, vit, whisper, wav2vec2)
}


class InDouble(torch.nn.Module):
    """Gives a module's results as computed in float64, and then rounded once."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = copy.deepcopy(module).double()

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        return {name: value.float() for name, value in self.module(x.double()).items()}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:]:
        torch.manual_seed(0)
        module, calls, dynamic_shapes = RECIPES[name]()
        path = folder / f"{name}.pt2"
        module.eval()
        # In float32, Python's own error on Whisper is 7e-5, which is most of the tolerance.
        save_cases(path, InDouble(module) if name == "whisper" else module, calls)
        save(path, export(module, calls[0], dynamic_shapes))


if __name__ == "__main__":
    main()
