"""A training's weights and checkpoint in a run's folder, and whether those still hold."""

import hashlib
import json
from collections.abc import Mapping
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
from linksim.simulator.training.trainer import Checkpoint


class TrainingStore:
    """The fingerprint must match. The version, source and files are stored beside it, since older runs lack them."""

    def __init__(self, folder: RunFolder, link: Link) -> None:
        self.folder, self.fingerprint = folder, training_fingerprint(link)
        self.version, self.source = versions()["linksim"], training_source_digest(with_counterparts(link.trained))
        self.files = files_needed(link, link.trained)
        self._weights = folder.path / formats.WEIGHTS
        # Each training has its own checkpoint, so that starting another costs nothing.
        digest = hashlib.sha256(self.fingerprint.encode()).hexdigest()
        self._checkpoint = folder.path / f"checkpoint-{digest[:16]}.safetensors"

    def add_files(self, files: Digests) -> None:
        self.files = merged(self.files, files)

    def load_weights(self) -> tuple[dict[str, Tensor], list[LossRecord]] | None:
        """With their history, if this very training made them."""
        if not self._weights.exists():
            return None
        tensors, metadata = tensor_files.read(self._weights)
        if metadata.get("recipe") != self.fingerprint:
            return None
        if objection := self._objection(metadata):
            self.folder.events.note(f"The training that {self.folder.path} holds is not used: {objection}.")
            return None
        self.folder.events.note(f"Using the training that {self.folder.path} holds.{self._remark(metadata)}")
        self._checkpoint.unlink(missing_ok=True)
        return tensors, _history(metadata)

    def save_weights(self, weights: Mapping[str, Tensor], history: list[LossRecord]) -> None:
        self.folder.set_run_aside({formats.WEIGHTS, formats.COUNTS, formats.RESULTS, formats.RESOLVED})
        write_whole(self._weights, self._serialised(weights, recipe=self.fingerprint, history=json.dumps(history)))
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


def _history(metadata: Mapping[str, str]) -> list[Any]:
    return [LossRecord(*record) for record in json.loads(metadata["history"])]
