"""Copies tiny checkpoints, and gives each a model.pt2 as a user might: by_hand.py FOLDER NAME..."""

import shutil
import sys
from pathlib import Path

import torch
import transformers


def export(folder: Path) -> None:
    name = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    model = getattr(transformers, name).from_pretrained(folder, dtype=torch.float32).eval()
    free = torch.export.Dim.AUTO
    if model.main_input_name == "pixel_values":
        inputs, axes = {"pixel_values": torch.zeros(2, 3, 17, 17)}, {0: free}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        inputs, axes = dict(tokenizer(["Some words."] * 2, return_tensors="pt")), {0: free, 1: free}
    program = torch.export.export(model, (), inputs, dynamic_shapes=dict.fromkeys(inputs, axes))
    torch.export.save(program, folder / "model.pt2")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export(shutil.copytree(Path("pipeline/testdata", name), Path(sys.argv[1], name)))
