"""Writes array files with NumPy, safetensors and PyTorch, and what each holds.

Usage: python scripts/arrayio_fixtures.py arrayio/testdata
"""

import argparse
import collections
import json
import sys
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import safetensors.torch
import torch

NUMPY_TYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64".split()
NUMPY_TYPES += "float16 float32 float64 complex64 complex128".split()
TORCH_TYPES = ["bfloat16", "float8_e5m2", "float8_e4m3fn"]

Tensors = dict[str, torch.Tensor]


def sample(dtype: str, *shape: int) -> torch.Tensor:
    values = torch.arange(int(np.prod(shape)), dtype=torch.float64).reshape(shape) * 3.5
    if dtype.startswith("complex"):
        values = values + 1j * (values - 1)
    return values.to(getattr(torch, dtype))


def describe(tensor: torch.Tensor) -> str:
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
    dtype = str(tensor.dtype).removeprefix("torch.")
    shape = " ".join(map(str, tensor.shape))
    return f"{dtype} [{shape}] {bytes(flat.view(torch.uint8).tolist()).hex()}"


def numpy_files(out: Path) -> dict[str, Tensors]:
    cube = sample("float32", 4, 3, 2)
    np.save(out / "plain.npy", cube.numpy())
    np.save(out / "fortran.npy", np.asfortranarray(cube.numpy()))
    np.save(out / "big_endian.npy", np.asfortranarray(cube.numpy().astype(">f4")))
    with open(out / "version3.npy", "wb") as f:
        np.lib.format.write_array(f, cube.numpy(), version=(3, 0))
    files = {f"{name}.npy": {"": cube} for name in ["plain", "fortran", "big_endian", "version3"]}

    every = {name: sample(name, 2, 3) for name in NUMPY_TYPES}
    every |= {"scalar": sample("int64") + 7, "empty": sample("float32", 0, 16), "a/é": cube}
    arrays: dict[str, Any] = {name: t.numpy() for name, t in every.items()}
    np.savez(out / "plain.npz", **arrays)
    np.savez_compressed(out / "compressed.npz", **arrays)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        np.savez(out / "zip64.npz", **arrays)
    swapped = {k: a.astype(a.dtype.newbyteorder(">"), order="F") for k, a in arrays.items()}
    np.savez_compressed(out / "big_fortran.npz", **swapped)
    files |= {f"{name}.npz": every for name in ["plain", "compressed", "zip64", "big_fortran"]}

    np.savez(out / "labelled.npz", x=cube.numpy(), id=np.array(["a", "bé", "=c", ""]))
    np.save(out / "objects.npy", np.array([{}, 1], dtype=object))
    np.save(out / "text.npy", np.array(["a", "b"]))
    np.save(out / "structured.npy", np.zeros(2, dtype=[("a", "f4"), ("b", "i4")]))
    np.save(out / "dates.npy", np.array(["2020-01-01"], dtype="datetime64[D]"))
    return files | {"labelled.npz": {"x": cube}}


def safetensors_files(out: Path) -> dict[str, Tensors]:
    every = {name: sample(name, 2, 3) for name in NUMPY_TYPES + TORCH_TYPES if name != "complex128"}
    every |= {"scalar": sample("int64") + 7, "empty": sample("float32", 0, 16)}
    data = safetensors.torch.save(every, metadata={"note": "fixture"})
    (out / "metadata.safetensors").write_bytes(data)

    end = 8 + int.from_bytes(data[:8], "little")
    header = data[8:end].rstrip()
    header += b" " * (1 - len(header) % 2)
    odd = len(header).to_bytes(8, "little") + header + data[end:]
    (out / "odd_header.safetensors").write_bytes(odd)
    return {"metadata.safetensors": every, "odd_header.safetensors": every}


def torch_files(out: Path) -> dict[str, Tensors]:
    base, z = sample("float32", 4, 6), sample("complex64", 3)
    views = {
        "weight": base,
        "tied": base,
        "transposed": base.t(),
        "window": base[1:3, ::2],
        "expanded": base[2].expand(2, 6),
        "empty": base[4:],
        "scalar": base[3, 5],
        "parameter": torch.nn.Parameter(sample("float64", 2)),
    }
    every = views | {name: sample(name, 2, 3) for name in NUMPY_TYPES + TORCH_TYPES}
    every |= {"conj": z.conj(), "neg": sample("float32", 3)._neg_view(), "z": z}
    torch.save(collections.OrderedDict(every), out / "state.pt")
    torch.save(views, out / "protocol4.pt", pickle_protocol=4)
    torch.save(views, out / "legacy.pt", _use_new_zipfile_serialization=False)
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(views, out / "gpu.pt")
    torch.serialization.set_crc32_options(False)
    torch.save(views, out / "no_crc.pt")
    torch.serialization.set_crc32_options(True)
    torch.save(base, out / "tensor.pt")
    files = {f"{name}.pt": views for name in ["protocol4", "legacy", "gpu", "no_crc"]}

    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(2, 3))
    adam = torch.optim.Adam(net.parameters())
    net(torch.ones(2)).sum().backward()
    adam.step()
    other = {"epoch": 3, "seed": 2**70, "loss": np.float64(0.5), "args": argparse.Namespace(lr=1)}
    nested = {"model": net.state_dict(), "optimizer": adam.state_dict(), "list": [z, (base,)]}
    torch.save(nested | other, out / "checkpoint.pt")
    flat = {f"model.{k}": v for k, v in net.state_dict().items()} | {"list.0": z, "list.1.0": base}
    for i, state in adam.state_dict()["state"].items():
        flat |= {f"optimizer.state.{i}.{k}": v for k, v in state.items()}

    torch.save(net, out / "module.pt")
    torch.save({"epoch": 1, "ema": net}, out / "nested_module.pt")
    torch.save({"w": base.to_sparse()}, out / "sparse.pt")
    torch.save({"w": base.to("meta")}, out / "meta.pt")
    torch.save({"a.b": base, "a": {"b": z}}, out / "same_name.pt")
    return files | {"state.pt": every, "tensor.pt": {"": base}, "checkpoint.pt": flat}


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    files = numpy_files(out) | safetensors_files(out) | torch_files(out)
    expected = {f: {k: describe(t) for k, t in tensors.items()} for f, tensors in files.items()}
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
