"""Checks that NumPy and safetensors read Go's copies of the files of arrayio_fixtures.py.

Usage: python -m scripts.ci.arrayio_check EXPECTED.json FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from scripts.fixtures.arrayio import Tensors, describe


def load(path: Path) -> Tensors:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    arrays = np.load(path) if path.suffix == ".npz" else {"": np.load(path)}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def main(expected: Path, folder: Path) -> None:
    for name, want in json.loads(expected.read_text()).items():
        if not name.endswith((".pt", ".json")):
            got = {key: describe(tensor) for key, tensor in load(folder / name).items()}
            assert got == want, f"{name}: got {got}, want {want}"


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
