"""The inputs of a model for images."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy
import torch
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from .inputs import Plan, accepted, doubled
from .loading import BARE, options
from .network import Network, Tensors
from .processing import detection_of, preparation_of
from .protocol import Refusal, Request

# Widths and heights. Their margins in a crop are odd and even.
SIZES = [(640, 480), (333, 500), (301, 301), (900, 257), (640, 480)]
EXAMPLE_SIZE = (450, 350)
# What a pipeline reads of each head: one of these.
RESULTS = {
    BARE: ["image_embeds", "pooler_output"],
    "ForImageClassification": ["logits"],
    "ForObjectDetection": ["pred_boxes"],
}


def picture(size: tuple[int, int], seed: int) -> Image.Image:
    """Returns patches of colour with a grain, which shows a wrong filter or a shifted crop."""
    random = numpy.random.default_rng(seed)
    patches = Image.fromarray(random.integers(0, 208, (5, 7, 3), dtype=numpy.uint8))
    grain = random.integers(0, 48, (size[1], size[0], 3), dtype=numpy.uint8)
    return Image.fromarray(numpy.asarray(patches.resize(size, Image.Resampling.NEAREST)) + grain)


class Images:
    reads = "image"

    def __init__(self, request: Request, network: Network, call: Callable[..., Any]) -> None:
        self.request, self.network, self.call = request, network, call
        timm = network.model.config.model_type == "timm_wrapper"
        # ndtorch resizes as Pillow does.
        backend = {} if timm else {"backend": "pil"}
        self.processor = AutoImageProcessor.from_pretrained(
            request.model, **backend, **options(request)
        )
        self.pictures = [picture(size, seed) for seed, size in enumerate(SIZES)]
        self.prepared = [self.prepare(image) for image in self.pictures]
        if all(bool(case.get("pixel_mask", torch.ones(1)).all()) for case in self.prepared):
            for case in self.prepared:
                case.pop("pixel_mask", None)  # The model makes the same.

    def prepare(self, image: Image.Image) -> Tensors:
        inputs = accepted(self.processor(images=image, return_tensors="pt"), self.call)
        return {name: x.float() if x.is_floating_point() else x for name, x in inputs.items()}

    def cases(self) -> list[Tensors]:
        return self.prepared

    def plans(self) -> Iterator[Plan]:
        example = self.prepare(picture(EXAMPLE_SIZE, len(SIZES)))
        shapes = {case["pixel_values"].shape for case in self.prepared}
        yield Plan(doubled({name: example[name] for name in self.prepared[0]}), len(shapes) > 1)

    def describe(self, outputs: list[Tensors]) -> dict[str, Any]:
        head = self.network.head
        name = next((name for name in RESULTS.get(head, []) if name in outputs[0]), None)
        if name is None:
            return {}
        facts = {"images": preparation_of(self.processor)}
        if head == "ForObjectDetection":
            facts["objects"] = detection_of(self.processor, outputs[0]["logits"].shape)
        pictures = []
        for i, (image, output) in enumerate(zip(self.pictures, outputs, strict=True)):
            path = Path(self.request.scratch) / f"{i}.png"
            image.save(path, compress_level=1)
            result = self.result(output, name).flatten()
            if not result.isfinite().all():
                raise Refusal("the model gives NaN or an infinity in Python; check its weights")
            pictures.append({"path": str(path), "result": result.tolist()})
        return {"facts": facts, "pictures": pictures}

    def result(self, output: Tensors, name: str) -> torch.Tensor:
        """Returns what a pipeline should make of an output. Scores go from the best down."""
        if name == "pred_boxes":
            (found,) = self.processor.post_process_object_detection(
                SimpleNamespace(**output), threshold=0, target_sizes=[(1, 1)]
            )
            objects = torch.cat([found["scores"][:, None], found["boxes"]], 1)
            return objects[found["scores"].argsort(descending=True)]
        if name == "logits":
            logits = output[name][0]
            apart = self.network.model.config.problem_type == "multi_label_classification"
            scores = logits.sigmoid() if apart or len(logits) == 1 else logits.softmax(0)
            return scores.sort(descending=True).values
        return output[name]
