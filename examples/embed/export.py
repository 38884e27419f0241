"""Writes MiniLM, with its pooling, and its vocabulary into a folder: python export.py FOLDER"""

import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

CHECKPOINT = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder(torch.nn.Module):
    """Returns the mean of each text's token states, at unit length."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(CHECKPOINT, add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states = self.bert(input_ids, attention_mask).last_hidden_state
        return torch.nn.functional.normalize((states * attention_mask.unsqueeze(-1)).sum(1))


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
tokenizer = AutoTokenizer.from_pretrained(CHECKPOINT)

example = tokenizer(["A short text.", "A text that is longer."], padding=True, return_tensors="pt")
sizes = {0: torch.export.Dim("rows", max=1024), 1: torch.export.Dim("tokens", max=512)}
inputs = (example["input_ids"], example["attention_mask"])
program = torch.export.export(Encoder().eval(), inputs, dynamic_shapes=(sizes, sizes))
torch.export.save(program, folder / "model.pt2")

tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
(folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
