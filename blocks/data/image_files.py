"""Reads one image file as a viewer shows it, at its full depth."""

import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFile
from PIL.ExifTags import Base as Tag

from linksim.blocks.data.contents import Array
from linksim.simulator.common.errors import LinkError

# Pillow reads others too, such as EPS, but through outside programs.
FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000"]

# By EXIF orientation: whether to mirror, and then how many quarter turns to the left.
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def read_image(path: Path) -> Array:
    """[1 or 3 channels, height, width], upright and on white. Only a file of up to 8 bits gives bytes."""
    try:
        with PIL.Image.open(path, formats=FORMATS) as file:
            if file.format != "MPO" and getattr(file, "is_animated", False):  # A camera's second frame is a preview.
                raise LinkError("it holds several frames, and only one would be used")
            pixels = _deep_colours(file, path) if _has_deep_colours(file, path) else _pixels(file)
            mirrored, turns = _orientation(file)
    except Exception as error:  # Pillow raises all kinds on a damaged file.
        raise LinkError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None
    pixels = np.atleast_3d(pixels)
    return np.rot90(pixels[:, ::-1] if mirrored else pixels, turns).transpose(2, 0, 1)


def _pixels(picture: PIL.Image.Image) -> Array:
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        if not np.isfinite(pixels := np.asarray(picture)).all():
            raise LinkError("some of its pixels are not finite")
        return pixels
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.asarray(picture.convert(mode))


def _orientation(picture: PIL.Image.Image) -> tuple[int, int]:
    """Viewers show an image with broken EXIF as it is stored."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return _ORIENTATIONS[picture.getexif()[Tag.Orientation]]
    return 0, 0


def _has_deep_colours(file: PIL.ImageFile.ImageFile, path: Path) -> bool:
    """Whether Pillow would cut its pixels to 8 bits, which it does without a word."""
    if file.mode in ("I", "F") or file.mode.startswith("I;16"):
        return False
    if file.format == "TIFF":
        return bool(np.max(file.getexif().get(Tag.BitsPerSample, 1)) > 8)
    if file.format == "PNG":
        return ";16" in str(file.tile[0].args)
    if file.format == "PPM":
        return isinstance(arguments := file.tile[0].args, tuple) and file.mode == "RGB" and arguments[-1] > 255
    if file.format == "AVIF":
        return bool((found := re.search(rb"av1C..(.)", path.read_bytes(), re.DOTALL)) and found[1][0] & 0x40)
    if file.format == "JPEG2000":
        found = re.search(rb"\xff\x4f\xff\x51.{38}(.)", path.read_bytes(), re.DOTALL)
        return bool(found and found[1][0] & 0x7F >= 8)
    return False


def _deep_colours(file: PIL.ImageFile.ImageFile, path: Path) -> Array:
    tile = file.tile[0]
    if tile.codec_name == "ppm" and isinstance(tile.args, tuple):
        stored = np.frombuffer(path.read_bytes(), ">u2", 3 * file.width * file.height, tile.offset)
        return np.asarray(np.round(stored.reshape(file.height, file.width, 3) * (65535 / tile.args[-1])))
    # Pillow keeps each value's high byte. Told the other byte order, it keeps the low one.
    with PIL.Image.open(path, formats=FORMATS) as again:
        again.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in again.tile]
        pixels: Array = np.asarray(file).astype(np.uint16) << 8 | np.asarray(again)
    if (pixels[..., 3:] < 65535).any():
        raise LinkError("it has 16 bits and transparency")
    return pixels[..., :3]


def _other_byte_order(arguments: object) -> str | tuple[object, ...]:
    if isinstance(arguments, tuple) and arguments:
        return _other_byte_order(arguments[0]), *arguments[1:]
    if not re.fullmatch("RGB[AX]?;16[BLN]", mode := str(arguments)):
        raise LinkError("it has more than 8 bits, which are kept only in plain grey or RGB, as in a 16-bit PNG")
    return mode[:-1] + _OTHER_BYTE[mode[-1]]
