"""Records Python's results for two published checkpoints that need timm: with_timm.py FOLDER"""

import json
import sys
from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_sample_images

# PyPI's torchvision is built for another torch. Its Python imports once these are declared.
for operator in ("torchvision::nms", "torchvision::qnms"):
    torch.library.define(operator, "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")

import transformers as tf  # noqa: E402

from scripts.export.results import labels, objects, save_images  # noqa: E402


@torch.no_grad()
def main(root: Path) -> None:
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    photos += [photos[0].crop((0, 0, 301, 420)), photos[0].crop((0, 200, 640, 427))]
    detr, resnet = root / "detr-resnet-50", root / "resnet18.a1_in1k"
    detr.mkdir()
    resnet.mkdir()

    model = tf.AutoModelForObjectDetection.from_pretrained(f"facebook/{detr.name}")
    processor = tf.DetrImageProcessorPil.from_pretrained(f"facebook/{detr.name}")
    (detr / "want.json").write_text(json.dumps(objects(model, processor, photos, detr, 0.5)))

    classify = tf.pipeline("image-classification", f"timm/{resnet.name}", device="cpu")
    want = {"Images": save_images(photos, resnet), "Labels": labels(classify(photos, top_k=1000))}
    (resnet / "want.json").write_text(json.dumps(want))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
