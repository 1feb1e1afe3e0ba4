"""A folder of images, as one stack."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..errors import UserError, require_memory
from ..files import reading
from ..rows import Array

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".webp")


def _natural_order(path: Path) -> list[Any]:
    parts = re.split(r"(\d+)", path.as_posix().lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _pixels(path: Path) -> Array:
    with reading(path, "an image"), Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode in ("L", "F") or image.mode.startswith("I"):
            return np.asarray(image)
        colour = np.asarray(image.convert("RGB"))
        return colour[..., 0] if (colour == colour[..., :1]).all() else colour


def _kind(image: Array) -> str:
    return f"{image.shape[1]}x{image.shape[0]} in {8 * image.itemsize} bits"


def read_images(folder: Path) -> Array:
    """In the order of their names, with numbers in them counted as numbers."""
    paths = []
    for path in sorted(folder.rglob("*"), key=_natural_order):
        hidden = any(name.startswith(".") for name in path.relative_to(folder).parts)
        if path.suffix.lower() in IMAGES and not hidden:
            paths.append(path)
    if not paths:
        raise UserError(f"{folder} holds no images ({', '.join(IMAGES)}).")
    images = [_pixels(paths[0])]
    require_memory(str(folder), 2 * len(paths) * images[0].nbytes)
    for path in paths[1:]:
        images.append(_pixels(path))
        found, usual = _kind(images[-1]), _kind(images[0])
        if found != usual:
            raise UserError(f"{path} is {found} and {paths[0]} is {usual}: make them all alike.")
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    return np.stack(images)
