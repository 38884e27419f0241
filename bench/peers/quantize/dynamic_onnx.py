"""Quantises an ONNX file as ONNX Runtime advises for transformers and recurrent networks.

The arguments are those of with_nncf.py. This needs no inputs.
"""

import sys

import onnx
from onnxruntime import quantization


def main(output: str, model: str, _: str, *options: str) -> None:
    quantization.quantize_dynamic(
        model,
        output,
        op_types_to_quantize=["MatMul", "Attention", "LSTM"],  # Its dynamic convolution is slow.
        per_channel=True,
        reduce_range="seven-bits" in options,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},  # of a fused operator's result
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
