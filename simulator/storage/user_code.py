"""The source files behind a user's block: for telling when it changed, and for sending it to a worker."""

import ast
import hashlib
import importlib.util
import sys
import uuid
from pathlib import Path

from linksim.simulator.storage.libraries import is_installed


def own_modules(name: str) -> dict[str, Path]:
    """A module, and all that it imports from its own package or from files that are not installed."""
    found: dict[str, Path] = {}
    waiting, package = [name], name.partition(".")[0]
    while waiting:
        current = waiting.pop()
        if current in found or current.partition(".")[0] == "linksim" or (path := _file_of(current)) is None:
            continue
        if current.partition(".")[0] == package or not is_installed(path):
            found[current] = path
            waiting += imported_by(
                path.read_bytes(), current if path.name == "__init__.py" else current.rpartition(".")[0]
            )
    return found


def modules_behind(block_class: type) -> dict[str, Path]:
    """The class's own module, and the user's that it derives from, wraps or imports."""
    names = _defining_modules(block_class)
    own = [name for name in names if name == names[0] or ((path := _file_of(name)) and not is_installed(path))]
    return {name: path for root in own for name, path in own_modules(root).items()}


def code_digest(block_class: type) -> str:
    # Code typed into a notebook cannot be compared, so it never matches.
    names = _defining_modules(block_class)
    if _file_of(names[0]) is None or any(name == "__main__" and _file_of(name) is None for name in names):
        return uuid.uuid4().hex
    paths = dict.fromkeys(modules_behind(block_class).values())
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _defining_modules(block_class: type) -> list[str]:
    return [name for cls in block_class.__mro__ for name in (cls.__module__, *getattr(cls, "also_runs", ()))]


def _file_of(name: str) -> Path | None:
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:  # Imported inside a function. Looking for a dotted name would run its package.
        origin = spec.origin if "." not in name and (spec := importlib.util.find_spec(name)) else None
    return Path(origin) if origin and Path(origin).suffix == ".py" and Path(origin).is_file() else None


def imported_by(source: str | bytes, package: str) -> list[str]:
    """Every name that the source may import as a module."""
    names = []
    for statement in ast.walk(ast.parse(source)):
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (package or not statement.level):
            base = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in statement.names)]
    return names
