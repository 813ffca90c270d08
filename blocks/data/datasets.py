"""Labelled images as a source."""

import functools
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from linksim.blocks.base.limits import Width
from linksim.blocks.data.array_files import Channels
from linksim.blocks.data.augmentation import flip, shift
from linksim.blocks.data.splits import Examples, load, load_own
from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.common.folders import data_folder
from linksim.simulator.common.user_files import stamp, user_path
from linksim.simulator.numerics.randomness import derive_seed
from linksim.simulator.protocol.block import Source
from linksim.simulator.protocol.ports import Batch, Image, Label, Split

# The named sets, each with the shift and the mirroring that keep its classes.
_NAMED = {"digits": (0, False), "mnist": (2, False), "fashion_mnist": (1, True), "cifar10": (2, True)}


class Example(NamedTuple):
    image: Image
    label: Label


class Drawn(NamedTuple):
    """Which examples a tensor of images holds."""

    examples: Examples
    indices: Tensor


_drawn: Any = WeakTensorKeyDictionary()


def drawn_as(images: Tensor) -> Drawn | None:
    """None unless they come straight from a data set."""
    drawn: Drawn | None = _drawn.get(images)
    return None if images._version else drawn


class Dataset(Source, type="dataset"):
    """Labelled images from a named data set or from your own files, in random order.

    `digits` comes with scikit-learn. `cifar10`, `mnist` and `fashion_mnist` are read from `$LINKSIM_DATA`, and
    downloaded to it once.

    - `name`: one of those, or the path of a folder with a folder per class, or of an .npz file.
    - `augment`: in training, shift a named set's images by up to 2 pixels and mirror them, if that keeps the class.
    - `size`: [height, width] to which your own images are cropped and scaled.
    - `channels`: `first` or `last`, for an .npz file whose shape allows both.
    - `pairing`: what the copies send at one time: `independent` images, different images of the
      `same_class`, or the `same_image`.
    - `classes`: merges labels into a coarser task: for each original class, its new class.
    """

    def __init__(
        self,
        name: str = "digits",
        augment: bool = True,
        pairing: Literal["independent", "same_class", "same_image"] = "independent",
        classes: list[int] | None = None,
        size: tuple[Width, Width] | None = None,
        channels: Channels | None = None,
    ) -> None:
        super().__init__()
        self.name, self.pairing = name, pairing
        self.max_shift, self.mirrors = _NAMED.get(name, (0, False)) if augment else (0, False)
        self.class_names: list[str] = []
        if name in _NAMED:
            if size or channels:
                raise LinkError(f"size and channels apply to your own files, not to {name}.")
            self.splits = load(name, data_folder())
        elif name and (path := user_path(name)).exists():
            self.splits, self.class_names = load_own(path, stamp(path), size, channels)
        else:
            raise LinkError(f"{name} is not a named data set, a folder or a file. {suggest(name, _NAMED)}")
        original = int(self.splits["train"].labels.max()) + 1
        classes = classes or list(range(original))
        self.classes = max(classes) + 1
        if len(classes) != original or set(classes) != set(range(max(self.classes, 2))):
            raise LinkError(
                f"classes needs a new class for each of the {original} in {name}, "
                f"numbered from 0 without gaps, not {classes}."
            )
        self.relabel = torch.nn.Buffer(torch.tensor(classes), persistent=False)

    def examples(self, split: Split) -> int:
        return len(self.splits[split].labels)

    def forward(self, batch: Batch) -> Example:
        count, end = self.examples(batch.split), batch.start + batch.size
        epochs = range(batch.start // count, (end - 1) // count + 1)
        orders = [
            _order(self.splits[batch.split], self.pairing, batch.seed, batch.copy, batch.split, epoch, batch.device)
            for epoch in epochs
        ]
        indices = torch.cat(
            [each[max(batch.start - n * count, 0) : end - n * count] for n, each in zip(epochs, orders, strict=True)]
        )
        stored, labels = self.splits[batch.split].on(batch.device)
        images = stored.index_select(0, indices)
        if self.training and batch.split == "train":
            images = shift(images, self.max_shift)
            if self.mirrors:  # Each image turns over every epoch, which beats mirroring at random.
                images = flip(images, (indices + torch.arange(batch.start, end, device=batch.device) // count) % 2 == 1)
        images = images / 255
        _drawn[images] = Drawn(self.splits[batch.split], indices)
        return Example(images, Label(self.relabel[labels[indices]], self.classes))

    def summary(self) -> str:
        sizes = ", ".join(f"{self.examples(split):,} {split}" for split in self.splits)
        names = ", ".join(self.class_names[:10]) + (", ..." if self.class_names[10:] else "")
        return f"{self.name}: {sizes}" + (f"\nclasses from 0: {names}" if names else "")

    def identity(self) -> str:
        return self.splits["train"].digest

    def evaluation_identity(self) -> str:
        return " ".join(each.digest for each in self.splits.values())


@functools.lru_cache(64)
def _order(
    examples: Examples, pairing: str, seed: int, copy: int, split: Split, epoch: int, device: torch.device | str
) -> Tensor:
    def permutation(user: int) -> Tensor:
        generator = torch.Generator().manual_seed(derive_seed(seed, user, split, epoch))
        return torch.randperm(len(examples.labels), generator=generator, device="cpu")

    order = permutation(0 if pairing == "same_image" else copy)
    if pairing == "same_class":
        labels = examples.labels
        places = labels[permutation(0)].argsort(stable=True)
        order = order.scatter(0, places, order[labels[order].argsort(stable=True)])
    return order.to(device)
