"""Reads a flowgraph from a file, a shipped name or a mapping, and follows `extends`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from linksim.flowgraphs import shipped
from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, Place, Problems, suggest
from linksim.simulator.language import strict_yaml
from linksim.simulator.language.document import SECTIONS, TRAINING_LENGTHS, Document, plain

FlowgraphSource = str | Path | Mapping[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]

_MERGED_BY_KEY = ("vars", "subgraphs", "blocks", "train", "evaluate")
_MAX_EXTENDS = 16


def load_document(source: FlowgraphSource, overrides: Overrides = ()) -> Document:
    if isinstance(source, Mapping):
        document = _extended(Document("flowgraph", plain(source), {(): Place("flowgraph")}), Path(), [])
    else:
        document = _read(str(source), Path(), [], None)
    document.begin_layer()
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            document.override(key, value, Place(f"override {key}"))
    else:
        for text in [overrides] if isinstance(overrides, str) else overrides:
            document.override_from_text(text)
    _read_subgraphs(document, Path(), [])
    return document


def files_in(name: str) -> list[str]:
    """The flowgraphs that a name stands for: a folder, or a shipped one, means all that it holds."""
    path = Path(name).expanduser()
    own = sorted(str(each) for each in path.glob("*.yaml")) if path.is_dir() else []
    return own or [each for each in shipped() if each.startswith(f"{name}/") and not path.is_file()] or [name]


def _read(name: str, folder: Path, trail: list[Path], named_at: Place | None) -> Document:
    def refusal(predicate: str) -> LinkError:
        return LinkError(named_at.cause(f"{shown}: {predicate}") if named_at else Place(str(shown)).cause(predicate))

    path = shown = folder / Path(name).expanduser()
    if not path.is_file() or (trail and path.resolve() == trail[-1] and name in shipped()):
        if (key := name.removesuffix(".yaml")) not in shipped():
            raise refusal(f"there is no such file or shipped flowgraph. {suggest(path.stem, shipped())}")
        path, shown = shipped()[key], Path(f"{key}.yaml")
    if path.resolve() in trail or len(trail) > _MAX_EXTENDS:
        raise refusal(f"it extends or includes itself, or through more than {_MAX_EXTENDS} files.")
    try:
        with path.open("rb") as stream:
            source = stream.read(strict_yaml.MAX_BYTES + 1)
    except OSError as error:
        raise refusal(f"it cannot be read: {error.strerror}.") from None
    data, places = strict_yaml.parse(source, lambda line: Place(str(shown), line), _MERGED_BY_KEY)
    if not isinstance(data, dict):
        raise LinkError(Place(str(shown), 1).cause("a flowgraph is a mapping with the keys blocks and connect."))
    return _extended(Document(path.stem, data, places), path.parent, [*trail, path.resolve()])


def _read_subgraphs(document: Document, folder: Path, trail: list[Path]) -> None:
    """A file's content takes the place of its name, so that the resolved flowgraph needs no other file."""
    for name, value in document.section("subgraphs").items():
        if isinstance(value, str):
            inner = _read(value, folder, trail, document.describe("subgraphs", name))
            document.put(("subgraphs", name), inner.data, inner.places)
            if len(document.places) > strict_yaml.MAX_VALUES:
                raise LinkError(
                    document.place().cause(f"its subgraphs pass the limit of {strict_yaml.MAX_VALUES:,} values.")
                )


def _extended(document: Document, folder: Path, trail: list[Path]) -> Document:
    formats.require_readable(document.section("run").get("format", formats.VERSION), document.place("run"))
    problems, known = Problems(), (*SECTIONS, "extends")
    for key in document.data:
        if key not in known:
            problems.add(document.place(key).cause(f"{key} is not a section of a flowgraph. {suggest(key, known)}"))
    problems.raise_if_any()
    _read_subgraphs(document, folder, trail)
    if (name := document.data.pop("extends", None)) is None:
        return document
    if all(document.get(*path) is not None for path in TRAINING_LENGTHS):
        raise LinkError(document.describe("train").cause("give either steps or epochs."))
    base = _read(str(name), folder, trail, document.describe("extends"))
    base.begin_layer()
    for section, value in document.data.items():
        by_key = section in _MERGED_BY_KEY and value is not None
        paths = [(section, key) for key in document.section(section)] if by_key else [(section,)]
        for path in paths:
            base.put(path, document.get(*path), document.places_within(*path))
    base.name = document.name
    return base
