"""The training, validation and test splits of a data set."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from linksim.blocks.data import dataset_files
from linksim.blocks.data.array_files import Channels, read_arrays
from linksim.blocks.data.image_folders import Labelled, Size, read_folder
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.ports import Split

_VALIDATION_PER_CLASS = 200
_MAX_CLASSES = 2**16


@dataclass(eq=False)
class Examples:
    images: Tensor  # From 0 to 255, [examples, channels, height, width].
    labels: Tensor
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


@functools.cache
def load(name: str, root: Path) -> dict[Split, Examples]:
    """The three splits of a named set. They depend on no seed, and each has the same mix of classes."""
    if name == "digits":
        return _completed({"train": dataset_files.read_digits()})
    reader = dataset_files.read_cifar10 if name == "cifar10" else functools.partial(dataset_files.read_idx, name)
    (images, labels), test = reader(root)
    held_out = _rank_in_class(labels[::-1])[::-1] < _VALIDATION_PER_CLASS
    train, validation = ((images[rows], labels[rows]) for rows in (~held_out, held_out))
    return _completed({"train": train, "validation": validation, "test": test})


@functools.lru_cache(2)
def load_own(
    path: Path, stamp: str, size: Size | None, channels: Channels | None
) -> tuple[dict[Split, Examples], list[str]]:
    """The splits of a user's folder or file, and the names of its classes. `stamp` only keeps the cache fresh."""
    parts = read_folder(path, size) if path.is_dir() else read_arrays(path, size, channels)
    names = np.unique(parts["train"][1])
    for split, (_, labels) in parts.items():
        if len(strangers := np.setdiff1d(labels, names)):
            raise LinkError(f"{path}: its {split} split has the class {strangers[0]}, which training never sees.")
    if not 2 <= len(names) <= _MAX_CLASSES:
        raise LinkError(f"{path} has {len(names):,} classes, and a data set has 2 to {_MAX_CLASSES:,}.")
    numbered = {split: (images, names.searchsorted(labels)) for split, (images, labels) in parts.items()}
    counts = np.bincount(numbered["train"][1])
    if len(parts) < 3 and counts.min() < 5:
        rarest = f"{names[counts.argmin()]} has {counts.min()}"
        raise LinkError(f"{path}: to set one image in five aside, each class needs at least 5, and {rarest}.")
    return _completed(numbered), [str(name) for name in names]


def _completed(given: Mapping[str, Labelled]) -> dict[Split, Examples]:
    """A missing split gets one training image in five of each class."""
    parts, (images, labels) = dict(given), given["train"]
    if missing := {split: place for split, place in (("test", 0), ("validation", 3)) if split not in parts}:
        fifth = _rank_in_class(labels) % 5
        parts |= {split: (images[fifth == place], labels[fifth == place]) for split, place in missing.items()}
        kept = ~np.isin(fifth, list(missing.values()))
        parts["train"] = images[kept], labels[kept]
    return {
        split: Examples(torch.from_numpy(np.array(x, order="C")), torch.from_numpy(y.astype(np.int64)))
        for split in get_args(Split)
        for x, y in [parts[split]]
    }


def _rank_in_class(labels: np.ndarray) -> np.ndarray:
    order = labels.argsort(stable=True)
    return np.asarray(np.arange(len(labels)) - labels[order].searchsorted(labels[order]))[order.argsort()]
