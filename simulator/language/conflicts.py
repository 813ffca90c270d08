"""Refuses settings that another would silently undo: a row would be labelled with a value that was not used."""

from collections.abc import Mapping, Sequence
from typing import Any

from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.common.validation import KeyPath
from linksim.simulator.language.document import STUDY_SECTIONS, TRAINING_LENGTHS, Document
from linksim.simulator.language.flowgraph import Flowgraph

Written = dict[KeyPath, KeyPath]  # Each path that the grid or a case set, and the path of the entry that did.


def apply(document: Document, overrides: Mapping[str, Any], *source: str) -> Written:
    """Apply a grid point or a case, which stands at `source`."""
    earlier = {path: document.place(*path) for path in document.overridden}
    nulls = {path for path in earlier if document.get(*path) is None}
    start, written = document.place(*source), Written()
    document.begin_layer()
    for key, value in overrides.items():
        place = document.place(*source, key)
        path = document.path_of(key, place)
        if path[0] in STUDY_SECTIONS:
            raise LinkError(place.cause(f"{path[0]} belongs to the whole study, so {source[0]} cannot set it."))
        undone = [at for other, at in earlier.items() if _replaces(path, other)]
        undone += [
            at
            for other, at in earlier.items()
            if other == path[: len(other)] != path and (other in nulls or document.get(*path) is not None)
        ]
        # An entry from above the case came through <<, and is there to be replaced.
        beside = [document.place(*entry) for other, entry in written.items() if _replaces(path, other)]
        undone += [at for at in beside if at.file != start.file or (at.line or 0) >= (start.line or 0)]
        if undone:
            raise LinkError(place.cause(f"{key} undoes {undone[0]}. Set it in one place."))
        written[document.override(key, value, place)] = (*source, key)
    return written


def _replaces(path: KeyPath, other: KeyPath) -> bool:
    return other[: len(path)] == path != ("rewire",) or {path, other} == set(TRAINING_LENGTHS)


def check_variables(flowgraph: Flowgraph, grid: Written) -> None:
    """`choose` replaces a variable's value, and so do `sweep` and `train.vary` together."""
    document = flowgraph.written
    in_grid = {path[1]: entry for path, entry in grid.items() if path[0] == "vars" and path[1:]}
    for name in flowgraph.evaluate.sweep:
        if name in in_grid:
            raise LinkError(
                document.place(*in_grid[name]).cause(
                    f"{name} is in both grid and evaluate.sweep ({document.place('evaluate', 'sweep', name)}). "
                    "Keep one, and to vary the training value alone, use cases."
                )
            )
        vary = ("train", "vary", name)
        # Whoever writes both at once knows that the value serves only to build the link.
        if name in flowgraph.varied and _set_despite(document, name, vary, unless_together=True):
            raise _undone(document, name, vary, "train.vary, with evaluate.sweep,")
    for name in flowgraph.candidates[0]:
        among = ("evaluate", "choose", "among", name)
        if name in in_grid or _set_despite(document, name, among, unless_together=False):
            raise _undone(document, name, among, "evaluate.choose")


def _set_despite(document: Document, name: str, rival: KeyPath, unless_together: bool) -> bool:
    """Whether a variable's default was changed by an override, or by a file that extends the one with the rival."""
    changes = {path: layer for path, layer in document.layers.items() if path[:2] == ("vars", name)}
    layer = document.layer_of(*rival)
    return any(
        changed > layer or (path in document.overridden and not (unless_together and changed == layer))
        for path, changed in changes.items()
    )


def _undone(document: Document, name: str, rival: KeyPath, subject: str) -> LinkError:
    inner = [path for path in document.layers if path[:2] == ("vars", name)]
    return LinkError(
        document.place(*(inner[-1] if inner else ("vars", name))).cause(
            f"{name} is set here, but {subject} replaces it ({document.place(*rival)}). "
            f"Set it in one place: change {'.'.join(map(str, rival))} instead."
        )
    )


def check_extending_files(document: Document, members: Sequence[Written]) -> None:
    """A file's setting is lost if the grid or the cases of the file that it extends replace it in every run."""
    for path, layer in document.layers.items():
        rivals = [
            [entry for other, entry in written.items() if _replaces(other, path) and document.layer_of(*entry) < layer]
            for written in members
        ]
        if all(rivals):
            entry = rivals[0][0]
            raise LinkError(
                document.place(*path).cause(
                    f"{path[-1]} is set here, but {entry[0]} replaces it ({document.place(*entry)}). "
                    f"Set it in one place: change {entry[0]} instead."
                )
            )


def check_seed(document: Document, seeds: Sequence[int]) -> None:
    if seeds and ("run", "seed") in document.overridden:
        raise LinkError(document.place("run", "seed").cause("seeds, or --seed, replaces run.seed. Keep one."))


def require_read(settings: Mapping[KeyPath, Place], flowgraphs: Sequence[Flowgraph]) -> None:
    """Of the settings, each variable and each default of a subgraph must reach one of the flowgraphs."""
    for path, place in settings.items():
        if path[0] == "vars" and path[1:] and not any(flowgraph.reads(str(path[1])) for flowgraph in flowgraphs):
            raise LinkError(place.cause(f"nothing reads ${path[1]}, so setting it changes nothing."))
        is_default = path[0] == "subgraphs" and len(path) >= 4 and path[-4::2] == ("subgraphs", "vars")
        if is_default and not any(path in flowgraph.expansion.defaults_read for flowgraph in flowgraphs):
            raise LinkError(
                place.cause(f"no use of {path[-3]} takes the default of {path[-1]}, so setting it changes nothing.")
            )
