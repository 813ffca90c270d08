"""Reads a user's images and labels from an .npz file."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from linksim.blocks.base.limits import limit_data
from linksim.blocks.data.image_folders import SPLIT_NAMES, Labelled, Size, fitted
from linksim.simulator.common.errors import LinkError

Channels = Literal["first", "last"]
Array = NDArray[Any]

_ROLES = dict.fromkeys(["x", "image", "images", "imgs", "data"], "images") | dict.fromkeys(
    ["y", "label", "labels", "target", "targets"], "labels"
)
_CHANNEL_COUNTS = (1, 3, 4)


def read_arrays(path: Path, size: Size | None, channels: Channels | None) -> dict[str, Labelled]:
    try:
        arrays = _arrays_by_role(path)
        splits = {split: (arrays[split, "images"], arrays[split, "labels"]) for split, _ in arrays}
        scale = _scale([images for images, _ in splits.values()])
        parts = {split: (_images(x, scale, size, channels), _labels(y, len(x))) for split, (x, y) in splits.items()}
        if len(shapes := {images.shape[1:] for images, _ in parts.values()}) > 1:
            raise LinkError(f"its splits have images of different shapes: {sorted(shapes)}.")
    except LinkError as error:
        raise LinkError(f"{path}: {error}") from None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else str(error)
        raise LinkError(f"{path} cannot be read ({cause}). Save plain arrays with numpy.savez.") from None
    return parts


def _arrays_by_role(path: Path) -> dict[tuple[str, str], Array]:
    with zipfile.ZipFile(path) as archive:
        limit_data(sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        names: dict[tuple[str, str], str] = {}
        for name in file.files:
            words = re.split(r"[\W_]+", name.lower())
            splits, roles = ([known[word] for word in words if word in known] for known in (SPLIT_NAMES, _ROLES))
            if len(roles) == 1 and len(splits) + 1 == len(words):
                key = (splits[0] if splits else "train", roles[0])
                if (other := names.setdefault(key, name)) != name:
                    raise LinkError(f"both {other} and {name} look like the {' '.join(key)}. Keep one.")
        wanted = {(split, role) for split, _ in [*names, ("train", "")] for role in ("images", "labels")}
        if wanted != names.keys():
            raise LinkError(
                f"it holds {', '.join(file.files) or 'nothing'}. Name the arrays images and labels, or x and y, "
                "or by split as in x_train, y_train, x_test and y_test."
            )
        return {key: file[name] for key, name in names.items()}


def _scale(splits: list[Array]) -> int:
    """What brings the pixels to the range from 0 to 255."""
    if any(
        each.dtype.kind not in "buif" or not each.size or not np.isfinite([each.min(), each.max()]).all()
        for each in splits
    ):
        raise LinkError("its images are empty, or hold something other than finite real numbers.")
    low, peaks = min(each.min() for each in splits), [each.max() for each in splits]
    whole = all(_is_whole(each, 0) for each in splits if each.dtype.kind == "f" and max(peaks) > 1.001)
    if low < -0.001 or max(peaks) > 255 or (not whole and max(peaks) < 128):
        raise LinkError(f"its pixels run from {low:g} to {max(peaks):g}. Scale them from 0 to 1, or from 0 to 255.")
    if min(peaks) <= 1.001 < max(peaks):
        raise LinkError("the pixels of one split end at 1, and those of another do not. Scale them alike.")
    return 255 if max(peaks) <= 1.001 else 1


def _images(images: Array, scale: int, size: Size | None, channels: Channels | None) -> Array:
    if images.ndim == 3:
        images, channels = images[:, None], "first"
    if images.ndim != 4:
        raise LinkError(f"its images have shape {list(images.shape)}. Give each a height and a width.")
    first, last = (images.shape[axis] in _CHANNEL_COUNTS for axis in (1, 3))
    if channels is None and first == last:
        raise LinkError(f"in shape {list(images.shape)} the channels could be first or last. Say which with channels.")
    if channels == "last" or (channels is None and last):
        images = images.transpose(0, 3, 1, 2)
    if scale > 1 or images.dtype != np.uint8:
        images = images.astype(np.float32)
        np.clip(np.multiply(images, scale, out=images), 0, 255, out=images)
    if size:
        limit_data(len(images) * images.shape[1] * size[0] * size[1])
        planes = [[fitted(PIL.Image.fromarray(plane), size) for plane in each] for each in images]
        images = np.array(planes).clip(0, 255)
    # Floats that came from bytes go back to them, so that both give the same results.
    return images.round().astype(np.uint8) if images.dtype.kind == "f" and _is_whole(images, 1e-3) else images


def _is_whole(images: Array, tolerance: float) -> bool:
    parts = np.array_split(images, 1 + images.size // 2**22)  # The temporary arrays would be many times the data.
    return all(np.allclose(part, part.round(), 0, tolerance) for part in parts)


def _labels(labels: Array, count: int) -> Array:
    if labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.shape not in ((count,), (count, 1), (1, count)):
        raise LinkError(f"it has {count:,} images, but labels of shape {list(labels.shape)}. Give one class each.")
    if labels.dtype.kind in "SU":
        return np.char.strip(np.char.decode(labels) if labels.dtype.kind == "S" else labels).ravel()
    if labels.dtype.kind not in "buif" or not (np.isfinite(labels) & (labels == np.round(labels * 1))).all():
        raise LinkError("its labels are neither whole numbers nor text.")
    return labels.astype(np.int64).ravel()
