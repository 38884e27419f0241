"""Compiles two small AOTInductor packages, for the tests tagged `models`.

Usage: export_aoti.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import torch
from scripts.export.cases import call, export, save_cases
from scripts.fixtures.exported import BATCH, Fixture, lambda_module
from torch import Tensor, nn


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


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for make in (scorer, counter):
        torch.manual_seed(0)
        made = make()
        path = folder / f"{make.__name__}.pt2"
        torch._inductor.aoti_compile_and_package(
            export(made.module.eval(), made.calls[0], made.dynamic_shapes),
            package_path=str(path),
            inductor_configs={"cpp.threads": 1},
        )
        save_cases(path, made.module, made.calls)


if __name__ == "__main__":
    main()
