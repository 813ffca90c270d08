"""Classical source coding: each image becomes a frame of a fixed number of bytes."""

import bisect
import functools
import hashlib
import io
from typing import Annotated, ClassVar, Literal, NamedTuple

import cachetools
import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Length
from linksim.blocks.source_coding.image_formats import Format, JPEGFormat, Picture, Setting, WebPFormat
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.abilities import ChangesLength
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import Bits, Image
from linksim.simulator.protocol.site import Site
from linksim.simulator.protocol.tallies import Rate

_SHRINKS = (1, 2, 4)
_MAX_BYTES = 2**17 - 3
_GREY = 128
# Each sweep point and candidate tries much the same settings on the same images.
_streams: cachetools.LRUCache[object, bytes] = cachetools.LRUCache(2**29, lambda stream: len(stream) + 400)

Uses = Annotated[
    Length | None,
    Field(description="channel uses per image. The frame is as long as the blocks between here and the channel allow."),
]
Bytes = Annotated[Length | None, Field(description="the bytes per frame, in place of `uses`.")]
Shrink = Annotated[
    Literal[1, 2, 4],
    Field(description="2 or 4 start from half or a quarter of the size, which can be better for short frames."),
]


class Codec(Block):
    format: ClassVar[Format]

    def __init__(self, uses: Uses = None, size: Bytes = None, shrink: Shrink = 1) -> None:
        super().__init__()
        if (uses is None) == (size is None):
            raise LinkError("give either uses or size.")
        if size and size > _MAX_BYTES:
            raise LinkError(f"size is at most {_MAX_BYTES:,} bytes, not {size:,}.")
        self.uses, self.size, self.shrink = uses, size or 0, shrink
        self.settings = [Setting(each, quality) for each in _SHRINKS for quality in self.format.qualities]

    def attach(self, node: Site) -> None:
        if self.uses is None:
            return
        node.looks_at = _path_to_the_air(node)

        def uses_of(size: int) -> int:
            return functools.reduce(lambda length, each: _length_after(each, length), node.looks_at, 8 * size)

        self.size = bisect.bisect_right(range(1, _MAX_BYTES + 1), self.uses, key=uses_of)
        if not self.size:
            raise LinkError(f"even one byte takes {uses_of(1)} channel uses on this link, and uses is {self.uses}.")

    def build(self, images: Tensor) -> None:
        if not self.size:
            raise LinkError("uses needs a flowgraph, whose wires lead to the channel. Give size.")
        if images.dim() != 4 or images.shape[1] not in (1, 3):
            raise LinkError(f"this takes images of 1 or 3 channels, not shape {list(images.shape[1:])}.")
        self.shape = images.shape[1:]
        self.scrambler = np.frombuffer(hashlib.shake_128().digest(self.size), np.uint8)

    def forward(self, image: Image) -> Bits:
        pixels = (image.detach().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
        frames = np.frombuffer(b"".join(self._frame(each).ljust(self.size, b"\0") for each in pixels), np.uint8)
        bits = np.unpackbits(frames.reshape(len(pixels), -1) ^ self.scrambler, axis=1)
        return Bits(torch.from_numpy(bits).to(image.device))

    def _frame(self, pixels: NDArray[np.uint8]) -> bytes:
        identity = (
            type(self.format),
            self.format.qualities,
            pixels.shape,
            hashlib.blake2b(pixels.data, digest_size=16).digest(),
        )

        def stream(number: int) -> bytes:
            if (found := _streams.get((identity, number))) is None:
                picture = PIL.Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
                small = picture.resize(self.settings[number].size(picture.size), PIL.Image.Resampling.LANCZOS)
                found = _streams[identity, number] = self.format.compress(small, self.settings[number].quality)
            return found

        count = len(self.format.qualities)
        for first in range(_SHRINKS.index(self.shrink) * count, len(self.settings), count):
            if len(stream(first)) < self.size:
                numbers = range(first + 1, first + count)
                best = first + bisect.bisect_left(numbers, self.size, key=lambda number: len(stream(number)))
                return bytes([best + 1]) + stream(best)
        return b"\0"

    def picture(self, frame: bytes) -> Picture | None:
        """None if the frame holds no image that can be read."""
        if not 1 <= frame[0] <= len(self.settings):
            return None
        setting, mode, size = self.settings[frame[0] - 1], "RGB" if self.shape[0] == 3 else "L", self.shape[:0:-1]
        full = size[0], size[1]
        file = self.format.as_file(frame[1:], mode, setting.size(full), setting.quality)
        try:
            picture = PIL.Image.open(io.BytesIO(file), formats=[self.format.name]).convert(mode)
        except (OSError, EOFError):
            return None
        return picture.resize(full, PIL.Image.Resampling.BICUBIC)

    def summary(self) -> str:
        return f"{self.size} bytes per image"


def _length_after(node: Site, length: int) -> int:
    if not isinstance(node.block, ChangesLength):
        raise LinkError(f"{node.name} does not say how it changes the length of a frame. Give it length_after.")
    return node.block.length_after(length)


def _path_to_the_air(node: Site) -> list[Site]:
    path: list[Site] = []
    while onward := [each for each in node.consumers if _carries_on(each, in_the_air=isinstance(node.block, Medium))]:
        path.append(node := onward[0])
    if not isinstance(node.block, Medium):
        raise LinkError("uses needs wires that lead from here to a channel. Give size instead.")
    return path


def _carries_on(node: Site, in_the_air: bool) -> bool:
    if isinstance(node.block, Medium):
        return True
    return not in_the_air and any(map(node.gives, ("Bits", "Index", "Signal")))


class JPEG(Codec, type="jpeg"):
    """Baseline JPEG, by libjpeg through Pillow.

    Each image gets the best quality that fits the frame. If none does, it is coded at half or a quarter of its size,
    and if that fails too, it is lost. One byte names the setting, headers that the receiver knows are not sent, and
    the frame is padded and scrambled. Images have 1 or 3 channels.
    """

    format = JPEGFormat()


class WebP(Codec, type="webp"):
    """Lossy WebP at its slowest and best setting, by libwebp through Pillow.

    Its frames are made as those of `jpeg` are.
    """

    format = WebPFormat()


class Decoded(NamedTuple):
    image: Image
    lost: Rate


class ImageDecoder(Block, type="image_decoder"):
    """Decodes a codec's frames, and reports the share of lost images as `NAME.lost`.

    An image is lost if its frame failed the CRC or cannot be read, or if it did not fit. It then comes out mid-grey,
    and counts like any other in the metrics that follow. Without a CRC, a damaged frame is decoded as it is.

    - `of`: the codec.
    """

    def __init__(self, of: Codec) -> None:
        super().__init__()
        self.of = of

    def forward(self, bits: Bits) -> Decoded:
        if bits.values.shape[1] != 8 * self.of.size:
            raise LinkError(f"the codec sent {8 * self.of.size} bits, but this gets {bits.values.shape[1]}.")
        frames = np.packbits(bits.values.byte().cpu().numpy(), axis=1) ^ self.of.scrambler
        lost = np.zeros(len(frames), bool) if bits.valid is None else ~bits.valid.cpu().numpy()
        pixels = np.full((len(frames), *self.of.shape[1:], self.of.shape[0]), _GREY, np.uint8)
        for number in np.flatnonzero(~lost):
            if (picture := self.of.picture(frames[number].tobytes())) is None:
                lost[number] = True
            else:
                pixels[number] = np.atleast_3d(np.asarray(picture))
        images, losses = (torch.from_numpy(each).to(bits.values.device) for each in (pixels, lost))
        return Decoded(images.permute(0, 3, 1, 2).contiguous() / 255, Rate(losses))
