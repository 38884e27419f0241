"""Quantises an ONNX file as ONNX Runtime advises for convolutional networks.

The arguments are those of with_nncf.py.
"""

import sys

import numpy as np
from onnxruntime import quantization


class OneInput(quantization.CalibrationDataReader):
    def __init__(self, path: str) -> None:
        self.inputs = iter([dict(np.load(path))])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.inputs, None)


def main(output: str, model: str, inputs: str, *options: str) -> None:
    quantization.quant_pre_process(model, output, skip_symbolic_shape=True)
    quantization.quantize_static(
        output,
        output,
        OneInput(inputs),
        per_channel=True,
        reduce_range="seven-bits" in options,
        activation_type=quantization.QuantType.QUInt8,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
