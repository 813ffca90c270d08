"""The files that a user's blocks depend on without asking `user_path` for them.

A block may first read a file in the middle of the work, so their digests are stored beside it and checked at reuse.
"""

import ast
import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from linksim.simulator.common import formats, opened_files
from linksim.simulator.common.folders import cache_folder
from linksim.simulator.common.user_files import file_digest, file_state
from linksim.simulator.graph.layout import arguments
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node
from linksim.simulator.protocol import registry
from linksim.simulator.storage.libraries import is_installed
from linksim.simulator.storage.user_code import modules_behind

Digests = dict[str, str]  # By each file's path, from the working folder if it lies there.

_ABSENT, _UNKNOWN = "absent", "changed while in use"
_COMPILED = (".pyc", ".nbi", ".nbc")  # By Python and by numba.


def with_counterparts(nodes: Iterable[Node]) -> list[Node]:
    return list(dict.fromkeys(member for node in nodes for member in (node, node.of) if member))


def files_needed(link: Link, nodes: Iterable[Node]) -> Digests:
    """What is known before the work: files that parameters name, and that these blocks and their modules have read."""
    reads: opened_files.Reads = {}
    for node in (users := _users(nodes)):
        given = arguments(link.flowgraph, node.declaration, node.copy)
        reads |= {path: file_state(path) for path in _existing(_texts(given), Path())}
        reads |= _read_on_import(type(node.block)) | opened_files.by_block.get(node.block, {})
    return _digests(reads, users)


def files_read(nodes: Iterable[Node]) -> Digests:
    """What any block of these classes has read so far: one may keep a file's content for the others."""
    reads: opened_files.Reads = {}
    for node in (users := _users(nodes)):
        reads |= opened_files.by_block.get(type(node.block), {})
    return _digests(reads, users)


def merged(earlier: Digests, later: Digests) -> Digests:
    return earlier | {
        name: digest if earlier.get(name, digest) == digest else _UNKNOWN for name, digest in later.items()
    }


def first_changed(stored: Digests, needed: Digests) -> str | None:
    """A file for whose sake stored work no longer holds."""
    now = {name: _digest(Path(name)) for name in stored} | needed
    return next((name for name, digest in now.items() if digest != stored.get(name) or digest == _UNKNOWN), None)


def stored_files(metadata: Mapping[str, str]) -> Digests:
    return dict(json.loads(metadata.get("files", "{}")))


def _users(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in with_counterparts(nodes) if not registry.is_built_in(type(node.block))]


def _digests(reads: opened_files.Reads, nodes: list[Node]) -> Digests:
    if not reads:
        return {}
    asked_for = [_absolute(path) for node in nodes for path in node.block.opened_paths.values()]  # In `identity`.
    apart = {*asked_for, *map(Path, ("/proc", "/sys", "/dev")), cache_folder()}
    here, digests = Path.cwd(), {}
    for path, state in reads.items():
        if apart.isdisjoint([path, *path.parents]) and not (
            path.suffix in _COMPILED or is_installed(path) or path.is_dir()
        ):
            name = (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
            digests[name] = _digest(path) if file_state(path) == state else _UNKNOWN
    return digests


def _digest(path: Path) -> str:
    try:
        return file_digest(path).hex() if path.is_file() else _UNKNOWN if path.exists() else _ABSENT
    except OSError:
        return _UNKNOWN


def _read_on_import(block_class: type) -> opened_files.Reads:
    reads: opened_files.Reads = {}
    for name, source in _modules(block_class).items():
        found = _named_before(source, opened_files.unwatched[name]) if name in opened_files.unwatched else {}
        found = found | opened_files.by_module.get(name, {})
        # A script may look at the results of the runs that it starts.
        reads |= {path: state for path, state in found.items() if name != "__main__" or not _is_of_a_run(path)}
    return reads


_modules = functools.lru_cache(64)(modules_behind)


def _is_of_a_run(path: Path) -> bool:
    return (path.parent / formats.RESOLVED).exists()


@functools.cache
def _named_before(source: Path, line: float) -> opened_files.Reads:
    """Nobody saw what a module read before linksim was imported, so the files that it names up to there count."""
    body = [statement for statement in ast.parse(source.read_bytes()).body if statement.lineno < line]
    functions = {statement.name: statement for statement in body if isinstance(statement, ast.FunctionDef)}
    ran = [part for statement in body if not isinstance(statement, ast.FunctionDef) for part in ast.walk(statement)]
    called = [functions[part.id] for part in ran if isinstance(part, ast.Name) and part.id in functions]
    parts = [*ran, *(part for function in called for part in ast.walk(function))]
    texts = list(_texts([part.value for part in parts if isinstance(part, ast.Constant)]))
    return {path: file_state(path) for folder in (Path(), source.parent) for path in _existing(texts, folder)}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _existing(texts: Iterable[str], folder: Path) -> list[Path]:
    # Unlike Path's methods, these take any text without an error.
    paths = (folder / os.path.expanduser(text) for text in texts)  # noqa: PTH111
    return [_absolute(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100
