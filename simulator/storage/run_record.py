"""What resolved.yaml says of a folder's run. Reading it needs no torch."""

from pathlib import Path
from typing import Any

from linksim.simulator.common import formats
from linksim.simulator.language.loading import load_document


def stored_record(folder: Path) -> dict[str, Any]:
    """Its `run` section, if there is one. Refuses a folder in a format that this release cannot read."""
    path = folder / formats.RESOLVED
    return load_document(path).section("run") if path.exists() else {}
