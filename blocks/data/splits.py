"""The training, validation and test splits of a data set."""

import functools
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from linksim.blocks.data import dataset_files
from linksim.blocks.data.array_files import Channels, read_arrays
from linksim.blocks.data.contents import NO_CLASS, Array, Part, Size, content_keys
from linksim.blocks.data.image_folders import read_folder
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.ports import Split

SplitRule = Literal["content", "position"]

WHOLE_SET = "To test on all the images where nothing trains, put them into a folder test, or name them x_test."

_VALIDATION_PER_CLASS = 200
_MAX_CLASSES = 2**16
_FIFTHS = {"test": 0, "validation": 3}  # Which fifth of the training images a missing split takes.
_KEPT_APART = [("test", "train", "training"), ("validation", "train", "training"), ("validation", "test", "test")]


@dataclass(eq=False)
class Examples:
    images: Tensor  # From 0 to 255, [examples, channels, height, width].
    labels: Tensor
    _keys: NDArray[np.uint64] | None = None
    _moved: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def on(self, device: torch.device | str) -> tuple[Tensor, Tensor]:
        if str(device) not in self._moved:
            self._moved[str(device)] = self.images.to(device), self.labels.to(device)
        return self._moved[str(device)]

    @functools.cached_property
    def digest(self) -> str:
        content = hashlib.sha256(self.images.numpy().data)
        content.update(self.labels.numpy().data)
        return content.hexdigest()

    @functools.cached_property
    def keys(self) -> NDArray[np.uint64]:
        """Each image's `content_key`, from before it was scaled."""
        return content_keys(self.images.numpy()) if self._keys is None else self._keys


@dataclass(eq=False)
class Data:
    splits: dict[Split, Examples]
    class_names: list[str]  # Empty for images without classes.
    tests_given: bool = True  # If not, the test split was taken from a user's training images.
    cautions: list[str] = field(default_factory=list)
    form: str = ""  # How a user's pixels were read.


@functools.cache
def load(name: str, place: Path) -> Data:
    """A named set. Its splits depend on no seed, and each has the same mix of classes."""
    if name == "digits":
        return split_by_position(*dataset_files.read_digits(), dataset_files.CLASSES[name])
    reader = dataset_files.read_cifar10 if name == "cifar10" else functools.partial(dataset_files.read_idx, name)
    (images, labels), test = reader(place)
    held_out = _rank_in_class(labels[::-1])[::-1] < _VALIDATION_PER_CLASS
    train, validation = (_examples(images[chosen], labels[chosen]) for chosen in (~held_out, held_out))
    return Data({"train": train, "validation": validation, "test": _examples(*test)}, dataset_files.CLASSES[name])


def split_by_position(images: Array, labels: Array, class_names: list[str]) -> Data:
    rows = _fifths(_rank_in_class(labels), list(_FIFTHS))
    return Data({split: _examples(images[rows[split]], labels[rows[split]]) for split in get_args(Split)}, class_names)


@functools.lru_cache(2)
def load_own(
    path: Path, stamp: str, size: Size | None, channels: Channels | None, peak: float | None, rule: SplitRule
) -> Data:
    """A user's folder or file. `stamp` only keeps the cache fresh."""
    read = read_folder(path, size, peak) if path.is_dir() else read_arrays(path, size, channels, peak)
    given, unread, form, cautions = read
    names = _class_names(path, given)
    parts = given | _drawn(given, rule) if "train" in given else dict(given)
    cautions += [f"left unread: {', '.join(unread[:8])}{', ...' if unread[8:] else '.'}"] if unread else []
    for split, other, role in _KEPT_APART:
        if not {split, other} <= parts.keys():
            continue
        if (seen := np.isin(parts[split].keys, parts[other].keys)).all() and len(seen):
            raise LinkError(f"{path}: all its {split} images are {role} images too. Give others, or none.")
        if seen.any():
            cautions.append(f"{seen.sum():,} of the {split} images are {role} images too, and are left out.")
            parts[split] = parts[split].rows(~seen)
    remedy = "Add images, or give the splits yourself, as train, val and test."
    for split, part in parts.items():
        absent = np.setdiff1d(names, part.labels)
        if not len(part.labels) or (len(absent) and split == "train"):
            lacking = f"no image of the class {absent[0]}" if len(part.labels) else "no image"
            cause = f"{lacking} falls to its {split} split. {remedy} {WHOLE_SET}"
            raise LinkError(f"{path} is too small to be split: {cause}")
        if len(absent):
            cautions.append(f"the {split} split lacks {len(absent):,} of the classes, such as {absent[0]}. {remedy}")
    splits = {
        split: _examples(part.images, names.searchsorted(part.labels), part.keys)
        for split in get_args(Split)
        for part in [parts.get(split) or parts["test"].rows(np.arange(0))]
    }
    return Data(splits, [str(name) for name in names] if len(names) > 1 else [], "test" in given, cautions, form)


def _class_names(path: Path, parts: dict[str, Part]) -> Array:
    naming = [parts["train"]] if "train" in parts else parts.values()
    names = np.unique(np.concatenate([part.labels for part in naming]))
    for split, part in parts.items():
        if (part.labels.dtype.kind == "U") != (names.dtype.kind == "U"):
            raise LinkError(f"{path}: one split has numbers for labels, and another has text.")
        if len(strangers := np.setdiff1d(part.labels, names)):
            raise LinkError(f"{path}: its {split} split has the class {strangers[0]}, which training never sees.")
    if not 2 <= len(names) <= _MAX_CLASSES and names.tolist() != [NO_CLASS]:
        raise LinkError(f"{path} has {len(names):,} classes, and a data set has 2 to {_MAX_CLASSES:,}.")
    return names


def _drawn(given: dict[str, Part], rule: SplitRule) -> dict[str, Part]:
    """The missing splits, and what is left for training."""
    if not (missing := [split for split in _FIFTHS if split not in given]):
        return {}
    train = given["train"]
    numbers = train.keys if rule == "content" else _rank_in_class(train.labels)
    return {split: train.rows(chosen) for split, chosen in _fifths(numbers, missing).items()}


def _fifths(numbers: Array, missing: list[str]) -> dict[str, Array]:
    rows = {split: numbers % 5 == _FIFTHS[split] for split in missing}
    return rows | {"train": ~np.any(list(rows.values()), 0)}


def _examples(images: Array, labels: Array, keys: NDArray[np.uint64] | None = None) -> Examples:
    return Examples(torch.from_numpy(np.array(images, order="C")), torch.from_numpy(labels.astype(np.int64)), keys)


def _rank_in_class(labels: Array) -> Array:
    order = labels.argsort(stable=True)
    return np.asarray(np.arange(len(labels)) - labels[order].searchsorted(labels[order]))[order.argsort()]
