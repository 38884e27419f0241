"""Quantises an exported program by PyTorch's default recipe for x86.

The arguments are those of with_nncf.py. The recipe is the same on every CPU.
"""

import sys

import numpy as np
import torch
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


def separate_calls(graph: torch.fx.Graph) -> None:
    """The quantiser takes all calls of a module for one, and fails on a ReLU that is used twice."""
    for node in graph.nodes:
        stack = node.meta.get("nn_module_stack", {})
        for key, (path, kind) in list(stack.items())[-1:]:
            node.meta["nn_module_stack"] = stack | {key: (f"{path}_{node.name}", kind)}


@torch.no_grad()
def main(output: str, model: str, inputs: str, *_: str) -> None:
    example = tuple(map(torch.from_numpy, np.load(inputs).values()))
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    module = torch.export.load(model).module()
    separate_calls(module.graph)
    observed = prepare_pt2e(module, quantizer)
    observed(*example)
    torch.export.save(torch.export.export(convert_pt2e(observed), example), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
