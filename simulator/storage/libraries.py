"""Tells installed libraries from the user's own files, wherever they were installed."""

import functools
import site
import sys
import sysconfig
from pathlib import Path

_OF_THIS_PYTHON = {
    Path(name).resolve() for name in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
}


def is_installed(path: Path) -> bool:
    """An editable project is not: its installer's record lists none of its files."""
    searched = {Path(entry).absolute() for entry in sys.path}
    return any(
        folder in _OF_THIS_PYTHON
        or folder.name in ("site-packages", "dist-packages")
        or (folder in searched and (folder.suffix == ".egg" or file.relative_to(folder).parts[0] in _recorded(folder)))
        for file in {path.absolute(), path.resolve()}
        for folder in file.parents
    )


@functools.cache
def _recorded(folder: Path) -> set[str]:
    """The files and packages that an installer put in the folder, as `pip install --target` does."""
    texts = (record.read_text(encoding="utf-8", errors="replace") for record in folder.glob("*.dist-info/RECORD"))
    return {line.partition(",")[0].partition("/")[0] for text in texts for line in text.splitlines()}
