"""Writes that a kill, a power cut or a full disk cannot leave half done."""

import os
import uuid
from pathlib import Path

from linksim.simulator.common.errors import LinkError

PARTIAL = ".partial"


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        partial.replace(path)
    except OSError as error:
        raise LinkError(f"{path} cannot be written: {error.strerror}. What was saved before is intact.") from None
    finally:
        partial.unlink(missing_ok=True)
