"""What an export needs to know of a kind of input."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from .network import Tensors


@dataclass(frozen=True)
class Plan:
    """One way to export. The example is a batch of two, of a size that no case has."""

    example: Tensors
    dynamic: bool  # Its sizes after the first may vary.
    facts: dict[str, Any] = field(default_factory=dict)  # for ndtorch_export.json
    longest: int = 0  # The program must take so many tokens.


class Inputs(Protocol):
    reads: str  # as ndtorch_export.json names the kind

    def cases(self) -> list[Tensors]:
        """Returns single inputs of several sizes, of which two have one size."""

    def plans(self) -> Iterator[Plan]:
        """Yields the ways to export, the best first."""

    def describe(self, outputs: list[Tensors]) -> dict[str, Any]:
        """Saves what the pipelines read, and returns what the command checks them against."""


def accepted(inputs: Mapping[str, Any], call: Callable[..., Any]) -> Tensors:
    """Leaves out the inputs that a model has no use for."""
    names = inspect.signature(call).parameters
    return {name: value for name, value in inputs.items() if name in names}


def doubled(inputs: Tensors) -> Tensors:
    return {name: x.repeat(2, *[1] * (x.dim() - 1)) for name, x in inputs.items()}
