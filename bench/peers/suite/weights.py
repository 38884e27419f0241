"""Makes random weights behave like trained ones, so that a mistake in any layer shows."""

from typing import Any

import torch
from torch import Tensor, nn

CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d


def calibrate(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Varies the parameters that start as constants, then fits each layer to these inputs."""
    for parameter in module.parameters():
        if not parameter.any():
            parameter.normal_(std=0.1)
        elif parameter.min() == parameter.max():
            parameter.mul_(torch.empty_like(parameter).uniform_(0.7, 1.3))
    hooks = []
    for layer in module.modules():
        if isinstance(layer, CONVOLUTIONS) and not nn.utils.parametrize.is_parametrized(layer):
            hooks.append(layer.register_forward_hook(fit_convolution))
        elif hasattr(layer, "running_var"):
            hooks.append(layer.register_forward_pre_hook(fit_batch_norm))
    module(*inputs)
    for hook in hooks:
        hook.remove()


def fit_convolution(layer: Any, _: Any, output: Tensor) -> Tensor:
    """Scales the weights so that their part of the output has a mean square of 1."""
    bias = 0 if layer.bias is None else layer.bias.view(-1, *[1] * (output.dim() - 2))
    size = (output - bias).square().mean().sqrt()
    layer.weight.div_(size)
    return (output - bias) / size + bias


def fit_batch_norm(layer: Any, inputs: tuple[Tensor]) -> None:
    """Takes out half of each channel's mean.

    With all of it gone, a deep random network magnifies rounding errors as no trained one does.
    """
    channels = inputs[0].transpose(0, 1).flatten(1)
    layer.running_mean.copy_(channels.mean(1) / 2)
    spread = (channels - layer.running_mean[:, None]).square().mean(1)
    layer.running_var.copy_(0.9 * spread + 0.1 * spread.mean())
