"""The folder of a run. Earlier work that a run would replace moves to `previous/N`, and is never lost."""

import itertools
import json
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from linksim.simulator import formats, strict_yaml, weights_file
from linksim.simulator.errors import LinkError
from linksim.simulator.link import Link
from linksim.simulator.loading import load_document
from linksim.simulator.progress import Progress
from linksim.simulator.training import LossRecord


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class RunFolder:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.path, self.progress = path, progress
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise LinkError(f"{path} cannot be the output folder: {error.strerror}. Choose another.") from None
        self.earlier = set(recorded_files(path))

    def load_training(self, link: Link, recipe: str) -> list[LossRecord] | None:
        """Load the stored weights, if this very training made them, and return its history."""
        if not (self.path / formats.WEIGHTS).exists():
            return None
        tensors, metadata = weights_file.read(self.path / formats.WEIGHTS)
        if metadata.get("recipe") != recipe:
            return None
        link.load_state(tensors)
        self.progress.note(f"Using the training that {self.path} holds.")
        return [LossRecord(*record) for record in json.loads(metadata["history"])]

    def save_training(self, link: Link, recipe: str, history: list[LossRecord]) -> None:
        self._set_aside(self.earlier | {formats.WEIGHTS, formats.RESULTS, formats.RESOLVED})
        content = weights_file.serialise(link.state(), recipe=recipe, history=json.dumps(history))
        write_whole(self.path / formats.WEIGHTS, content)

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
            for path in present:
                path.rename(target / path.name)
            self.progress.note(f"Moved the earlier run's files to {target}.")
        self.earlier = set()


def recorded_files(folder: Path) -> list[str]:
    """The files that the folder's run wrote. Refuses a folder in a format that this release cannot read."""
    if not (folder / formats.RESOLVED).exists():
        return []
    record = load_document(folder / formats.RESOLVED).section("run")
    return [str(name) for name in record.get("files") or []]
