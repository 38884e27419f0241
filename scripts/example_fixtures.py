"""Makes the tiny models that the examples' tests run without Python.

Usage: example_fixtures.py EXAMPLES_FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import torch
from export_cases import call, export, save
from export_fixtures import forget_folders
from torch import Tensor, nn
from torch.export import Dim


class Colors(nn.Module):
    """Its logits are the means of an image's channels."""

    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        return {"logits": pixel_values.mean((2, 3))}


class Counts(nn.Module):
    """Its embedding says how often each of 8 tokens occurs, times a scale."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(torch.eye(8) * scale)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return (self.table(input_ids) * attention_mask.unsqueeze(-1)).sum(1)


def write(path: Path, module: nn.Module, inputs: list[Tensor], sizes: dict[int, Any]) -> None:
    program = export(module, call(*inputs), [sizes] * len(inputs))
    forget_folders(program)
    program.example_inputs = None
    save(path, program)


def main() -> None:
    examples = Path(sys.argv[1])
    rows = {0: Dim("rows")}
    write(
        examples / "classify/testdata/colors/model.pt2",
        Colors(),
        [torch.ones(2, 3, 224, 224)],
        rows,
    )
    for scale in (1, 2):
        tokens = [torch.ones(2, 4, dtype=torch.int64) for _ in range(2)]
        path = examples / f"embed/testdata/counts{scale}.pt2"
        write(path, Counts(scale), tokens, rows | {1: Dim("tokens", max=512)})


if __name__ == "__main__":
    main()
