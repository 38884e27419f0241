"""Saves a transformer with ONNX Runtime's own fused operators."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from onnxruntime.transformers.optimizer import optimize_model
from torch.onnx import symbolic_helper


@symbolic_helper.parse_args("v", "v", "v", "v", "f", "b", "f", "b")
def attention(
    g: Any,
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    dropout: float = 0,
    causal: bool = False,
    scale: float | None = None,
    grouped: bool = False,
) -> Any:
    """Spells scaled_dot_product_attention as MultiHeadAttention."""

    def constant(values: Any) -> Any:
        return g.op("Constant", value_t=torch.tensor(values))

    def swap(x: Any) -> Any:
        return g.op("Transpose", x, perm_i=[0, 2, 1, 3])

    def shape(x: Any, start: int, end: int) -> Any:
        return g.op("Shape", x, start_i=start, end_i=end)

    heads = query.type().varyingSizes()[1]
    operands = [g.op("Reshape", swap(x), constant([0, 0, -1])) for x in (query, key, value)]
    if not symbolic_helper._is_none(mask):
        if mask.type().dtype() == torch.bool:
            mask = g.op("Where", mask, constant(0.0), constant(-1e30))
        sizes = g.op("Concat", constant([1, 1]), shape(query, 2, 3), shape(key, 2, 3), axis_i=0)
        absent = symbolic_helper._optional_input_placeholder_tensor(g)
        operands += [absent, absent, g.op("Expand", mask, sizes)]
    settings = {"num_heads_i": heads, "unidirectional_i": causal, "scale_f": scale or 0.0}
    joined = g.op("com.microsoft::MultiHeadAttention", *operands, **settings)
    joined.setType(operands[0].type())
    return swap(g.op("Reshape", joined, constant([0, 0, heads, -1])))


def save_fused(path: Path, save_onnx: Callable[[Path], None]) -> None:
    """Fuses PyTorch's attention operator on export, and what else it can with the optimizer.

    The optimizer alone finds attention only in the spellings that it knows.
    """
    torch.onnx.register_custom_op_symbolic("aten::scaled_dot_product_attention", attention, 14)
    save_onnx(path)
    optimize_model(str(path), opt_level=0).save_model_to_file(str(path))
