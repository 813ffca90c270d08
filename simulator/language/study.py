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
from linksim.simulator.common.validation import Model, validate
from linksim.simulator.language import conflicts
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
        written = []
        of_case: dict[str | None, list[Flowgraph]] = {case: [] for case in cases}
        swept = {case: self._swept_by(case) for case in cases}
        for values in itertools.product(*self.grid.values()):
            for case in cases:
                point = {key: value for key, value in zip(self.grid, values, strict=True) if key not in swept[case]}
                flowgraph, paths = self._flowgraph(case, point)
                conflicts.check_seed(flowgraph.written, seeds)
                written.append(paths)
                of_case[case].append(flowgraph)
                # A case that ignores a variable of the grid, as a bound may, runs once for all its values.
                labels = {
                    key: None if key in flowgraph.vars and not flowgraph.reads(key) else point.get(key)
                    for key in self.grid
                } | ({} if case is None else {"case": case})
                if all(labels != member.labels for member in self.members):
                    self.members.append(Member(labels, flowgraph, seeds or [flowgraph.record.seed]))
        conflicts.check_extending_files(document, written)
        # Over all points, since the grid may decide which blocks there are to read a variable.
        for case, flowgraphs in of_case.items():
            entries = {
                path: entry for paths in written for path, entry in paths.items() if entry[:2] == ("cases", case)
            }
            conflicts.require_read({path: document.place(*entry) for path, entry in entries.items()}, flowgraphs)
        settings = {path: document.place(*path) for path in document.overridden}
        for key in self.grid:
            place = document.place("grid", key)
            settings[document.path_of(key, place)] = place
        conflicts.require_read(settings, [member.flowgraph for member in self.members])

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.flowgraph.evaluate.sweep))

    def _swept_by(self, case: str | None) -> set[str]:
        """A case that needs no new training for a variable of the grid may sweep it instead."""
        if case is None or not self.grid:
            return set()
        document = copy.deepcopy(self.document)
        conflicts.apply(document, document.get("cases", case) or {}, "cases", case)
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

    def _flowgraph(self, case: str | None, point: dict[str, Any]) -> tuple[Flowgraph, conflicts.Written]:
        document = copy.deepcopy(self.document)
        by_grid, by_case = conflicts.apply(document, point, "grid"), conflicts.Written()
        if case is not None:
            by_case = conflicts.apply(document, document.get("cases", case) or {}, "cases", case)
        flowgraph = Flowgraph(document)
        conflicts.check_variables(flowgraph, by_grid)
        return flowgraph, by_grid | by_case
