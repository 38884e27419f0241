"""Saves one model of the suite for every runtime: export.py FOLDER NAME"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fused_attention import save_fused
from recipes import RECIPES
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from weights import calibrate


def count_flops(module: nn.Module, inputs: tuple[Tensor, ...]) -> int:
    """Counts the multiplications and additions in products and convolutions.

    The counter does not know the CPU's fused attention or oneDNN's LSTM, so they are turned off.
    """
    without_onednn = torch.backends.mkldnn.flags(enabled=False)
    with sdpa_kernel(SDPBackend.MATH), without_onednn, FlopCounterMode(display=False) as counter:
        module(*inputs)
    return counter.get_total_flops()


def count_weight_bytes(module: nn.Module) -> int:
    """Counts the weights that a call reads whole, which leaves out the embedding tables."""
    layers = [layer for layer in module.modules() if not isinstance(layer, nn.Embedding)]
    return sum(weight.nbytes for layer in layers for weight in layer.parameters(recurse=False))


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    module, inputs = RECIPES[name]()
    example = tuple(inputs.values())
    calibrate(module.eval(), example)

    arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in inputs.items()}
    np.savez(folder / "inputs1.npz", **arrays)
    module(*example).contiguous().numpy().tofile(folder / "want1.f32")
    work = {"FLOPs": count_flops(module, example), "WeightBytes": count_weight_bytes(module)}
    (folder / "work.json").write_text(json.dumps(work))
    torch.export.save(torch.export.export(module, example), folder / "exported.pt2")

    def save_onnx(path: Path) -> None:
        names = {"input_names": list(inputs), "output_names": ["output"]}
        torch.onnx.export(module, example, path, dynamo=False, opset_version=20, **names)

    save_onnx(folder / "model.onnx")
    if any("Attention" in type(layer).__name__ for layer in module.modules()):
        save_fused(folder / "fused.onnx", save_onnx)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
