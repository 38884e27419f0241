"""Describes an image processor in the terms of ndtorch_export.json.

There are a hundred classes, each with its own reading of its settings. So this watches what one
does, and the command then checks the description on other images.
"""

from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from PIL import Image

from .protocol import Refusal

Size = tuple[int, int]  # width and height

WIDE, TALL, SQUARE = (1531, 1000), (1000, 1277), (1000, 1000)
STRIP, POLE = (2000, 400), (400, 2000)


def pixels_of(processor: Any, image: Image.Image) -> torch.Tensor:
    pixels = processor(images=image, return_tensors="pt")["pixel_values"]
    if pixels.dim() != 4 or pixels.shape[:2] != (1, 3):
        raise unimplemented(processor, f"makes an array of the shape {list(pixels.shape)}")
    return pixels[0].double()


def unimplemented(processor: Any, what: str) -> Refusal:
    return Refusal(f"the {type(processor).__name__} {what}, which ndtorch does not implement")


def watch(processor: Any, size: Size) -> tuple[Size, int, Size]:
    """Returns the size that an image is resized to, the filter, and the size that it ends with."""
    original = Image.Image.resize
    with mock.patch.object(Image.Image, "resize", autospec=True, side_effect=original) as resize:
        _, height, width = pixels_of(processor, Image.new("RGB", size)).shape
    if not resize.called:
        return (width, height), int(getattr(processor, "resample", 2)), (width, height)
    _, resized, *rest = resize.call_args.args
    resample = rest[0] if rest else resize.call_args.kwargs.get("resample")
    resample = Image.Resampling.BICUBIC if resample is None else resample
    return (int(resized[0]), int(resized[1])), int(resample), (width, height)


def geometry_of(processor: Any) -> dict[str, Any]:
    seen = {size: watch(processor, size) for size in (WIDE, TALL, SQUARE, STRIP, POLE)}
    resized = {size: result[0] for size, result in seen.items()}
    stated = dict(getattr(processor, "size", None) or {})
    geometry: dict[str, Any] = {"resample": seen[WIDE][1]}
    if all(before == after for before, after in resized.items()):
        raise unimplemented(processor, "does not resize")
    if len(set(resized.values())) == 1:
        geometry["size"] = sides(resized[SQUARE])
    elif stated.get("max_height"):
        geometry["within"] = sides((stated["max_width"], stated["max_height"]))
    elif stated.get("shortest_edge") and stated.get("longest_edge"):
        geometry |= {"shortest": stated["shortest_edge"], "longest": stated["longest_edge"]}
        if all(side % 16 == 0 for size in resized.values() for side in size):
            geometry["multiple"] = 16  # as YOLOS has it
    else:
        geometry["shortest"] = resized[SQUARE][0]

    if any(after != final for after, _, final in seen.values()):
        finals = {final for _, _, final in seen.values()}
        if len(finals) > 1:
            raise unimplemented(processor, "crops or pads each image to a size of its own")
        if getattr(processor, "do_pad", False) and getattr(processor, "pad_size", None):
            geometry["pad"] = sides(finals.pop())
        else:
            geometry["crops"] = [sides(finals.pop())]
    if hasattr(processor, "val_transforms"):  # timm crops with torchvision.
        geometry["crops_to_even"] = True
    return geometry


def sides(size: Size) -> dict[str, int]:
    return {"width": size[0], "height": size[1]}


def colours_of(processor: Any) -> dict[str, Any]:
    """Returns what becomes of the bytes 0 and 255 in each channel, and the channels' order."""

    def level(*colour: int) -> torch.Tensor:
        pixels = pixels_of(processor, Image.new("RGB", SQUARE, colour))
        return pixels[:, pixels.shape[1] // 4, pixels.shape[2] // 4]  # Padding is further out.

    black, white = level(0, 0, 0), level(255, 255, 255)
    red = int((level(255, 0, 0) - black).abs().argmax())
    return {"black": black.tolist(), "white": white.tolist(), "bgr": red == 2}


def preparation_of(processor: Any) -> dict[str, Any]:
    return geometry_of(processor) | colours_of(processor)


def detection_of(processor: Any, shape: torch.Size) -> dict[str, Any]:
    """Tells how logits become scores, from what the processor makes of equal ones."""
    outputs = SimpleNamespace(logits=torch.full(shape, 2.0), pred_boxes=torch.ones(*shape[:2], 4))
    (found,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=[(1, 1)])
    sigmoid = bool(found["scores"][0] > 0.6)  # A softmax gives a half at most.
    return {"sigmoid": sigmoid, "most": len(found["scores"])}
