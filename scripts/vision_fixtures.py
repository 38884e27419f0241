"""Writes drawn images, and what Pillow and torchvision make of them.

Usage, with torchvision installed: python scripts/vision_fixtures.py vision/testdata
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from torchvision import transforms
from torchvision.transforms import functional

FILTERS = [transforms.InterpolationMode.BILINEAR, transforms.InterpolationMode.BICUBIC]


def picture(width: int, height: int) -> Image.Image:
    """Gradients, hard coloured edges, and stripes fine enough to alias."""
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    image = Image.fromarray(np.dstack([x, y, 255 - x]).astype(np.uint8))
    draw = ImageDraw.Draw(image)
    draw.ellipse([width // 8, height // 6, width // 2, height // 2], fill=(250, 20, 30))
    for left in range(width * 5 // 8, width * 7 // 8, 2):
        draw.line([left, height // 2, left, height * 3 // 4], fill=(255, 255, 255))
    return image


def noise(width: int, height: int) -> Image.Image:
    """The tests make the same pixels."""
    i = np.arange(width * height * 3, dtype=np.uint32)
    values = (i * i * np.uint32(2654435761)) >> 24
    return Image.fromarray(values.astype(np.uint8).reshape(height, width, 3))


def with_alpha(image: Image.Image) -> Image.Image:
    alpha = Image.linear_gradient("L").resize(image.size)
    return Image.merge("RGBA", [*image.split(), alpha])


def with_black(image: Image.Image) -> Image.Image:
    black = Image.linear_gradient("L").resize(image.size).point(lambda v: v // 2)
    return Image.merge("CMYK", [*image.convert("CMYK").split()[:3], black])


def exif(orientation: int) -> dict[str, Any]:
    tags = Image.Exif()
    tags[0x0112] = orientation
    return {"exif": tags}


def save(folder: Path, name: str, image: Image.Image, **options: Any) -> Image.Image:
    """Returns the saved file as Python reads it."""
    folder.mkdir(parents=True, exist_ok=True)
    image.save(folder / name, **options)
    return ImageOps.exif_transpose(Image.open(folder / name)).convert("RGB")


def formats(out: Path) -> None:
    rgb = picture(37, 30)
    files: dict[str, tuple[Image.Image, dict[str, Any]]] = {
        "444.jpg": (rgb, {"subsampling": 0}),
        "422.jpg": (rgb, {"subsampling": 1}),
        "420.jpg": (rgb, {"subsampling": 2}),
        "progressive.jpg": (rgb, {"progressive": True}),
        "palette.png": (with_alpha(rgb).quantize(32), {}),
        "grey_alpha.png": (with_alpha(rgb).convert("LA"), {}),
        "bits.png": (rgb.convert("1"), {}),
        "palette.gif": (rgb, {}),
        "plain.bmp": (rgb, {}),
        "turned.tiff": (rgb, exif(3)),
        "lossy.webp": (with_alpha(rgb), {}),
        "turned.webp": (rgb, {"lossless": True} | exif(8)),
    }
    files |= {f"orientation{n}.png": (picture(9, 6), exif(n)) for n in range(1, 9)}
    for name, (image, options) in files.items():
        save(out / "formats_want", name + ".png", save(out / "formats", name, image, **options))


def photos(out: Path) -> None:
    rgb = picture(640, 480)
    files: dict[str, tuple[Image.Image, dict[str, Any]]] = {
        "colour.jpg": (rgb, {}),
        "grey.jpg": (rgb.convert("L"), {}),
        "cmyk.jpg": (with_black(rgb), {}),
        "alpha.png": (with_alpha(rgb), {}),
        "turned.jpg": (rgb.transpose(Image.Transpose.ROTATE_90), exif(6)),
    }
    for name, (image, options) in files.items():
        resized = functional.resize(save(out / "photos", name, image, **options), 224)
        every_third = Image.fromarray(np.asarray(resized)[::3, ::3])
        save(out / "photos_want", name + ".png", every_third)


def transformed(out: Path) -> None:
    def digest(value: Any) -> str:
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()[:16]

    cases = []
    sizes = [(640, 480, 256, 224), (333, 501, 232, 224), (20, 31, 64, 57), (50, 41, 41, 40)]
    sizes += [(30, 17, 10, 15), (1, 1, 4, 3), (300, 2, 8, 8)]
    for width, height, short, crop in sizes:
        for number, mode in enumerate(FILTERS):
            resized = functional.resize(noise(width, height), short, mode)
            cropped = functional.center_crop(resized, crop)
            tensor = functional.to_tensor(cropped)
            normal = functional.normalize(tensor, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
            case = {"width": width, "height": height, "short": short, "crop": crop}
            steps = {"resized": resized, "cropped": cropped, "array": tensor, "normalized": normal}
            cases.append(case | {"filter": number} | {k: digest(v) for k, v in steps.items()})
    (out / "transforms.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


if __name__ == "__main__":
    for write in (formats, photos, transformed):
        write(Path(sys.argv[1]))
