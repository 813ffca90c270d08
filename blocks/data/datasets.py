"""Labelled images as a source."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from linksim.blocks.base.limits import Positive, Width
from linksim.blocks.data.array_files import Channels
from linksim.blocks.data.augmentation import flip, shift
from linksim.blocks.data.contents import Size
from linksim.blocks.data.dataset_files import is_cifar10
from linksim.blocks.data.splits import WHOLE_SET, Data, Examples, SplitRule, load, load_own
from linksim.blocks.data.training_records import TrainingRecord, listed
from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.common.events import Caution, Events, Note
from linksim.simulator.common.folders import data_folder
from linksim.simulator.common.user_files import stamp, user_path
from linksim.simulator.numerics.randomness import derive_seed
from linksim.simulator.protocol.block import Source
from linksim.simulator.protocol.ports import FEW_EXAMPLES, Batch, Image, Label, Split
from linksim.simulator.protocol.site import Site

# The named sets, each with the shift and the mirroring that keep its classes.
_NAMED = {"digits": (0, False), "mnist": (2, False), "fashion_mnist": (1, True), "cifar10": (2, True)}


_LACKING = {
    "train": "train split, so nothing can train on it. Test a stored training with --from, or add a train split.",
    "validation": "validation split, which evaluate.choose and blocks that calibrate need, since they must not read "
    "test images. Add other images as a folder val, or as x_val.",
}


class Example(NamedTuple):
    image: Image
    label: Label


class Drawn(NamedTuple):
    """Which examples a tensor of images holds."""

    examples: Examples
    indices: Tensor


_drawn: Any = WeakTensorKeyDictionary()
_told: WeakKeyDictionary[Events, set[str]] = WeakKeyDictionary()  # Copies and a study's runs share their data.


def drawn_as(images: Tensor) -> Drawn | None:
    """None unless they come straight from a data set."""
    drawn: Drawn | None = _drawn.get(images)
    return None if images._version else drawn


class Dataset(Source, type="dataset"):
    """Labelled images from a named data set or from your own files, in random order.

    `digits` comes with scikit-learn. `cifar10`, `mnist` and `fashion_mnist` are read from `$LINKSIM_DATA`, and
    downloaded to it once.

    - `name`: one of those, or the path of a folder of images, or of an .npz or a .mat file.
    - `augment`: in training, shift a named set's images by up to 2 pixels and mirror them, if that keeps the class.
    - `size`: [height, width] to which your own images are cropped and scaled.
    - `channels`: `first` or `last`, for arrays whose shape allows both.
    - `pairing`: what the copies send at one time: `independent` images, different images of the
      `same_class`, or the `same_image`.
    - `classes`: merges labels into a coarser task: for each original class, its new class.
    - `peak`: the value of white in your own images, such as 1023 for 10 bits. It is asked for where it is unclear.
      A peak above 255 does not apply to images of 8 bits.
    - `split_by`: what assigns your own images to the splits that you do not give: each one's `content`, by
      default, or its `position` in its class, as for trainings that linksim 0.2.0 stored.
    """

    in_identity = ("peak", "split_by")

    def __init__(
        self,
        name: str = "digits",
        augment: bool = True,
        pairing: Literal["independent", "same_class", "same_image"] = "independent",
        classes: list[int] | None = None,
        size: tuple[Width, Width] | None = None,
        channels: Channels | None = None,
        peak: Positive | None = None,
        split_by: SplitRule | None = None,
    ) -> None:
        super().__init__()
        self.name, self.pairing, self.split_by = name, pairing, split_by or "content"
        self.named, self.data = _open(name, size, channels, peak, split_by)
        self.splits, self.class_names = self.data.splits, self.data.class_names
        self._cautions = list(self.data.cautions)
        self.max_shift, self.mirrors = _NAMED[self.named] if augment and self.named else (0, False)
        if classes and not self.class_names:
            raise LinkError(f"the images in {name} have no classes to merge.")
        original = len(self.class_names) or 1
        classes = classes or list(range(original))
        self.classes = max(classes) + 1
        if self.class_names and (len(classes) != original or set(classes) != set(range(max(self.classes, 2)))):
            raise LinkError(
                f"classes needs a new class for each of the {original} in {name}, "
                f"numbered from 0 without gaps, not {classes}."
            )
        self.relabel = torch.nn.Buffer(torch.tensor(classes), persistent=False)

    def attach(self, node: Site) -> None:
        taps = [tap for consumer in node.consumers for tap in consumer.taps if tap.node is node]
        if any("Label" in tap.port.kinds for tap in taps):
            self.require_classes()

    def require_classes(self) -> None:
        if not self.class_names:
            raise LinkError(
                f"the images in {self.name} have no classes, and this link needs them. "
                "Sort them into a folder per class, add labels as y, or use a link that rebuilds images, "
                "such as deepjscc."
            )

    def prepare(self, events: Events) -> None:
        told = _told.setdefault(events, set())
        notes = [Note(self.summary().replace("\n", "; "))]
        if not self.data.tests_given:
            notes.append(Note(f"{self.name} gives no test split, so about a fifth of it is drawn. {WHOLE_SET}"))
        for event in (*notes, *(Caution(f"{self.name}: {caution}") for caution in self._cautions)):
            if event.text not in told:
                told.add(event.text)
                events.emit(event)

    def examples(self, split: Split) -> int:
        if not (count := len(self.splits[split].labels)):
            raise LinkError(f"{self.name} has no {_LACKING[split]}")
        return count

    def forward(self, batch: Batch) -> Example:
        is_probe = batch.split == "train" and batch.size <= FEW_EXAMPLES and not self.training
        if is_probe and not len(self.splits["train"].labels):
            return self._stand_ins(batch)
        count, end = self.examples(batch.split), batch.start + batch.size
        epochs = range(batch.start // count, (end - 1) // count + 1)
        orders = [
            _order(self.splits[batch.split], self.pairing, batch.seed, batch.copy, batch.split, epoch, batch.device)
            for epoch in epochs
        ]
        indices = torch.cat(
            [order[max(batch.start - n * count, 0) : end - n * count] for n, order in zip(epochs, orders, strict=True)]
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

    def _stand_ins(self, batch: Batch) -> Example:
        """Ramps to build a link from, so that no block starts from test images."""
        shape = self.splits["test"].images.shape[1:]
        numbers = torch.arange(batch.start, batch.start + batch.size, device=batch.device)
        ramp = torch.linspace(0, 1, shape.numel(), device=batch.device).reshape(shape)
        return Example(ramp ** (numbers + 1).reshape(-1, 1, 1, 1), Label(numbers % self.classes, self.classes))

    def summary(self) -> str:
        sizes = ", ".join(f"{len(part.labels):,} {split}" for split, part in self.splits.items() if len(part.labels))
        rule = ", split by position" if self.split_by == "position" else ""
        classes = f"classes from 0: {listed(self.class_names)}" if self.class_names else "no classes"
        return "\n".join(filter(None, [f"{self.name}: {sizes}{rule}", self.data.form, classes]))

    def identity(self) -> str:
        return self.splits["train"].digest

    def evaluation_identity(self) -> str:
        return " ".join(examples.digest for examples in self.splits.values())

    @classmethod
    def earlier_arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        is_own = str(given.get("name", "digits")) not in _NAMED
        return {"split_by": "position"} if is_own and not given.get("split_by") else {}

    def training_record(self) -> TrainingRecord | None:
        """A named set can be read again."""
        return None if self.name in _NAMED else TrainingRecord.of(self.name, self.data)

    def require_fair_test(self, trained: Mapping[str, Any], record: Any, same_classes: bool) -> None:
        given = trained["parameters"]
        if trained["identity"] != self.identity():
            then = TrainingRecord(*record) if record else _record_from_files(given, trained["identity"])
            if same_classes:
                then.require_same_classes(self.name, self.data)
            if caution := then.require_unseen(self.name, self.data):
                self._cautions.append(caution)
        unmerged = list(range(len(self.relabel)))
        if same_classes and (merged := given.get("classes") or unmerged) != self.relabel.tolist():
            raise LinkError(f"the training learned the classes {merged}, not {self.relabel.tolist()}. Train anew.")

    def require_unseen_by(self, metadata: Mapping[str, str]) -> None:
        """Refuse exported weights that were trained on a user's images which are held out here."""
        records = json.loads(metadata.get("data", "{}"))
        for trained in json.loads(metadata.get("recipe", "{}")).get("blocks", {}).values():
            name, record = trained["parameters"].get("name", "digits"), records.get(trained["identity"])
            # Weights from 0.2.0 have no record, and their data may be on another machine.
            is_at_hand = trained["type"] == "dataset" and name not in _NAMED and Path(name).expanduser().exists()
            if record or is_at_hand:
                self.require_fair_test(trained, record, same_classes=False)

    def version_of(self, split: Split) -> str:
        by_content = self.split_by == "content" and not self.data.tests_given
        digest = hashlib.sha256(f"{self.splits[split].digest} {self.relabel.tolist()}".encode()).hexdigest()[:8]
        return f"split by content {digest}" if by_content else digest


def _open(
    name: str, size: Size | None, channels: Channels | None, peak: float | None, split_by: SplitRule | None
) -> tuple[str | None, Data]:
    """Which named set it is, if any, and its data."""
    named, place = name, data_folder()
    if name not in _NAMED:
        if not name or not (path := user_path(name)).exists():
            raise LinkError(f"{name} is not a named data set, a folder or a file. {suggest(name, _NAMED)}")
        if not is_cifar10(path):
            return None, load_own(path, stamp(path), size, channels, peak, split_by or "content")
        named, place = "cifar10", path.absolute()
    if size or channels or peak or split_by:
        raise LinkError(f"size, channels, peak and split_by apply to your own files, not to {named}.")
    return named, load(named, place)


def _record_from_files(given: Mapping[str, Any], identity: str) -> TrainingRecord:
    """For a training that stored none: one on a named set, or one by 0.2.0, which knew no peak but 1 and 255."""
    name, size = given.get("name", "digits"), tuple(given.get("size") or ()) or None
    cause = ""
    try:
        _, data = _open(name, size, given.get("channels"), None, None if name in _NAMED else "position")
        if data.splits["train"].digest == identity:
            return TrainingRecord.of(name, data)
    except LinkError as error:
        cause = f" ({error})"
    raise LinkError(
        f"the data has changed: {name} no longer reads as it did for the training{cause}, so its training images "
        "cannot be told from test images. Train anew, or restore the files."
    )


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
