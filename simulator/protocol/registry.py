"""The block types that a flowgraph can name: built in, from plugin files, and from packages' entry points."""

import functools
import hashlib
import importlib
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linksim.simulator.common.errors import LinkError, suggest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BlockClass = Any  # A subclass of Block, whose module imports this one.

_built_in: dict[str, BlockClass] = {}
_users: dict[str, BlockClass] = {}
plugin_files: dict[str, Path] = {}  # By the name of each one's module.
broken_plugins: dict[str, str] = {}  # Why each failed.


def is_built_in(block_class: type) -> bool:
    return block_class.__module__.startswith("linksim.")


def register(block_class: BlockClass) -> None:
    name = block_class.type_name
    if is_built_in(block_class):
        _built_in[name] = block_class
        return
    # The same class may come again, as when a notebook's cell is run twice.
    taken = block_types().get(name)
    if taken and (is_built_in(taken) or taken.__qualname__ != block_class.__qualname__):
        raise LinkError(f"{block_class.__name__}: the type {name} belongs to {taken.__name__}. Choose another.")
    _users[name] = block_class


def block_types() -> dict[str, BlockClass]:
    """Those that are loaded. A package's are loaded only when they are asked for."""
    importlib.import_module("linksim.blocks")
    return _built_in | _users


def block_type(name: object) -> BlockClass:
    if isinstance(name, str) and name not in block_types() and name in _entry_points():
        _load_entry_point(_entry_points()[name])
    if isinstance(name, str) and name in block_types():
        return block_types()[name]
    remedy = suggest(name, [*block_types(), *(each for each in _entry_points() if each != name)])
    remedy += "" if remedy.endswith("?") else " `linksim blocks` lists them all, and --plugin adds your own."
    raise LinkError("\n".join([f"{name} is not a block type. {remedy}", *broken_plugins.values()]))


def all_block_types() -> dict[str, BlockClass]:
    for entry in _entry_points().values():
        _load_entry_point(entry)
    return block_types()


def load_plugin(file: str | Path) -> str | None:
    """Run a Python file, so that its blocks are registered. If it fails, none is, and this returns why."""
    path = Path(file).expanduser().resolve()
    module = types.ModuleType(f"linksim_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__], plugin_files[module.__name__] = str(path), module, Path(file)
    if str(path.parent) not in sys.path:  # It may import the files beside it.
        sys.path.append(str(path.parent))
    # From the source itself: cached bytecode can miss an edit within the same second.
    return _loading(str(file), lambda: exec(compile(path.read_bytes(), path, "exec"), vars(module)))


@functools.cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="linksim.blocks")}


def _load_entry_point(entry: "EntryPoint") -> None:
    _loading(entry.value, entry.load)


def _loading(plugin: str, load: Callable[[], object]) -> str | None:
    before = dict(_users)
    broken_plugins.pop(plugin, None)
    try:
        load()
    except (Exception, SystemExit) as error:
        _users.clear()
        _users.update(before)
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.name == "<module>"]
        at = f" (at {frames[0].filename}:{frames[0].lineno})" if frames else ""
        broken_plugins[plugin] = f"The plugin {plugin} failed with {type(error).__name__}: {error}{at}."
    return broken_plugins.get(plugin)
