"""Reads a user's images and labels from an .npz or a .mat file."""

import itertools
import zipfile
from pathlib import Path
from typing import Literal

import numpy as np

from linksim.blocks.base.limits import limit_data
from linksim.blocks.data import contents
from linksim.blocks.data.contents import FILLERS, NO_CLASS, ROLE_NAMES, SPLIT_NAMES, Array, Contents, Part, Size
from linksim.blocks.data.white_levels import find_whites, ranges_of
from linksim.simulator.common.errors import LinkError

Channels = Literal["first", "last"]

_CHANNEL_COUNTS = (1, 3, 4)
_SAVE = "Save images as x and their labels as y with numpy.savez."
_OTHER_FILES = {
    (".csv", ".tsv", ".xlsx", ".parquet"): f"it is a table, and a data set holds images. {_SAVE}",
    (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"): "it is an archive. Unpack it, and name the folder.",
    (".npy",): f"it holds one array without a name. {_SAVE}",
    (".pkl", ".pickle", ".pt", ".pth"): f"it is a pickle, which could run code. {_SAVE}",
}


def read_arrays(path: Path, size: Size | None, channels: Channels | None, peak: float | None) -> Contents:
    try:
        arrays = _arrays_in(path)
        names = _names_by_role(arrays)
        unread = _unread({name: array for name, array in arrays.items() if name not in names.values() and array.size})
        images, labels = {}, {}
        for split in dict.fromkeys(split for split, _ in names):
            stored = _real(arrays[names[split, "images"]])
            if (split, "labels") in names:
                labels[split] = _labels(arrays[names[split, "labels"]])
            count = len(labels[split]) if split in labels else None
            stored = _examples_first(stored, count, path.suffix.lower() == ".mat")
            labels.setdefault(split, np.full(len(stored), NO_CLASS))
            images[split] = _channels_first(stored, channels)
        splits = np.repeat(list(images), [len(part) for part in images.values()])
        whites = find_whites(np.concatenate([*map(ranges_of, images.values())]), splits, peak, in_files=False)
        parts = {
            split: Part(_pixels(part, white, size), labels[split], contents.content_keys(part))
            for split, part in images.items()
            for white in [whites.by_image[splits == split][0]]
        }
        if len(shapes := {part.images.shape[1:] for part in parts.values()}) > 1:
            raise LinkError(f"its splits have images of different shapes: {sorted(shapes)}.")
    except LinkError as error:
        raise LinkError(f"{path}: {error}") from None
    return Contents(parts, unread, f"{contents.form_of(parts[splits[0]].images)}, {whites}", whites.cautions)


def _arrays_in(path: Path) -> dict[str, Array]:
    suffix = path.suffix.lower()
    if cause := next((cause for suffixes, cause in _OTHER_FILES.items() if suffix in suffixes), None):
        raise LinkError(cause)
    if suffix not in (".npz", ".mat") and not zipfile.is_zipfile(path):
        raise LinkError("it is neither a folder of images, nor an .npz or a .mat file.")
    try:
        return _from_matlab(path) if suffix == ".mat" else _from_numpy(path)
    except LinkError:
        raise
    except Exception as error:  # The parsers raise all kinds on a damaged file.
        raise LinkError(f"it cannot be read ({error}). {_SAVE}") from None


def _from_numpy(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        limit_data(sum(member.file_size for member in archive.infolist()))
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        for name in file.files:
            try:
                arrays[name] = np.asarray(file[name])
            except ValueError as error:
                if "pickle" not in str(error):
                    raise
                arrays[name] = np.array(None)  # It matters only if it should be images or labels.
    return arrays


def _from_matlab(path: Path) -> dict[str, Array]:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        raise LinkError("it is in MATLAB's format 7.3. Save it again with save(..., '-v7').")
    limit_data(sum(int(np.prod(shape)) for _, shape, _ in scipy.io.whosmat(path)))
    stored = scipy.io.loadmat(path)
    return {name: _out_of_cells(np.asarray(value)) for name, value in stored.items() if not name.startswith("__")}


def _out_of_cells(array: Array) -> Array:
    """Cells that each hold one text, or each one number, as labels do."""
    if array.dtype != object or not all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in array.flat):
        return array
    kinds = {cell.dtype.kind for cell in array.flat}
    are_alike = kinds == {"U"} or kinds <= set("buif")
    return np.array([cell.item() for cell in array.flat]).reshape(array.shape) if are_alike else array


def _names_by_role(arrays: dict[str, Array]) -> dict[tuple[str, str], str]:
    names: dict[tuple[str, str], str] = {}
    for name, array in arrays.items():
        words = [word for word in contents.words_in(name) if word not in FILLERS]
        splits, roles = ([known[word] for word in words if word in known] for known in (SPLIT_NAMES, ROLE_NAMES))
        if len(roles) == 1 and len(splits) + 1 == len(words) <= 2:
            key = (splits[0] if splits else "train", roles[0])
            if (other := names.setdefault(key, name)) != name:
                raise LinkError(f"both {other} and {name} look like the {' '.join(key)}. Keep one.")
            if array.dtype.hasobject:
                raise LinkError(
                    f"{name} cannot be read: it holds cells, or objects, which are never unpickled. {_SAVE}"
                )
    splits, roles = [split for split, _ in names], ["images", *(role for _, role in names)]
    if not {"train", "test"} & {*splits} or {*itertools.product(splits, roles)} != names.keys():
        raise LinkError(
            f"it holds {', '.join(arrays) or 'nothing'}. Name the arrays images and labels, or x and y, "
            "or by split as in x_train, y_train, x_test and y_test."
        )
    has_no_training = "test" in splits and not any(arrays[names[key]].size for key in names if key[0] == "train")
    return {key: name for key, name in names.items() if not (has_no_training and key[0] == "train")}


def _unread(others: dict[str, Array]) -> list[str]:
    for name, array in others.items():
        if array.ndim >= 3 or contents.splits_in(name) or {"split", "splits", "fold"} & {*contents.words_in(name)}:
            raise LinkError(
                f"{name} looks like more examples or their split, and would be left out. "
                "Remove it, or name the arrays by split as in x_train, y_train, x_test and y_test."
            )
    return list(others)


def _real(images: Array) -> Array:
    if images.dtype.kind not in "buif" or not images.size or not np.isfinite([images.min(), images.max()]).all():
        raise LinkError("its images are empty, or hold something other than finite real numbers.")
    return images


def _examples_first(images: Array, count: int | None, from_matlab: bool) -> Array:
    if images.ndim not in (3, 4):
        raise LinkError(f"its images have shape {list(images.shape)}. Give each a height and a width.")
    if count is None:
        return np.moveaxis(images, _example_axis(images.shape, from_matlab), 0)
    first, last = (images.shape[axis] == count for axis in (0, -1))
    if not first and not last:
        raise LinkError(f"it has {count:,} labels, but images of shape {list(images.shape)}. Give one class each.")
    if first and last and from_matlab:
        raise LinkError(f"in shape {list(images.shape)} the examples could be first or last. {_SAVE}")
    return images if first else np.moveaxis(images, -1, 0)


def _example_axis(shape: tuple[int, ...], from_matlab: bool) -> int:
    """Without labels to count, the channels or a square shape must tell."""
    if len(shape) == 4:
        first = shape[1] in _CHANNEL_COUNTS or shape[3] in _CHANNEL_COUNTS
        last = shape[2] in _CHANNEL_COUNTS
    elif shape[2] in _CHANNEL_COUNTS:  # It could be one image.
        first = last = False
    else:
        last = shape[0] == shape[1] and (from_matlab or shape[1] != shape[2])
        first = shape[1] == shape[2] or (not from_matlab and shape[0] > max(shape[1:]))
    if first == last:
        raise LinkError(
            f"in shape {list(shape)} the examples could be first or last. "
            "Save them as [examples, height, width, channels], or add labels."
        )
    return 0 if first else -1


def _channels_first(images: Array, channels: Channels | None) -> Array:
    if images.ndim == 3:
        return images[:, None]
    first, last = (images.shape[axis] in _CHANNEL_COUNTS for axis in (1, 3))
    if channels is None and first == last:
        raise LinkError(f"in shape {list(images.shape)} the channels could be first or last. Say which with channels.")
    return images.transpose(0, 3, 1, 2) if channels == "last" or (channels is None and last) else images


def _pixels(images: Array, white: float, size: Size | None) -> Array:
    images = contents.scaled(images, white)
    if size:
        limit_data(len(images) * images.shape[1] * size[0] * size[1])
        images = np.array([contents.fitted(image, size) for image in images]).clip(0, 255)
    return contents.compacted(images)


def _labels(labels: Array) -> Array:
    if labels.ndim == 2 and min(labels.shape) > 1 and np.isin(labels, (0, 1)).all():
        axes = [axis for axis in (1, 0) if (labels.sum(axis) == 1).all()]
        labels = labels.argmax(axes[0]) if axes else labels
    if labels.ndim not in (1, 2) or labels.size != max(labels.shape):
        raise LinkError(f"its labels have shape {list(labels.shape)}. Give one class to each image.")
    if labels.dtype.kind in "SU":
        return np.char.strip(np.char.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels).ravel()
    if labels.dtype.kind not in "buif" or not (np.isfinite(labels) & (labels == np.round(labels * 1))).all():
        raise LinkError("its labels are neither whole numbers nor text.")
    return labels.astype(np.int64).ravel()
