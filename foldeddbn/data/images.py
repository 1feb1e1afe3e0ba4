"""This module reads a folder of images, or the pages of one image file, as a stack."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from ..errors import UserError, require_memory
from ..files import reading
from ..rows import Array
from .arrays import flattened
from .contents import Data, Expected, listing
from .file_options import FileOptions


def is_image(path: Path) -> bool:
    """Say whether Pillow opens the file, or its suffix says that it is a damaged image."""
    try:
        # Pillow recognises some formats, such as HDF5, only as stubs.
        with Image.open(path) as image:
            return not isinstance(image, ImageFile.StubImageFile)
    except UnidentifiedImageError:
        return Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN


def _natural_order(path: Path) -> list[Any]:
    parts = re.split(r"(\d+)", path.as_posix().lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _pixels(page: Image.Image) -> Array:
    """Return a page's pixels, in grey if it has no colour, and white where it is transparent."""
    image = ImageOps.exif_transpose(page)
    if image.mode.startswith(("I", "F")) or (image.mode == "L" and not image.has_transparency_data):
        return np.asarray(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    colour = np.asarray(image.convert("RGB"))
    return colour[..., 0] if (colour == colour[..., :1]).all() else colour


def _pages(path: Path, name: str) -> Iterator[tuple[str, Array]]:
    with reading(path, "an image"), Image.open(path) as stored:
        # A camera's JPEG may carry previews of its one picture.
        count = 1 if stored.format == "MPO" else getattr(stored, "n_frames", 1)
        require_memory(str(path), 6 * count * stored.width * stored.height)
        for page in range(count):
            if page:
                stored.seek(page)
            yield (f"{name} page {page + 1}" if count > 1 else name), _pixels(stored)


def _kind(image: Array) -> str:
    return f"{image.shape[1]}x{image.shape[0]} in {8 * image.itemsize} bits"


def read_images(place: Path, options: FileOptions, model: Expected) -> Data:
    """Read images in the order of their names, in which numbers count as numbers."""
    folder = place if place.is_dir() else place.parent
    paths = sorted(sorted(folder.rglob("*")), key=_natural_order) if place.is_dir() else [place]
    images: dict[str, Array] = {}
    skipped = []
    for path in paths:
        relative = path.relative_to(folder)
        hidden = path != place and any(part.startswith(".") for part in relative.parts)
        if path.is_file() and not hidden and is_image(path):
            pages = dict(_pages(path, relative.as_posix()))
            if not images:
                require_memory(str(place), 2 * len(paths) * next(iter(pages.values())).nbytes)
            images |= pages
        elif path.is_symlink() or not path.is_dir():
            skipped.append(relative.as_posix())
    if not images:
        raise UserError(f"{place} holds no image that Pillow can open.")
    first, usual = next(iter(images.items()))
    for name, image in images.items():
        if _kind(image) != _kind(usual):
            raise UserError(
                f"In {place}, {name} is {_kind(image)} and {first} is {_kind(usual)}: "
                "give all images the same size and bit depth."
            )
    stack = list(images.values())
    colour = any(image.ndim == 3 for image in stack) or model.width == 3 * usual.size
    if colour:
        stack = [image if image.ndim == 3 else np.dstack([image] * 3) for image in stack]
    notes = [f"{'Colour' if colour else 'Grey'} images, {_kind(usual)}: {listing(list(images))}."]
    if skipped:
        notes.append(f"Skipped, as hidden or no image: {listing(skipped)}.")
    return flattened(place, Data(np.stack(stack), notes, ids={"file": list(images)}), model)
