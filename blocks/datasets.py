"""Labelled images as a source."""

import functools
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from linksim.blocks import dataset_files
from linksim.blocks.augmentation import flip, shift
from linksim.simulator.block import Source
from linksim.simulator.errors import LinkError
from linksim.simulator.ports import Batch, Image, Label, Split
from linksim.simulator.randomness import derive_seed

Name = Literal["digits", "cifar10", "mnist", "fashion_mnist"]

_VALIDATION_PER_CLASS = 200
_AUGMENTATION = {"digits": (0, False), "mnist": (2, False), "fashion_mnist": (1, True), "cifar10": (2, True)}


@dataclass(eq=False)
class Examples:
    images: Tensor  # Bytes, [examples, channels, height, width].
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
def load(name: Name, root: Path) -> dict[Split, Examples]:
    """The three splits. They depend on no seed, and each has the same mix of classes."""
    if name == "digits":
        images, labels = dataset_files.read_digits()
        fifth = _rank_in_class(labels) % 5
        test = images[fifth == 0], labels[fifth == 0]
        images, labels, held_out = images[fifth > 0], labels[fifth > 0], fifth[fifth > 0] == 3
    else:
        reader = dataset_files.read_cifar10 if name == "cifar10" else functools.partial(dataset_files.read_idx, name)
        (images, labels), test = reader(root)
        held_out = _rank_in_class(labels[::-1])[::-1] < _VALIDATION_PER_CLASS
    parts: dict[Split, dataset_files.Examples] = {
        "train": (images[~held_out], labels[~held_out]),
        "validation": (images[held_out], labels[held_out]),
        "test": test,
    }
    return {
        split: Examples(torch.from_numpy(np.array(x, order="C")), torch.from_numpy(y.astype(np.int64)))
        for split, (x, y) in parts.items()
    }


def _rank_in_class(labels: dataset_files.Bytes) -> np.ndarray:
    seen = (labels[:, None] == np.unique(labels)).cumsum(0)
    return np.asarray(seen[np.arange(len(labels)), labels] - 1)


class Example(NamedTuple):
    image: Image
    label: Label


class Drawn(NamedTuple):
    """Which examples a tensor of images holds."""

    images: Tensor
    split: Split
    indices: Tensor


class Dataset(Source, type="dataset"):
    """Labelled images from a named data set, in random order.

    `digits` comes with scikit-learn. The others are read from `$LINKSIM_DATA`, and downloaded to it once.

    - `name`: the data set.
    - `augment`: in training, shift images by up to 2 pixels and mirror them, where that keeps their class.
    - `pairing`: what the copies send at one time: `independent` images, different images of the
      `same_class`, or the `same_image`.
    - `classes`: merges labels into a coarser task: for each original class, its new class.
    """

    def __init__(
        self,
        name: Name = "digits",
        augment: bool = True,
        pairing: Literal["independent", "same_class", "same_image"] = "independent",
        classes: list[int] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.pairing = name, pairing
        self.max_shift, self.mirrors = _AUGMENTATION[name] if augment else (0, False)
        self.splits = load(name, dataset_files.data_folder())
        original = int(self.splits["train"].labels.max()) + 1
        classes = classes or list(range(original))
        self.classes = max(classes) + 1
        if len(classes) != original or set(classes) != set(range(max(self.classes, 2))):
            raise LinkError(
                f"classes needs a new class for each of the {original} in {name}, "
                f"numbered from 0 without gaps, not {classes}."
            )
        self.relabel = torch.nn.Buffer(torch.tensor(classes), persistent=False)
        self.drawn: Drawn | None = None
        self._order = functools.lru_cache(4)(self._shuffle)

    def examples(self, split: Split) -> int:
        return len(self.splits[split].labels)

    def forward(self, batch: Batch) -> Example:
        count, end = self.examples(batch.split), batch.start + batch.size
        epochs = range(batch.start // count, (end - 1) // count + 1)
        orders = [self._order(batch.seed, batch.copy, batch.split, epoch, batch.device) for epoch in epochs]
        indices = torch.cat(
            [each[max(batch.start - n * count, 0) : end - n * count] for n, each in zip(epochs, orders, strict=True)]
        )
        stored, labels = self.splits[batch.split].on(batch.device)
        images = stored.index_select(0, indices)
        if self.training and batch.split == "train":
            images = shift(images, self.max_shift)
            if self.mirrors:  # Each image turns over every epoch, which beats mirroring at random.
                images = flip(images, (indices + torch.arange(batch.start, end, device=batch.device) // count) % 2 == 1)
        self.drawn = Drawn(images / 255, batch.split, indices)
        return Example(self.drawn.images, Label(self.relabel[labels[indices]], self.classes))

    def _shuffle(self, seed: int, copy: int, split: Split, epoch: int, device: torch.device | str) -> Tensor:
        def permutation(user: int) -> Tensor:
            generator = torch.Generator().manual_seed(derive_seed(seed, user, split, epoch))
            return torch.randperm(self.examples(split), generator=generator, device="cpu")

        order = permutation(0 if self.pairing == "same_image" else copy)
        if self.pairing == "same_class":
            labels = self.splits[split].labels
            places = labels[permutation(0)].argsort(stable=True)
            order = order.scatter(0, places, order[labels[order].argsort(stable=True)])
        return order.to(device)

    def summary(self) -> str:
        sizes = ", ".join(f"{self.examples(split):,} {split}" for split in self.splits)
        return f"{self.name}: {sizes}"

    def identity(self) -> str:
        return self.splits["train"].digest
