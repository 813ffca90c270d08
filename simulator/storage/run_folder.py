"""The folder of a run. Earlier work that a run would replace moves to `previous/N`, and is never lost."""

import hashlib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import filelock

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.user_files import file_digest
from linksim.simulator.common.whole_files import PARTIAL, write_whole
from linksim.simulator.language import strict_yaml
from linksim.simulator.storage.run_record import stored_record


class RunFolder:
    """A context, within which no other run can use the folder."""

    def __init__(self, path: Path, events: Events) -> None:
        self.path, self.events = path, events
        self._lock = filelock.FileLock(path / ".lock", blocking=False)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._record = stored_record(self.path)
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

    def save_results(self, files: Mapping[str, bytes], resolved: dict[str, Any], trained: bool) -> None:
        def described(checksums: object) -> bytes:
            record = resolved["run"] | {"files": sorted(files), "checksums": checksums}
            return strict_yaml.dump(resolved | {"run": record}).encode()

        # Reports and PDFs hold times, so the same run again has other checksums.
        recorded = found if isinstance(found := self._record.get("checksums"), dict) else {}
        same = {formats.RESULTS: _checksum(files[formats.RESULTS]), formats.RESOLVED: _checksum(described(recorded))}
        if any(self._checksum_of(name) != checksum for name, checksum in same.items()):
            self.set_run_aside({*files, formats.RESOLVED, *(() if trained else [formats.WEIGHTS])})
        checksums = {name: _checksum(files[name]) for name in sorted(files)}
        edited = [
            name for name in checksums if self._checksum_of(name) not in (None, checksums[name], recorded.get(name))
        ]
        self.set_aside(set(edited), f"what was edited by hand, {', '.join(edited)},")
        for name, content in {**files, formats.RESOLVED: described(checksums)}.items():
            write_whole(self.path / name, content)

    def _checksum_of(self, name: str) -> str | None:
        path = self.path / name
        return file_digest(path).hex() if path.is_file() else "" if path.exists() else None

    def set_run_aside(self, more: set[str]) -> None:
        self.set_aside({*map(str, self._record.get("files") or []), *more}, "the earlier run's files")
        self._record = {}

    def set_aside(self, names: set[str], what: str) -> None:
        if present := [path for path in self.path.iterdir() if path.name in names]:
            folders = (self.path / "previous" / str(number) for number in itertools.count(1))
            target = next(folder for folder in folders if not folder.exists())
            target.mkdir(parents=True)
            for path in sorted(present, key=lambda path: path.name == formats.RESOLVED):  # It lists the others.
                path.rename(target / path.name)
            self.events.note(f"Moved {what} to {target}.")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
