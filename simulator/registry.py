"""The block types that a flowgraph can name."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from linksim.simulator.errors import LinkError

if TYPE_CHECKING:
    from linksim.simulator.block import Block

_built_in: dict[str, type["Block"]] = {}
_users: dict[str, type["Block"]] = {}


def is_built_in(block_class: type) -> bool:
    return block_class.__module__.startswith("linksim.")


def register(block_class: type["Block"]) -> None:
    name = block_class.type_name
    if is_built_in(block_class):
        _built_in[name] = block_class
        return
    # The same class may come again, as when a notebook's cell is run twice.
    taken = block_types().get(name)
    if taken and (is_built_in(taken) or taken.__qualname__ != block_class.__qualname__):
        raise LinkError(f"{block_class.__name__}: the type {name} belongs to {taken.__name__}. Choose another.")
    _users[name] = block_class


def block_types() -> dict[str, type["Block"]]:
    importlib.import_module("linksim.blocks")
    return _built_in | _users


def load_plugin(file: str | Path) -> None:
    """Run a Python file, so that the blocks which it declares are registered."""
    name = f"linksim_plugin_{Path(file).stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise LinkError(f"{file}: a plugin is a Python file whose name ends in .py.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
