"""Reads a SigMF recording: a pair of files, metadata that names its data set, or an archive.

The sigmf library checks and decodes the bytes. Which bytes are samples is worked out here: it counts the first header
twice, ignores `core:offset`, and takes one recording's metadata for another's data in an archive.
"""

import io
import json
import lzma
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.common.errors import LinkError, extra
from linksim.simulator.common.user_files import user_path

Samples = NDArray[np.complex64]
Fields = dict[str, Any]

MAX_SAMPLES = 2**27
_MAX_BYTES = 32 * MAX_SAMPLES
_LONGEST_GAP = 2**20  # After a longer one, the place is found by searching.
_META, _DATA = ".sigmf-meta", ".sigmf-data"
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_DAMAGED_ARCHIVE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


class Recording(NamedTuple):
    samples: Samples  # NaN where the captures say that the radio lost some.
    retuned: list[int]  # Where `core:frequency` changes.
    frame: int | None = None  # The symbols in each, if `sigmf_sink` wrote it.


def sigmf() -> ModuleType:
    return extra("sigmf", "sigmf")


def read_recording(name: str, channel: int | None = None) -> Recording:
    """`channel` counts from 1."""
    malformed = (sigmf().error.SigMFError, ValueError, KeyError, TypeError, AttributeError, *_DAMAGED_ARCHIVE)
    try:
        return _recording(*_contents(name), channel)
    except LinkError as error:
        raise LinkError(f"{name}: {error}") from None
    except malformed as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise LinkError(f"{name} cannot be read as SigMF ({cause}).") from None


def _contents(name: str) -> tuple[Fields, bytes]:
    stem = name.removesuffix(_META).removesuffix(_DATA)
    if name.endswith(_ARCHIVES):
        return _unpacked(_existing(name))
    if not user_path(stem + _META).is_file() and user_path(stem + _ARCHIVES[0]).is_file():
        return _unpacked(_existing(stem + _ARCHIVES[0]))
    metadata = json.loads(_existing(stem + _META).read_bytes())
    named = _named_data(metadata)
    return metadata, _existing(str(Path(stem).parent / named) if named else stem + _DATA).read_bytes()


def _named_data(metadata: Fields) -> str | None:
    named: str | None = metadata["global"].get("core:dataset")
    if named and Path(named).name != named:
        raise LinkError(f"core:dataset should name a file beside the metadata, not {named}.")
    return named


def _existing(name: str) -> Path:
    if not (path := user_path(name)).is_file():
        raise LinkError(f"there is no file {path}.")
    _require_small(path.stat().st_size)
    return path


def _require_small(size: int) -> None:
    if size > _MAX_BYTES:
        raise LinkError(f"it is larger than the limit of {_MAX_BYTES:,} bytes.")


def _unpacked(path: Path) -> tuple[Fields, bytes]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            return _only_recording({member.filename: member.file_size for member in zipped.infolist()}, zipped.read)
    with tarfile.open(path) as tar:
        sizes = {member.name: member.size for member in tar if member.isfile()}
        return _only_recording(sizes, lambda member: (tar.extractfile(member) or io.BytesIO()).read())


def _only_recording(sizes: Mapping[str, int], read: Callable[[str], bytes]) -> tuple[Fields, bytes]:
    _require_small(sum(sizes.values()))
    # macOS adds a hidden twin of each file.
    found = [name for name in sizes if name.endswith(_META) and not PurePosixPath(name).name.startswith("._")]
    if len(found) != 1:
        raise LinkError(f"the archive holds {len(found)} recordings. Unpack it, and name one.")
    metadata, (folder, slash, _) = json.loads(read(found[0])), found[0].rpartition("/")
    named = _named_data(metadata)
    data = folder + slash + named if named else ""
    return metadata, read(data if data in sizes else found[0].removesuffix(_META) + _DATA)


def _recording(metadata: Fields, data: bytes, channel: int | None) -> Recording:
    fields, captures = metadata["global"], metadata.get("captures") or [{}]
    channels = fields.get("core:num_channels", 1)
    if not 1 <= (channel or 1) <= channels or (channel is None and channels > 1):
        raise LinkError(f"core:num_channels is {channels}. Set channel to the one to hear, from 1.")
    if "core:sha512" in fields:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Headers need not be whole samples.
            _opened({"core:datatype": "ru8", "core:sha512": fields["core:sha512"].lower()}, data)
    starts = [capture.get("core:sample_start", 0) for capture in captures]
    # Indices count from core:offset, but some programs count from the file's start.
    offset = fields.get("core:offset", 0) if starts[0] >= fields.get("core:offset", 0) else 0
    starts = [start - offset for start in starts]
    size = channels * sigmf().sigmffile.dtype_info(fields["core:datatype"])["sample_size"]
    payload = _without_headers(data, fields.get("core:trailing_bytes", 0), captures, starts, size)
    samples = _opened({"core:datatype": fields["core:datatype"]}, payload).read_samples()
    if not np.iscomplexobj(samples) or not np.isfinite(samples).all():
        raise LinkError("it should hold finite, complex samples.")
    recording = _with_gaps(np.array(samples[(channel or 1) - 1 :: channels], np.complex64), captures, starts)
    described = re.match(r"Frames of (\d+) symbols", str(fields.get("core:description")))
    return recording._replace(frame=int(described[1]) if described else None)


def _opened(fields: Fields, data: bytes) -> Any:
    recording = sigmf().SigMFFile(global_info=fields)
    recording.set_data_file(data_buffer=io.BytesIO(data), skip_checksum="core:sha512" not in fields)
    return recording


def _without_headers(data: bytes, trailing: int, captures: list[Fields], starts: list[int], size: int) -> bytes:
    """A last sample that is cut short, as when a recorder is killed, goes too."""
    headers = [capture.get("core:header_bytes", 0) for capture in captures]
    count = (len(data) - trailing - sum(headers)) // size
    if count <= 0:
        raise LinkError("it holds no samples.")
    bounds = [0, *starts, count]
    if bounds != sorted(bounds) or min(trailing, *headers) < 0:
        raise LinkError(f"its captures are out of order, or do not fit its {count:,} samples.")
    skips = np.cumsum([0, *headers]).tolist()
    spans = zip(skips, pairwise(bounds), strict=True)
    return b"".join(memoryview(data)[skip + start * size : skip + stop * size] for skip, (start, stop) in spans)


def _with_gaps(samples: Samples, captures: list[Fields], starts: list[int]) -> Recording:
    places, retuned = list[NDArray[np.int64]](), list[int]()
    added = 0
    for (before, earlier), (capture, start) in pairwise(zip(captures, starts, strict=True)):
        if "core:global_index" in capture:
            previous = before.get("core:global_index", before.get("core:sample_start", 0))
            gap = min(max(capture["core:global_index"] - previous - (start - earlier), 0), _LONGEST_GAP)
            _require_small(32 * (added := added + gap))
            places.append(np.full(gap, start))
        if capture.get("core:frequency") not in (None, before.get("core:frequency")):
            retuned.append(start + added)
    return Recording(np.insert(samples, np.concatenate(places), np.nan) if places else samples, retuned)
