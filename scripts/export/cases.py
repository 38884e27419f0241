"""Saves an exported program beside the calls that the Go tests replay.

NAME.cases.json holds each call's arguments and what the module returned for them in eager mode.
"""

import base64
import copy
import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch


@dataclasses.dataclass
class Call:
    """The arguments of one call."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def call(*args: Any, **kwargs: Any) -> Call:
    return Call(args, kwargs)


def encode(value: Any) -> dict[str, Any]:
    """Returns the JSON form of a nest of tensors and scalars."""
    if isinstance(value, torch.Tensor):
        dense = value.detach().resolve_conj().resolve_neg().flatten().clone()
        raw = bytes(dense.view(torch.uint8).numpy()) if dense.numel() else b""
        return {
            "kind": "tensor",
            "dtype": str(value.dtype).removeprefix("torch."),
            "shape": list(value.shape),
            "data": base64.b64encode(raw).decode(),
        }
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = {name: field for name, field in vars(value).items() if field is not None}
    if isinstance(value, Mapping):
        items = [encode(item) for item in value.values()]
        return {"kind": "dict", "keys": [str(key) for key in value], "items": items}
    if isinstance(value, list | tuple):
        return {"kind": "list", "items": [encode(item) for item in value]}
    return {"kind": type(value).__name__, "text": str(value)}


def save_cases(path: Path, module: torch.nn.Module, calls: Sequence[Call]) -> None:
    """Runs the calls in order, so a module's state carries from one to the next."""
    cases = []
    for each in calls:
        args, kwargs = copy.deepcopy((each.args, each.kwargs))
        with torch.no_grad():
            want = encode(module(*args, **kwargs))
        cases.append({"args": encode(each.args), "kwargs": encode(each.kwargs), "want": want})
    path.with_suffix(".cases.json").write_text(json.dumps(cases) + "\n")


def export(
    module: torch.nn.Module, example: Call, dynamic_shapes: Any = None, strict: bool = False
) -> torch.export.ExportedProgram:
    args, kwargs = copy.deepcopy((example.args, example.kwargs))
    return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=strict)


def save(path: Path, program: torch.export.ExportedProgram) -> None:
    """The file appears whole or not at all, so one that exists need not be made again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        torch.export.save(program, file)
    partial.rename(path)
