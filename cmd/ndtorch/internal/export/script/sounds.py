"""The inputs of a model for sound."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy
import transformers

from .inputs import Plan, accepted, doubled
from .loading import options
from .network import Network, Tensors
from .protocol import Request

SECONDS = [1.0, 0.43, 3.7, 1.0]
EXAMPLE_SECONDS = 1.51


class Sounds:
    reads = "sound"

    def __init__(self, request: Request, network: Network, call: Callable[..., Any]) -> None:
        self.network, self.call = network, call
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(
            request.model, **options(request)
        )

    def noise(self, seconds: float, seed: int) -> Tensors:
        rate = self.extractor.sampling_rate
        samples = numpy.random.default_rng(seed).normal(0, 0.1, int(seconds * rate))
        inputs = self.extractor(samples.astype("float32"), sampling_rate=rate, return_tensors="pt")
        inputs.pop("attention_mask", None)  # A clip that is alone has no padding.
        return accepted(inputs, self.call)

    def cases(self) -> list[Tensors]:
        return [self.noise(seconds, seed) for seed, seconds in enumerate(SECONDS)]

    def plans(self) -> Iterator[Plan]:
        shapes = {x.shape for case in self.cases() for x in case.values()}
        yield Plan(doubled(self.noise(EXAMPLE_SECONDS, len(SECONDS))), len(shapes) > 1)

    def describe(self, outputs: list[Tensors]) -> dict[str, Any]:
        """Says how a model for CTC makes frames, if its convolutions alone decide that."""
        config = self.network.model.config
        if self.network.head != "ForCTC" or not hasattr(config, "conv_kernel"):
            return {}
        field = stride = 1
        for size, step in zip(config.conv_kernel, config.conv_stride, strict=True):
            field, stride = field + (size - 1) * stride, stride * step
        for case, output in zip(self.cases(), outputs, strict=True):
            if output["logits"].shape[1] != (case["input_values"].shape[1] - field) // stride + 1:
                return {}
        return {"facts": {"frames": {"field": field, "stride": stride}}}
