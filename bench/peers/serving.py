"""Saves a model that takes any batch, with one row and its result: serving.py FOLDER NAME"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

TOKENS = 32
PASSAGE = (
    "The night train left the coast an hour late, and by the time it reached the mountains most of "
    "the passengers had given up on sleep. A retired teacher shared her oranges with two students."
)

# The module, and one row of its inputs by name.
Recipe = tuple[nn.Module, dict[str, Tensor]]


class Embedder(nn.Module):
    """Token ids to a sentence embedding."""

    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        # transformers cannot trace its own expansion of the mask.
        mask = attention_mask[:, None, None, :].bool()
        states = self.bert(input_ids=input_ids, attention_mask=mask).last_hidden_state
        counted = attention_mask.unsqueeze(-1).to(states.dtype)
        return nn.functional.normalize((states * counted).sum(1) / counted.sum(1))


def mlp() -> Recipe:
    layers = nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 8)
    return nn.Sequential(*layers), {"input": torch.randn(1, 64)}


def minilm() -> Recipe:
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenize([PASSAGE], truncation=True, max_length=TOKENS, return_tensors="pt")
    bert = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    return Embedder(bert), {key: tokens[key] for key in ("input_ids", "attention_mask")}


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    module, inputs = {"mlp": mlp, "minilm": minilm}[name]()
    module.eval()
    arrays: dict[str, Any] = {key: tensor.numpy() for key, tensor in inputs.items()}
    np.savez(folder / "inputs1.npz", **arrays)
    module(*inputs.values()).numpy().tofile(folder / "want1.f32")

    # Export takes a size of 1 to be fixed.
    example = tuple(tensor.repeat(2, 1) for tensor in inputs.values())
    sizes = {0: Dim("batch", max=1024)}
    if "input_ids" in inputs:
        sizes[1] = Dim("tokens", max=512)
    program = torch.export.export(module, example, dynamic_shapes=[sizes] * len(example))
    torch.export.save(program, folder / "exported.pt2")
    torch.jit.trace(module, example, check_trace=False).save(folder / "traced.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
