"""Reads a user's folder of images into arrays."""

from pathlib import Path

import numpy as np

from linksim.blocks.base.limits import limit_data
from linksim.blocks.data import contents
from linksim.blocks.data.contents import Array, Contents, Part, Size
from linksim.blocks.data.folder_layouts import list_images
from linksim.blocks.data.image_files import read_image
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
        ranges.append((float(image.min()), float(image.max())))
        images.append(contents.fitted(image, (height, width)))
    try:
        pixels = _on_one_scale(images, np.array(ranges), peak)
    except LinkError as error:
        raise LinkError(f"{root}: {error}") from None
    whole = Part(
        pixels, np.array([name for listing in listed.values() for name in listing.values()]), np.array(keys, "u8")
    )
    splits = np.repeat(list(listed), [len(listing) for listing in listed.values()])
    parts = {split: whole.rows(splits == split) for split in listed}
    return Contents(parts, [path.relative_to(root).as_posix() for path in unread])


def _on_one_scale(images: list[Array], ranges: Array, peak: float | None) -> Array:
    """Beside deeper files, to which the peak then applies, those of 8 bits end at 255."""
    deep = np.array([image.dtype != np.uint8 for image in images])
    ruled = deep if deep.any() else ~deep
    low, high = ranges[ruled, 0].min(), ranges[ruled, 1].max()
    usual = contents.usual_white(high, has_bytes=not deep.any())
    white = contents.white_level(low, high, None if deep.any() and usual == 255 else usual, peak)
    shape = len(images), max(map(len, images)), *images[0].shape[1:]
    pixels = np.empty(shape, np.float32 if deep.any() or white != 255 else np.uint8)
    for number, image in enumerate(images):
        pixels[number] = contents.scaled(image, white if ruled[number] else 255)
    return contents.compacted(pixels)
