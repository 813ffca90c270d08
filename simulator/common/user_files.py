"""The files that a flowgraph names, and their copies on a worker that cannot see them."""

import functools
import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_CLOCK_TICK_NS = 2 * 10**9

_noting: list[dict[str, Path]] = []
_copies: dict[str, Path] = {}


def user_path(name: str) -> Path:
    """Where to read a file or folder that a parameter names. Paths are relative to the working folder."""
    path = _copies.get(name) or Path(name).expanduser()
    for found in _noting:
        found[name] = path
    return path


def content_digest(paths: Iterable[Path]) -> str:
    content = hashlib.sha256()
    for file in (file for path in paths if path.exists() for file in files_under(path)):
        content.update(file_digest(file))
    return content.hexdigest()


def file_digest(path: Path) -> bytes:
    state = file_state(path)
    # A file system's clock can be too coarse to tell two recent edits apart.
    settled = state and time.time_ns() - max(state[1:]) > _CLOCK_TICK_NS
    return (_known_digest if settled else _digest)(path.absolute(), state)


def file_state(path: str | Path) -> tuple[int, ...]:
    """Changes whenever the file does. It is empty where there is none."""
    try:
        stat = Path(path).stat()
    except OSError:
        return ()
    # A copy can keep its mtime, and on Windows the ctime is the time of creation.
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _digest(path: Path, state: tuple[int, ...]) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


_known_digest = functools.lru_cache(2**16)(_digest)


@contextmanager
def noting_paths(copies: Mapping[str, Path] | None = None) -> Iterator[dict[str, Path]]:
    """Yields the paths that blocks ask for meanwhile. They get `copies` in place of those names."""
    found: dict[str, Path] = {}
    _noting.append(found)
    _copies.update(copies := copies or {})
    try:
        yield found
    finally:
        _noting.pop()
        for name in copies:
            del _copies[name]


def files_under(path: Path) -> list[Path]:
    """A file, or the files of a folder, which may hold links, without hidden ones."""
    if not path.is_dir():
        return [path]
    inner = (each for each in sorted(path.iterdir()) if not each.name.startswith((".", "__MACOSX")))
    if any(each.resolve() == path.resolve() for each in path.absolute().parents if ".." not in path.parts):
        raise OSError(0, "this folder links to itself", str(path))
    return [file for each in inner for file in files_under(each)]


def stamp(path: Path) -> str:
    """Changes whenever a file under the path does."""
    states = [(str(file.absolute()), file_state(file)) for file in files_under(path)]
    return hashlib.sha256(repr(states).encode()).hexdigest()
