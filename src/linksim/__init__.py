"""A block toolkit and link-level simulator for task-oriented communication."""

import ast
import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linksim.simulator.common import opened_files

if TYPE_CHECKING:
    from linksim.public import *  # noqa: F403

opened_files.watch()  # From now, since a user's file may read its tables before it defines its blocks.


@functools.cache
def _homes() -> dict[str, str]:
    """The module of each public name. Running public.py would make `--help` and `load_results` wait for torch."""
    statements = ast.parse(Path(__file__).with_name("public.py").read_bytes()).body
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    return {alias.name: str(statement.module) for statement in imports for alias in statement.names}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(_homes())
    if name not in _homes():
        raise AttributeError(f"module 'linksim' has no attribute {name!r}")
    home = importlib.import_module(_homes()[name])
    return vars(home)[name] if name in vars(home) else importlib.import_module(f"{home.__name__}.{name}")


def __dir__() -> list[str]:
    return sorted(_homes())
