"""The source files behind a user's block: for telling when it changed, and for sending it to a worker."""

import ast
import hashlib
import importlib.util
import site
import sys
import sysconfig
import uuid
from pathlib import Path

_INSTALLED = [
    Path(each).resolve() for each in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
]


def is_installed(path: Path) -> bool:
    return any(path.resolve().is_relative_to(folder) for folder in _INSTALLED)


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
            waiting += _imported_by(current, path)
    return found


def code_digest(block_class: type) -> str:
    # Code typed into a notebook cannot be compared, so it never matches.
    names = [name for cls in block_class.__mro__ for name in (cls.__module__, *getattr(cls, "also_runs", ()))]
    if _file_of(names[0]) is None or any(name == "__main__" and _file_of(name) is None for name in names):
        return uuid.uuid4().hex
    own = [name for name in names if name == names[0] or ((path := _file_of(name)) and not is_installed(path))]
    paths = dict.fromkeys(path for name in own for path in own_modules(name).values())
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _file_of(name: str) -> Path | None:
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:  # Imported inside a function. Looking for a dotted name would run its package.
        origin = spec.origin if "." not in name and (spec := importlib.util.find_spec(name)) else None
    return Path(origin) if origin and Path(origin).suffix == ".py" and Path(origin).is_file() else None


def _imported_by(name: str, path: Path) -> list[str]:
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    names = []
    for statement in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(statement, ast.Import):
            names += [each.name for each in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (package or not statement.level):
            base = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            names += [base, *(f"{base}.{each.name}" for each in statement.names)]
    return names
