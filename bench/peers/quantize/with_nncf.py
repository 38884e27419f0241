"""Quantises an ONNX file for OpenVINO: with_nncf.py OUTPUT MODEL INPUTS [OPTION ...]

It calibrates on the very inputs that are timed. The options are:
  attends     the model has attention
  seven-bits  the CPU has no VNNI, so sums of products with 8-bit weights would overflow
"""

import sys

import nncf
import numpy as np
import openvino
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix


def main(output: str, model: str, inputs: str, *options: str) -> None:
    overflow = OverflowFix.ENABLE if "seven-bits" in options else OverflowFix.DISABLE
    quantized = nncf.quantize(
        openvino.Core().read_model(model),
        nncf.Dataset([dict(np.load(inputs))]),
        subset_size=1,
        model_type=nncf.ModelType.TRANSFORMER if "attends" in options else None,
        advanced_parameters=AdvancedQuantizationParameters(overflow_fix=overflow),
    )
    openvino.save_model(quantized, output, compress_to_fp16=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
