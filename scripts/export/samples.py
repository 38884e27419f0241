"""Writes real inputs for a checkpoint of export_checkpoints.py, to measure reduced precision on.

The text is sentences from scikit-learn's descriptions of its data sets, and the images are crops of
its two sample photographs.

Usage: export_samples.py FOLDER
"""

import re
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import transformers
from PIL import Image
from sklearn.datasets import load_sample_images

TEXT_MODELS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilgpt2": "distilbert/distilgpt2",
}


def sentences(count: int) -> list[str]:
    pages = sorted(resources.files("sklearn.datasets.descr").iterdir(), key=lambda page: page.name)
    text = " ".join(page.read_text("utf-8") for page in pages if page.name.endswith(".rst"))
    return re.findall(r"(?<=\. )[A-Z][A-Za-z0-9 ,'()-]{30,160}\.", " ".join(text.split()))[:count]


def crops(count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    found = []
    for i in range(count):
        photo = photos[i % len(photos)]
        side = int(random.integers(160, photo.height))
        left, top = (int(random.integers(extent - side)) for extent in photo.size)
        found.append(photo.resize((224, 224), box=(left, top, left + side, top + side)))
    return np.stack(found).astype(np.float32).transpose(0, 3, 1, 2) / 127.5 - 1


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "images.npz", pixel_values=np.ascontiguousarray(crops(32)))
    for name, checkpoint in TEXT_MODELS.items():
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokens = tokenizer(sentences(64), padding=True, return_tensors="np")
        np.savez(folder / name, input_ids=tokens.input_ids, attention_mask=tokens.attention_mask)


if __name__ == "__main__":
    main()
