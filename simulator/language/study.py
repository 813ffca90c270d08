"""Expands `cases`, `grid` and `seeds` into the single links that a file stands for."""

import copy
import itertools
import math
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.common.validation import KeyPath, Model, validate
from linksim.simulator.language.document import STUDY_SECTIONS, Document
from linksim.simulator.language.flowgraph import Flowgraph, values_of
from linksim.simulator.language.settings import Span

MAX_MEMBERS = 10_000


class _Seeds(Model):
    seeds: list[Annotated[int, Field(ge=0)]]


@dataclass
class Member:
    """One link of a study, and the seeds that it is run with."""

    labels: dict[str, Any]  # Its grid values and its case.
    flowgraph: Flowgraph
    seeds: list[int]


class Study:
    """A file without those sections is a study of one member, and `single` is set."""

    def __init__(self, document: Document, seed: int | None = None) -> None:
        self.document = document
        self.single = not any(document.get(section) for section in STUDY_SECTIONS)
        self.grid = {key: self._grid_values(key) for key in document.section("grid")}
        cases = self._cases()
        seeds = self._seeds(seed)
        if (count := len(cases) * math.prod(map(len, self.grid.values())) * len(seeds or [0])) > MAX_MEMBERS:
            raise LinkError(
                document.place("grid").cause(f"the study has {count:,} runs. The limit is {MAX_MEMBERS:,}.")
            )
        self.members: list[Member] = []
        own = {case: self._swept_by(case) for case in cases}
        for values in itertools.product(*self.grid.values()):
            for case in cases:
                point = {key: value for key, value in zip(self.grid, values, strict=True) if key not in own[case]}
                flowgraph = self._flowgraph(case, point)
                # A case that ignores a variable of the grid, as a bound may, runs once for all its values.
                labels = {
                    key: None if key in flowgraph.vars and not flowgraph.reads(key) else point.get(key)
                    for key in self.grid
                } | ({} if case is None else {"case": case})
                if all(labels != member.labels for member in self.members):
                    self.members.append(Member(labels, flowgraph, seeds or [flowgraph.record.seed]))
        varied = {key: document.place("grid", key) for key in self.grid if key in document.section("vars")}
        _require_read(_variables_set(document, document.overridden) | varied, [each.flowgraph for each in self.members])

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.flowgraph.evaluate.sweep))

    def _swept_by(self, case: str | None) -> set[str]:
        """A case that needs no new training for a variable of the grid may sweep it instead."""
        if case is None or not self.grid:
            return set()
        document = copy.deepcopy(self.document)
        self._override(document, document.get("cases", case) or {}, "cases", case)
        before, after = (each.get("evaluate", "sweep") for each in (self.document, document))
        return set(after) - set(before or ()) if isinstance(after, dict) and isinstance(before, dict | None) else set()

    def _cases(self) -> list[str | None]:
        for name, overrides in self.document.section("cases").items():
            where = self.document.place("cases", name)
            if not name.strip() or any(unicodedata.category(letter) == "Cc" for letter in name):
                raise LinkError(where.cause(f"the name of a case is one line of text, unlike {name!r}."))
            if not isinstance(overrides, dict | None):
                raise LinkError(where.cause("a case is a mapping of overrides, such as {channel.type: awgn}."))
        return [*self.document.section("cases")] or [None]

    def _grid_values(self, key: str) -> list[Any]:
        where = self.document.place("grid", key).about(f"grid.{key}")
        values = values_of(
            self.document.get("grid", key), lambda inner: where.about(".".join(map(str, (where.subject, *inner))))
        )
        if isinstance(values, Span):
            raise LinkError(where.that("needs step."))
        if key in (*formats.COLUMNS, "case", "seed"):
            raise LinkError(where.that("is the name of a column of results.csv. Rename the variable."))
        if any(isinstance(value, dict | list | None) for value in values):
            raise LinkError(where.that("takes numbers and words. Use cases for anything else."))
        return values

    def _seeds(self, seed: int | None) -> list[int]:
        given, where = self.document.get("seeds"), self.document.place("seeds").about("seeds")
        if seed is not None:
            return validate(_Seeds, {"seeds": [seed]}, lambda path: Place(None, subject="seed")).seeds
        if given is None:
            return []
        if not isinstance(given, list | dict):
            raise LinkError(where.that(f"takes a list, such as [0, 1, 2], not {given!r}."))
        return validate(_Seeds, {"seeds": values_of(given, lambda path: where)}, lambda path: where).seeds

    def _flowgraph(self, case: str | None, point: dict[str, Any]) -> Flowgraph:
        document = copy.deepcopy(self.document)
        self._override(document, point, "grid")
        before_case = len(document.overridden)
        if case is not None:
            self._override(document, document.get("cases", case) or {}, "cases", case)
        flowgraph = Flowgraph(document)
        _require_read(_variables_set(document, document.overridden[before_case:]), [flowgraph])
        if both := flowgraph.evaluate.sweep.keys() & point.keys():
            raise LinkError(
                self.document.place("grid").cause(
                    f"{min(both)} is in both grid and evaluate.sweep. "
                    "Keep one, and to vary the training value alone, use cases."
                )
            )
        return flowgraph

    def _override(self, document: Document, overrides: dict[str, Any], *source: str) -> None:
        earlier = {path: document.place(*path) for path in document.overridden}
        for key, value in overrides.items():
            place = self.document.place(*source, key)
            path = document.override(key, value, place)
            # Otherwise a row of the results would be labelled with a value that was not used.
            for other, other_place in earlier.items():
                if other[: len(path)] == path != ("rewire",):
                    raise LinkError(place.cause(f"{key} undoes {other_place}. Set it in one place."))


def _variables_set(document: Document, paths: list[KeyPath]) -> dict[str, Place]:
    """The variables among overridden paths, with the place of each override."""
    return {str(path[1]): document.place(*path) for path in paths if path[0] == "vars" and path[1:]}


def _require_read(variables: dict[str, Place], flowgraphs: list[Flowgraph]) -> None:
    for name, place in variables.items():
        if not any(flowgraph.reads(name) for flowgraph in flowgraphs):
            raise LinkError(place.cause(f"nothing reads ${name}, so setting it changes nothing."))
