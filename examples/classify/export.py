"""Writes ResNet-50 and its labels into a folder: python export.py FOLDER"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForImageClassification

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
net = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()

# The example has two images, since export takes a size of 1 to be fixed.
example = torch.zeros(2, 3, 224, 224)
program = torch.export.export(net, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
torch.export.save(program, folder / "model.pt2")

labels = [net.config.id2label[i] for i in range(net.config.num_labels)]
(folder / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
