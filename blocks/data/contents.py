"""What the readers of a user's data give, and the rules that they share."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # Height and width.

NO_CLASS = ""  # The label of every image in a set without classes.
SPLIT_NAMES = (
    dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["val", "valid", "validation", "dev"], "validation")
    | dict.fromkeys(["test", "testing"], "test")
)
ROLE_NAMES = dict.fromkeys(["x", "image", "images", "img", "imgs", "data"], "images") | dict.fromkeys(
    ["y", "label", "labels", "target", "targets"], "labels"
)
FILLERS = {"set", "dataset", "split"}

_DEEP_WHITES = (2**16 - 1, 2**14 - 1, 2**12 - 1, 2**10 - 1)
_KNOWN = "|".join(sorted([*SPLIT_NAMES, *ROLE_NAMES, *FILLERS], key=len, reverse=True))


class Part(NamedTuple):
    images: Array  # From 0 to 255, [examples, channels, height, width].
    labels: Array
    keys: NDArray[np.uint64]  # Of `content_key`.

    def rows(self, chosen: Array) -> "Part":
        return Part(self.images[chosen], self.labels[chosen], self.keys[chosen])


class Contents(NamedTuple):
    parts: dict[str, Part]  # By split. A set without splits is all `train`.
    unread: list[str]  # Files or arrays that are neither examples nor notes.
    form: str  # How the pixels were read, in words.
    cautions: list[str]


def words_in(name: str) -> list[str]:
    """`training_set`, `trainX` and `xtest` each have two."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    pairs = (re.fullmatch(f"({_KNOWN})({_KNOWN})?", word) for word in words)
    return [
        part for word, pair in zip(words, pairs, strict=True) for part in (pair.groups() if pair else [word]) if part
    ]


def splits_in(name: str) -> set[str]:
    return {SPLIT_NAMES[word] for word in words_in(name) if word in SPLIT_NAMES}


def content_key(image: Array) -> int:
    """Tells an image [channels, height, width] by its own pixels, whatever its format, depth, label or neighbours.

    It decides the image's split, and runs store it: it must never change.
    """
    if len(image) > 1 and np.array_equal(image[0], image[1]) and (image == image[0]).all():
        image = image[:1]
    if image.dtype != np.uint8 or image.max() <= 1:
        image = _in_fewest_bits(image)
        are_bytes = image.min() >= 0 and image.max() <= 255 and is_whole(image, 0)
        image = image.astype(np.uint8 if are_bytes else "<f4")
    return int.from_bytes(hashlib.sha256(repr(image.shape).encode() + image.tobytes()).digest()[:8])


def _in_fewest_bits(image: Array) -> Array:
    """Undoes a lossless change of scale: to shares of white, or from bytes to more bits."""
    if image.max() <= 1.001:
        for white, tolerance in [(255, 1e-3), *((white, 1e-2) for white in reversed(_DEEP_WHITES))]:
            if is_whole(levels := image.astype(np.float32) * white, tolerance):
                image = levels.round()
                break
    if (high := float(image.max())) > 255:
        for step in [256, *(white / 255 for white in _DEEP_WHITES)]:
            if round(high / step) <= 255 and np.array_equal(((coarse := (image / step).round()) * step).round(), image):
                return np.asarray(coarse)
    return image


def content_keys(images: Iterable[Array]) -> NDArray[np.uint64]:
    return np.fromiter(map(content_key, images), np.uint64)


def scaled(images: Array, white: float) -> Array:
    """From 0 to 255, at full depth."""
    if white == 255 and images.dtype == np.uint8:
        return images
    images = images.astype(np.float32)
    return np.asarray(np.clip(np.multiply(images, 255 / float(white), out=images), 0, 255, out=images))


def form_of(images: Array) -> str:
    channels, height, width = images.shape[1:]
    return f"{height} x {width} " + {1: "grey", 3: "colour"}.get(channels, f"in {channels} channels")


def compacted(images: Array) -> Array:
    """Floats that came from bytes go back to them, so that both give the same results."""
    return images.round().astype(np.uint8) if images.dtype.kind == "f" and is_whole(images, 1e-3) else images


def is_whole(images: Array, tolerance: float) -> bool:
    if images.dtype.kind != "f":
        return True
    parts = np.array_split(images, min(len(images), 1 + images.size // 2**22))  # To keep the temporary arrays small.
    return all(np.abs(part - part.round()).max() <= tolerance for part in parts)


def fitted(image: Array, size: Size) -> Array:
    """The middle of an image [channels, height, width], scaled to the size."""
    if image.shape[1:] == size:
        return image
    planes = image if image.dtype == np.uint8 else image.astype(np.float32)
    return np.array([PIL.ImageOps.fit(PIL.Image.fromarray(plane), size[::-1]) for plane in planes])
