"""Reads a user's folder of images into arrays."""

from pathlib import Path

import numpy as np

from linksim.blocks.base.limits import limit_data
from linksim.blocks.data import contents
from linksim.blocks.data.contents import Array, Contents, Part, Size
from linksim.blocks.data.folder_layouts import list_images
from linksim.blocks.data.image_files import read_image
from linksim.blocks.data.white_levels import find_whites, ranges_of
from linksim.simulator.common.errors import LinkError


def read_folder(root: Path, size: Size | None, peak: float | None) -> Contents:
    listed, unread = list_images(root)
    paths = [path for listing in listed.values() for path in listing]
    height, width = size or read_image(paths[0]).shape[1:]
    limit_data(len(paths) * height * width * 3)
    images, keys, ranges = [], [], []
    for path in paths:
        image = read_image(path)
        if size is None and image.shape[1:] != (height, width):
            raise LinkError(
                f"{paths[0]} is {height} x {width} pixels, and {path} is {image.shape[1]} x {image.shape[2]}. "
                "Give a size such as [32, 32] to crop and scale them all."
            )
        keys.append(contents.content_key(image))
        ranges.append(ranges_of(image[None]))
        if peak and image.dtype != np.uint8 and image.max() > peak:  # Scaling would smear a hot pixel.
            image = np.minimum(image, peak)
        images.append(contents.fitted(image, (height, width)))
    splits = np.repeat(list(listed), [len(listing) for listing in listed.values()])
    try:
        whites = find_whites(np.concatenate(ranges), splits, peak, in_files=True)
    except LinkError as error:
        raise LinkError(f"{root}: {error}") from None
    labels = np.array([name for listing in listed.values() for name in listing.values()])
    whole = Part(_on_one_scale(images, whites.by_image), labels, np.array(keys, "u8"))
    parts = {split: whole.rows(splits == split) for split in listed}
    form = contents.form_of(whole.images)
    coloured = [path for path, image in zip(paths, images, strict=True) if len(image) > 1]
    if 0 < len(coloured) < len(paths) / 2:
        form += f" (most are grey, but not {coloured[0].relative_to(root).as_posix()})"
    names = [path.relative_to(root).as_posix() for path in unread]
    return Contents(parts, names, f"{form}, {whites}", whites.cautions)


def _on_one_scale(images: list[Array], whites: Array) -> Array:
    are_bytes = all(image.dtype == np.uint8 for image in images) and (whites == 255).all()
    shape = len(images), max(map(len, images)), *images[0].shape[1:]
    pixels = np.empty(shape, np.uint8 if are_bytes else np.float32)
    for number, image in enumerate(images):
        pixels[number] = contents.scaled(image, whites[number])
    return contents.compacted(pixels)
