"""Runs export.py, and records what transformers sees in two photos: reference.py FOLDER

The photos are scikit-learn's samples.
"""

import json
import runpy
import sys
from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from transformers import ConvNextImageProcessorPil

folder = Path(sys.argv[1])
net = runpy.run_path(str(Path(__file__).parents[1] / "export.py"))["net"]
processor = ConvNextImageProcessorPil.from_pretrained(net.name_or_path)

seen = {}
for photo in map(Path, load_sample_images().filenames):
    # At this size the centre crop starts on a whole pixel. At a half, transformers rounds down and
    # torchvision, which the vision package follows, to even. PNG, since JPEG decoders differ.
    image, name = Image.open(photo).crop((0, 0, 600, 400)), photo.stem + ".png"
    image.save(folder / name)
    with torch.no_grad():
        best = net(**processor(image, return_tensors="pt")).logits[0].softmax(0).topk(3)
    seen[name] = {net.config.id2label[int(i)]: float(p) for p, i in zip(*best, strict=True)}
(folder / "reference.json").write_text(json.dumps(seen))
