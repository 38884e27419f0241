"""Compiles small AOTInductor packages, for the tests tagged `models`.

Usage: python -m scripts.export.aoti FOLDER
"""

import copy
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from scripts.export.cases import Call, call, save_cases
from scripts.fixtures.exported import BATCH, DYNAMIC, Fixture, lambda_module


def scorer() -> Fixture:
    """Looks up ids, writes an input, takes a keyword and returns a dict with a weight in it."""

    def forward(self: Any, x: Tensor, *, ids: Tensor) -> dict[str, Any]:
        x.mul_(2)
        scores = self.layer(x + self.table(ids)).relu()
        return {"scores": scores, "more": (scores.argmax(1), self.layer.bias)}

    module = lambda_module(forward, table=nn.Embedding(5, 4), layer=nn.Linear(4, 3))
    calls = [call(torch.randn(n, 4), ids=torch.randint(5, (n,))) for n in (2, 1, 7)]
    return Fixture(module, calls, {"x": {0: BATCH}, "ids": {0: BATCH}})


def counter() -> Fixture:
    def forward(self: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        self.count.add_(1)
        return self.count[0], x * self.count[1]

    # Inductor takes a buffer of equal elements for a constant, even one that is written.
    module = lambda_module(forward, count=torch.arange(16.0))
    return Fixture(module, [call(torch.randn(2)) for _ in range(3)])


def layouts() -> Fixture:
    """Its examples are permuted, expanded and of related sizes, and so is one of its results."""

    def forward(self: Any, x: Tensor, row: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        return x.permute(1, 0, 2) + 1, row * 2, torch.cat([a, a])[1:] + b, a.view(-1, 4) * 2

    def example(i: int, j: int, k: int, n: int) -> Call:
        x, row = torch.randn(k, i, j).permute(1, 2, 0), torch.randn(1, 4).expand(i + 4, 4)
        return call(x, row, torch.randn(n), torch.randn(2 * n - 1))

    shapes = ({0: DYNAMIC, 1: DYNAMIC, 2: DYNAMIC}, *[{0: DYNAMIC}] * 3)
    return Fixture(lambda_module(forward), [example(3, 4, 5, 8), example(2, 7, 3, 12)], shapes)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for make in (scorer, counter, layouts):
        torch.manual_seed(0)
        made = make()
        path = folder / f"{make.__name__}.pt2"
        example = copy.deepcopy(made.calls[0])
        program = torch.export.export(
            made.module.eval(),
            example.args,
            example.kwargs,
            dynamic_shapes=made.dynamic_shapes,
            prefer_deferred_runtime_asserts_over_guards=True,
        )
        torch._inductor.aoti_compile_and_package(
            program,
            package_path=str(path),
            inductor_configs={"cpp.threads": 1},
        )
        save_cases(path, made.module, made.calls)


if __name__ == "__main__":
    main()
