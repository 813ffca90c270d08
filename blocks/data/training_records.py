"""What a training saw of its data, and whether other data can fairly test it."""

import base64
from typing import NamedTuple, Self

import numpy as np
import torch

from linksim.blocks.data.splits import Data
from linksim.simulator.common.errors import LinkError


class TrainingRecord(NamedTuple):
    name: str
    class_names: list[str]
    class_sizes: list[int]  # Over all splits.
    test_digest: str
    keys: str  # Of the training images, in base 64.

    @classmethod
    def of(cls, name: str, data: Data) -> Self:
        sizes = torch.cat([examples.labels for examples in data.splits.values()]).bincount().tolist()
        keys = base64.b64encode(data.splits["train"].keys.astype("<u8").tobytes()).decode()
        return cls(name, data.class_names, sizes, data.splits["test"].digest, keys)

    def require_same_classes(self, name: str, data: Data) -> None:
        if self.class_names != data.class_names:
            raise LinkError(
                f"the training learned the classes {listed(self.class_names)}, and {name} has "
                f"{listed(data.class_names)}{_first_difference(self.class_names, data.class_names)}. "
                "Train anew, or name the classes alike."
            )

    def require_unseen(self, name: str, data: Data) -> str | None:
        """Gives a caution where it cannot tell."""
        trained_on = np.frombuffer(base64.b64decode(self.keys), "<u8")
        for split in ("test", "validation"):
            if seen := int(np.isin(data.splits[split].keys, trained_on).sum()):
                raise LinkError(
                    f"the data has changed: {seen:,} of the {split} images of {name} were training images. Train anew."
                )
        if data.tests_given or data.splits["test"].digest == self.test_digest:
            return None
        # Scaled or recompressed copies have other keys, and so fall to other splits.
        now = np.concatenate([examples.keys for examples in data.splits.values()])
        if not (missing := int((~np.isin(trained_on, now)).sum())):
            return None
        alike = name == self.name or TrainingRecord.of(name, data).class_sizes == self.class_sizes
        if alike:
            raise LinkError(
                f"the data has changed: training images are missing from {name}, and its test images could be edited "
                "copies of them. Train anew, or give it a test split of images that you know to be unseen."
            )
        return (
            f"it lacks {missing:,} of the training's images. If it holds scaled or recompressed copies of them, they "
            "are not recognised, and some are now test images. Give a test split of images that you know to be unseen."
        )


def listed(class_names: list[str]) -> str:
    more = f", ... ({len(class_names):,} in all)" if class_names[10:] else ""
    return ", ".join(class_names[:10]) + more or "none"


def _first_difference(then: list[str], now: list[str]) -> str:
    odd = sorted(set(then) ^ set(now))
    return f", so {odd[0]} is in only one" if odd else ", in another order"
