"""Writes the models for the tests of `ndtorch run`, which check them by arithmetic.

Usage: python scripts/run_fixtures.py cmd/ndtorch/testdata/run
"""

import sys
from pathlib import Path
from typing import Any

import torch
from export_cases import save
from torch import Tensor, nn
from torch.export import Dim


class Double(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * 2


class Centred(nn.Module):
    """A row's result depends on its batch."""

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x - x.mean(0), x.sum()


class Lookup(nn.Module):
    """Token i, below 10, is worth 10 i."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(torch.arange(10.0).unsqueeze(1) * 10)

    def forward(self, tokens: Tensor, scale: Tensor) -> dict[str, Tensor]:
        return {"worth": self.table(tokens).sum((1, 2)) * scale, "next": tokens + 1}


class Nested(nn.Module):
    def forward(self, batch: dict[str, Tensor], xs: list[Tensor]) -> dict[str, list[Tensor]]:
        return {"parts": [batch["a"] - batch["b"], xs[0]]}


class Colour(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.amax((2, 3))


def export(path: Path, module: nn.Module, args: tuple[Any, ...], shapes: Any) -> None:
    program = torch.export.export(module, args, dynamic_shapes=shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it names this machine's folders
    save(path, program)


def script(path: Path, source: str) -> None:
    """Compiles from a string, since a scripted method records its file's path."""
    state = type(path.stem, (nn.Module,), {})()
    state.register_buffer("total", torch.zeros(1))
    module = torch.jit.script(state)
    module.define(source)
    module.save(str(path))


def main(out: Path) -> None:
    rows, pairs = {0: Dim("rows", max=500)}, torch.zeros(4, 2)
    export(out / "double.pt2", Double(), (pairs,), (rows,))
    export(out / "fixed.pt2", Double(), (pairs,), None)
    export(out / "centred.pt2", Centred(), (pairs,), (rows,))
    export(out / "colour.pt2", Colour(), (torch.zeros(2, 3, 14, 14),), (rows,))
    args = (torch.zeros(4, 3, dtype=torch.int64), torch.zeros(4))
    export(out / "lookup.pt2", Lookup(), args, (rows | {1: Dim("tokens")}, rows))
    nested = ({"a": torch.zeros(2), "b": torch.zeros(2)}, [torch.zeros(2)])
    export(out / "nested.pt2", Nested(), nested, None)
    script(out / "times.pt", "def forward(self, x, k: int = 2):\n  return x * k\n")
    running = "def forward(self, x):\n  y = x.cumsum(0) + self.total\n  self.total.copy_(y[-1])\n"
    script(out / "running.pt", running + "  return y\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
