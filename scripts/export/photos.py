"""Records ResNet-50's top 5 for two photos prepared in Python.

Usage: python -m scripts.export.photos FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import sklearn.datasets
import torch
from PIL import Image
from transformers import AutoModelForImageClassification

NAME = "microsoft/resnet-50"


def prepare(photo: Image.Image) -> torch.Tensor:
    """torchvision's ImageNet steps for a wide photo; it has no build for the pinned PyTorch."""
    width = int(256 * photo.width / photo.height)
    left = round((width - 224) / 2)
    photo = photo.resize((width, 256), Image.Resampling.BILINEAR).crop((left, 16, left + 224, 240))
    pixels = torch.from_numpy(np.array(photo)) / 255
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return pixels.permute(2, 0, 1)[None]


def main(out: Path) -> None:
    net = AutoModelForImageClassification.from_pretrained(NAME).eval()
    top5 = {}
    for photo in sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg")):
        shutil.copy(photo, out)
        pixels = prepare(Image.open(photo))
        top5[photo.name] = net(pixels).logits[0].topk(5).indices.tolist()
    (out / "top5.json").write_text(json.dumps(top5))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
