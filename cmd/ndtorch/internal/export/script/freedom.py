"""Stand-ins for the functions of torch that would fix a size in an exported program."""

from typing import Any
from unittest import mock

import torch

own_as_tensor, own_linspace = torch.as_tensor, torch.linspace


def as_tensor(data: Any, *rest: Any, **options: Any) -> torch.Tensor:
    if isinstance(data, list | tuple) and not rest:
        return torch.tensor(data, **options)
    return own_as_tensor(data, *rest, **options)


def linspace(start: Any, end: Any, steps: Any, **options: Any) -> torch.Tensor:
    if not isinstance(steps, torch.SymInt):
        return own_linspace(start, end, steps, **options)
    places = torch.arange(steps, dtype=torch.float64)
    points = start + places * (end - start) / places.max().clamp(min=1)
    return points.to(options.get("dtype") or torch.float32)


def free_sizes() -> Any:
    return mock.patch.multiple(torch, as_tensor=as_tensor, linspace=linspace)
