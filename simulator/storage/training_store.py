"""A training's weights and checkpoint in a run's folder, and whether those still hold."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.whole_files import write_whole
from linksim.simulator.graph.link import Link
from linksim.simulator.numerics import tensor_files
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.storage.fingerprints import training_fingerprint, versions
from linksim.simulator.storage.linksim_source import training_source_digest
from linksim.simulator.storage.read_files import (
    Digests,
    files_needed,
    first_changed,
    merged,
    stored_files,
    with_counterparts,
)
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.storage.stored_data import changed_data, training_records
from linksim.simulator.training.trainer import Checkpoint

_CHECKPOINT = "checkpoint-{}.safetensors"


class TrainingStore:
    """The fingerprint must match. The version, source and files are stored beside it, since older runs lack them."""

    def __init__(self, folder: RunFolder, link: Link) -> None:
        self.folder, self.link, self.fingerprint = folder, link, training_fingerprint(link)
        self.version, self.source = versions()["linksim"], training_source_digest(with_counterparts(link.trained))
        self.files = files_needed(link, link.trained)
        self._weights = folder.path / formats.WEIGHTS
        self._checkpoint = _checkpoint_file(folder.path, self.fingerprint)

    def add_files(self, files: Digests) -> None:
        self.files = merged(self.files, files)

    def load_weights(self) -> tuple[dict[str, Tensor], list[LossRecord]] | None:
        """With their history, if this very training made them."""
        if not self._weights.exists():
            return None
        tensors, metadata = tensor_files.read(self._weights)
        if metadata.get("recipe") != self.fingerprint:
            if changed := changed_data(self.link, _recipe(metadata)):
                cause = f"the data of {changed[0].name} has changed"
                self.folder.events.note(f"The training that {self.folder.path} holds is not used: {cause}.")
            return None
        if objection := self._objection(metadata):
            self.folder.events.note(f"The training that {self.folder.path} holds is not used: {objection}.")
            return None
        self.folder.events.note(f"Using the training that {self.folder.path} holds.{self._remark(metadata)}")
        self._checkpoint.unlink(missing_ok=True)
        return tensors, _history(metadata)

    def save_weights(self, weights: Mapping[str, Tensor], history: list[LossRecord]) -> None:
        self.folder.set_run_aside({formats.WEIGHTS, formats.COUNTS, formats.RESULTS, formats.RESOLVED})
        about = {"recipe": self.fingerprint, "history": json.dumps(history), "data": training_records(self.link)}
        write_whole(self._weights, self._serialised(weights, **about))
        self._checkpoint.unlink(missing_ok=True)

    def load_checkpoint(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        tensors, metadata = tensor_files.read(self._checkpoint)
        if objection := self._objection(metadata):
            self.folder.set_aside({self._checkpoint.name}, f"a checkpoint that no longer holds ({objection})")
            return None
        self.add_files(stored_files(metadata))
        self.folder.events.note(f"Training goes on from step {metadata['step']}.{self._remark(metadata)}")
        return Checkpoint(int(metadata["step"]), tensors, _history(metadata))

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        step, history = str(checkpoint.step), json.dumps(checkpoint.records)
        write_whole(self._checkpoint, self._serialised(checkpoint.tensors, step=step, history=history))

    def _serialised(self, tensors: Mapping[str, Tensor], **metadata: str) -> bytes:
        origin = {"linksim": self.version, "source": self.source, "files": json.dumps(self.files)}
        return tensor_files.serialise(tensors, **metadata, **origin)

    def _objection(self, stored: Mapping[str, str]) -> str | None:
        if stored.get("linksim") == self.version and stored.get("source") != self.source:
            return "linksim's source has been edited"
        changed = first_changed(stored_files(stored), self.files)
        return changed and f"{changed} has changed or is new"

    def _remark(self, stored: Mapping[str, str]) -> str:
        if (version := stored.get("linksim", "0.2.0 or earlier")) == self.version:
            return ""
        return f" It is from linksim {version}, which may have trained differently. Another folder trains anew."


def holds_any_training(folder: Path) -> bool:
    return (folder / formats.WEIGHTS).is_file() or any(folder.glob(_CHECKPOINT.format("*")))


def holds_training(folder: Path, link: Link) -> bool:
    fingerprint, weights = training_fingerprint(link), folder / formats.WEIGHTS
    finished = weights.is_file() and tensor_files.read(weights)[1].get("recipe") == fingerprint
    return finished or _checkpoint_file(folder, fingerprint).exists()


def _checkpoint_file(folder: Path, fingerprint: str) -> Path:
    """Each training has its own, so that starting another costs nothing."""
    return folder / _CHECKPOINT.format(hashlib.sha256(fingerprint.encode()).hexdigest()[:16])


def _recipe(metadata: Mapping[str, str]) -> dict[str, Any]:
    return dict(json.loads(metadata.get("recipe", '{"blocks": {}}')))


def _history(metadata: Mapping[str, str]) -> list[Any]:
    return [LossRecord(*record) for record in json.loads(metadata["history"])]
