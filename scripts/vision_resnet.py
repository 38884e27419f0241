"""Records ResNet-50's top 5 for two photos prepared by transformers.

Usage: python scripts/vision_resnet.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import sklearn.datasets
from PIL import Image
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

NAME = "microsoft/resnet-50"


def main(out: Path) -> None:
    net = AutoModelForImageClassification.from_pretrained(NAME).eval()
    processor = ConvNextImageProcessorPil.from_pretrained(NAME)
    top5 = {}
    for photo in sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg")):
        shutil.copy(photo, out)
        pixels = processor(Image.open(photo), return_tensors="pt")["pixel_values"]
        top5[photo.name] = net(pixels).logits[0].topk(5).indices.tolist()
    (out / "top5.json").write_text(json.dumps(top5))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
