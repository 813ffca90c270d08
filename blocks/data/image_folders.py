"""Reads a user's images from a folder per class."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from linksim.blocks.base.limits import limit_data
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.user_files import files_under

Labelled = tuple[NDArray[np.generic], NDArray[np.generic]]  # Images [examples, channels, height, width], and labels.
Size = tuple[int, int]  # Height and width.

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# Pillow reads others too, such as EPS, but through outside programs.
_FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000"]
_NOT_IMAGES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".db", ".ini", ".log", ".html", ".py", ".identifier"}
_GREY_MODES = {"1", "L", "LA", "I;16", "I;16B", "I;16L"}


def read_folder(root: Path, size: Size | None) -> dict[str, Labelled]:
    """By split, where the root has a folder for each, and else all as `train`."""
    folders = {each.name: each for each in _folders_in(root)}
    splits = {SPLIT_NAMES[name.lower()]: each for name, each in folders.items() if name.lower() in SPLIT_NAMES}
    if "train" not in splits:
        splits = {"train": root}
    elif len(splits) < len(folders):
        raise LinkError(f"{root} holds {', '.join(folders)}. Keep one each of train, val and test, or only classes.")
    listed = {split: _listing(folder) for split, folder in splits.items()}
    paths = [path for listing in listed.values() for path in listing]
    height, width = size or _upright(paths[0]).size[::-1]
    limit_data(len(paths) * height * width * 3)
    images = np.empty((len(paths), 3, height, width), np.uint8)
    coloured = False
    for number, path in enumerate(paths):
        picture = _upright(path)
        if size is None and picture.size != (width, height):
            raise LinkError(
                f"{paths[0]} is {height} x {width} pixels, and {path} is {picture.height} x {picture.width}. "
                "Give a size such as [32, 32] to crop and scale them all."
            )
        coloured |= picture.mode == "RGB"
        images[number] = np.atleast_3d(np.asarray(fitted(picture, (height, width)))).transpose(2, 0, 1)
    parts = np.split(images if coloured else images[:, :1], np.cumsum([len(each) for each in listed.values()]))
    return {split: (part, np.array([*listed[split].values()])) for split, part in zip(listed, parts, strict=False)}


def fitted(picture: PIL.Image.Image, size: Size) -> PIL.Image.Image:
    """The middle of the picture, scaled to the size."""
    return picture if picture.size == size[::-1] else PIL.ImageOps.fit(picture, size[::-1])


def _folders_in(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if each.is_dir() and not each.name.startswith((".", "__"))]


def _images_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.suffix.lower() not in _NOT_IMAGES and path.name != "Icon\r"]


def _listing(folder: Path) -> dict[Path, str]:
    """Each image with its class."""
    listing: dict[Path, str] = {}
    for each in _folders_in(folder):
        if not (paths := _images_in(each)):
            raise LinkError(f"{each} holds no images. Fill or remove it.")
        listing |= dict.fromkeys(paths, each.name)
    pictures = PIL.Image.registered_extensions()
    loose = [
        path for path in _images_in(folder) if path not in listing and pictures.get(path.suffix.lower()) in _FORMATS
    ]
    if loose or not listing:
        found = f"{loose[0]} is in none" if loose else "there are none"
        raise LinkError(f"{folder} should hold a folder of images for each class, but {found}.")
    return listing


def _upright(path: Path) -> PIL.Image.Image:
    """The picture as a viewer shows it, in 8 bits of grey or RGB, on white."""
    try:
        with PIL.Image.open(path, formats=_FORMATS) as file:
            picture = PIL.ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise LinkError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None
    if picture.mode in ("I", "F"):
        raise LinkError(f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
    mode = "L" if picture.mode in _GREY_MODES else "RGB"
    if picture.mode.startswith("I;16"):
        return PIL.Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
    if picture.has_transparency_data:
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert(mode)
