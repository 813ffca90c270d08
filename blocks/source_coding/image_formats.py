"""JPEG and WebP streams without the headers that a receiver already knows."""

import functools
import io
import struct
from typing import NamedTuple

import PIL.Image

Picture = PIL.Image.Image


class Setting(NamedTuple):
    shrink: int  # Each side is divided by this before coding.
    quality: int

    def size(self, full: tuple[int, int]) -> tuple[int, int]:
        return -(-full[0] // self.shrink), -(-full[1] // self.shrink)


class Format:
    name: str
    qualities: tuple[int, ...]

    def compress(self, picture: Picture, quality: int) -> bytes:
        raise NotImplementedError

    def as_file(self, stream: bytes, mode: str, size: tuple[int, int], quality: int) -> bytes:
        """The stream, which may end in padding, with its headers restored."""
        raise NotImplementedError


def _saved(picture: Picture, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


class JPEGFormat(Format):
    """With the standard tables, the header of about 620 bytes follows from the size and the quality."""

    name = "JPEG"
    qualities = (1, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20, 24, 28, 33, 39, 46, 54, 61, 68, 74, 79, 84, 88, 91, 94, 96, 98)

    def compress(self, picture: Picture, quality: int) -> bytes:
        return _saved(picture, "JPEG", quality=quality)[len(_jpeg_header(picture.mode, picture.size, quality)) : -2]

    def as_file(self, stream: bytes, mode: str, size: tuple[int, int], quality: int) -> bytes:
        return _jpeg_header(mode, size, quality) + stream + b"\xff\xd9"


@functools.cache
def _jpeg_header(mode: str, size: tuple[int, int], quality: int) -> bytes:
    blank = _saved(PIL.Image.new(mode, size), "JPEG", quality=quality)
    scan = blank.rindex(b"\xff\xda") + 2
    return blank[: scan + int.from_bytes(blank[scan : scan + 2])]


def _restored_zeros(size: tuple[int, int]) -> int:
    """How many the receiver appends, so that they need not be sent. A flat image ends in more the larger it is."""
    return 16 + size[0] * size[1] // 256


class WebPFormat(Format):
    """What is sent is VP8's frame tag and its partitions."""

    name = "WEBP"
    qualities = (0, 1, 2, 4, 6, 9, 13, 18, 24, 31, 39, 48, 58, 68, 76, 80, 84, 87, 90, 93, 95, 97, 99)

    def compress(self, picture: Picture, quality: int) -> bytes:
        file = _saved(picture, "WEBP", quality=quality, method=6)
        stream = file[20:23] + file[30:]
        return stream.rstrip(b"\0").ljust(len(stream) - _restored_zeros(picture.size), b"\0")

    def as_file(self, stream: bytes, mode: str, size: tuple[int, int], quality: int) -> bytes:
        frame = stream[:3] + b"\x9d\x01\x2a" + struct.pack("<HH", *size) + stream[3:] + bytes(_restored_zeros(size))
        frame += bytes(len(frame) % 2)
        return b"RIFF" + struct.pack("<I", len(frame) + 12) + b"WEBPVP8 " + struct.pack("<I", len(frame)) + frame
