"""The folder of a run. Earlier work that a run would replace moves to `previous/N`, and is never lost."""

import hashlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import filelock
from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.whole_files import PARTIAL, write_whole
from linksim.simulator.evaluation.points import Counts
from linksim.simulator.language import strict_yaml
from linksim.simulator.numerics import tensor_files
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.storage.run_record import stored_record
from linksim.simulator.training.trainer import Checkpoint


class RunFolder:
    """A context, within which no other run can use the folder."""

    def __init__(self, path: Path, events: Events) -> None:
        self.path, self.events = path, events
        self._lock = filelock.FileLock(path / ".lock", blocking=False)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.earlier = set(map(str, stored_record(self.path).get("files") or []))
            self._lock.acquire()
        except filelock.Timeout:
            raise LinkError(f"another run is using {self.path}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise LinkError(f"{self.path} cannot be the output folder: {error.strerror}. Choose another.") from None
        for partial in self.path.glob(f".{'?' * 32}{PARTIAL}"):  # Left by a kill.
            partial.unlink()
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def load_training(self, fingerprint: str) -> tuple[dict[str, Tensor], list[LossRecord]] | None:
        """The stored weights and their history, if this very training made them."""
        if not (self.path / formats.WEIGHTS).exists():
            return None
        tensors, metadata = tensor_files.read(self.path / formats.WEIGHTS)
        if metadata.get("recipe") != fingerprint:
            return None
        self.events.note(f"Using the training that {self.path} holds.")
        self._checkpoint_path(fingerprint).unlink(missing_ok=True)
        return tensors, _history(metadata)

    def save_training(self, fingerprint: str, weights: Mapping[str, Tensor], history: list[LossRecord]) -> None:
        self._set_aside(self.earlier | {formats.WEIGHTS, formats.COUNTS, formats.RESULTS, formats.RESOLVED})
        content = tensor_files.serialise(weights, recipe=fingerprint, history=json.dumps(history))
        write_whole(self.path / formats.WEIGHTS, content)
        self._checkpoint_path(fingerprint).unlink(missing_ok=True)

    def _checkpoint_path(self, fingerprint: str) -> Path:
        """Each training has its own, so that starting another costs nothing."""
        return self.path / f"checkpoint-{hashlib.sha256(fingerprint.encode()).hexdigest()[:16]}.safetensors"

    def load_checkpoint(self, fingerprint: str) -> Checkpoint | None:
        if not (path := self._checkpoint_path(fingerprint)).exists():
            return None
        tensors, metadata = tensor_files.read(path)
        self.events.note(f"Training goes on from step {metadata['step']}.")
        return Checkpoint(int(metadata["step"]), tensors, _history(metadata))

    def save_checkpoint(self, fingerprint: str, checkpoint: Checkpoint) -> None:
        metadata = {"step": str(checkpoint.step), "history": json.dumps(checkpoint.records)}
        write_whole(self._checkpoint_path(fingerprint), tensor_files.serialise(checkpoint.tensors, **metadata))

    def load_counts(self) -> dict[str, Counts]:
        """By the key of each point that was ever simulated with these weights."""
        counts: dict[str, Counts] = defaultdict(dict)
        if (self.path / formats.COUNTS).exists():
            for name, tensor in tensor_files.read(self.path / formats.COUNTS)[0].items():
                key, _, field = name.partition("/")
                counts[key][field] = tensor
        return dict(counts)

    def save_counts(self, counts: Mapping[str, Counts]) -> None:
        tensors = {f"{key}/{field}": tensor for key, each in counts.items() for field, tensor in each.items()}
        write_whole(self.path / formats.COUNTS, tensor_files.serialise(tensors))

    def save_results(self, files: Mapping[str, bytes], resolved: dict[str, Any], trained: bool) -> None:
        resolved["run"]["files"] = sorted(files)
        files = {**files, formats.RESOLVED: strict_yaml.dump(resolved).encode()}
        paths = {name: self.path / name for name in (formats.RESULTS, formats.RESOLVED)}
        if not all(path.exists() and path.read_bytes() == files[name] for name, path in paths.items()):
            self._set_aside(self.earlier | set(files) | (set() if trained else {formats.WEIGHTS}))
        for name, content in files.items():
            write_whole(self.path / name, content)

    def _set_aside(self, names: Iterable[str]) -> None:
        wanted = set(names)
        if present := [path for path in self.path.iterdir() if path.name in wanted]:
            folders = (self.path / "previous" / str(number) for number in itertools.count(1))
            target = next(folder for folder in folders if not folder.exists())
            target.mkdir(parents=True)
            for path in sorted(present, key=lambda path: path.name == formats.RESOLVED):  # It lists the others.
                path.rename(target / path.name)
            self.events.note(f"Moved the earlier run's files to {target}.")
        self.earlier = set()


def _history(metadata: Mapping[str, str]) -> list[Any]:
    return [LossRecord(*record) for record in json.loads(metadata["history"])]
