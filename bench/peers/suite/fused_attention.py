"""Saves a transformer with ONNX Runtime's own fused operators."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor
from torch.onnx import symbolic_helper


class MultiHeadAttention(torch.autograd.Function):
    """ONNX Runtime's operator. Export needs only the shape of its result."""

    @staticmethod
    def forward(_: Any, heads: int, scale: float, query: Tensor, *others: Tensor) -> Tensor:
        return query.clone()

    @staticmethod
    def symbolic(g: Any, heads: int, scale: float, *operands: Any) -> Any:
        absent = symbolic_helper._optional_input_placeholder_tensor(g)
        inputs = [*operands[:3], absent, absent, *operands[3:]]
        out = g.op("com.microsoft::MultiHeadAttention", *inputs, num_heads_i=heads, scale_f=scale)
        return out.setType(operands[0].type())


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
    **_: Any,
) -> Tensor:
    heads = int(query.size(1))
    operands = [x.transpose(1, 2).flatten(2) for x in (query, key, value)]
    if attn_mask is not None:
        scores = torch.where(attn_mask, 0.0, -1e30) if attn_mask.dtype == torch.bool else attn_mask
        operands.append(scores.expand(-1, -1, query.size(2), key.size(2)))
    out = MultiHeadAttention.apply(heads, float(scale or 0), *operands)
    return out.reshape(query.size(0), query.size(2), heads, -1).transpose(1, 2)


def save_fused(path: Path, save_onnx: Callable[[Path], None]) -> None:
    """Fuses PyTorch's attention operator on export, and what else it can with the optimizer.

    The optimizer alone finds attention only in the spellings that it knows.
    """
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", attention):
        save_onnx(path)
    optimize_model(str(path), opt_level=0).save_model_to_file(str(path))
