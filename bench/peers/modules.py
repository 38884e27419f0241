"""The modules around the pretrained networks. Each returns one tensor, so every runtime can run it.

The eager peer unpickles them, so this file imports nothing that would add to its memory.
"""

from torch import Tensor, nn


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


class Classifier(nn.Module):
    """Pixels to logits."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, pixel_values: Tensor) -> Tensor:
        return self.net(pixel_values).logits
