"""A flowgraph whose sections have been read and checked."""

import copy
import itertools
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Self

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, Place, Problems, suggest
from linksim.simulator.common.validation import KeyPath, ModelT, validate
from linksim.simulator.language import strict_yaml
from linksim.simulator.language.document import Document, variables_in
from linksim.simulator.language.settings import Evaluation, RunRecord, Span, Training
from linksim.simulator.language.subgraphs import MAX_BLOCKS, Expansion

MAX_POINTS = 10_000


class Flowgraph:
    def __init__(self, document: Document) -> None:
        self.written = document
        self.name = document.name
        self._expand(document)

        problems = Problems()
        with problems.noting():
            self.record = self._settings(RunRecord, "run")
        with problems.noting():
            self.train = self._settings(Training, "train") if document.section("train") else None
            varied = self.train.vary if self.train else {}
            self.varied = {name: self._values(("train", "vary", name), varied[name]) for name in varied}
        with problems.noting():
            self.evaluate = self._settings(Evaluation, "evaluate")
            choice = self.evaluate.choose
            self.points = self._combinations(self.evaluate.sweep, ("evaluate", "sweep"), MAX_POINTS)
            among = ("evaluate", "choose", "among")
            self.candidates = self._combinations(choice.among if choice else {}, among, MAX_POINTS // len(self.points))
            if both := self.points[0].keys() & self.candidates[0].keys():
                raise LinkError(self.describe(*among, min(both)).that("is swept too. Keep one."))
        problems.raise_if_any()

    def _expand(self, written: Document) -> None:
        self.expansion = Expansion(written)
        self.document, self.subgraph_uses = self.expansion.document, self.expansion.uses
        self.structural = self.expansion.structural  # The variables whose value can change the expansion.
        self.vars = self.document.section("vars")
        self.blocks = {name: spec for name, spec in self.document.section("blocks").items() if spec is not None}
        self._check_names()

    def at(self, variables: Mapping[str, Any]) -> Self:
        """Expanded anew with these values in `vars`. What was written, and the settings, stay as they are."""
        other, document = copy.copy(self), copy.copy(self.written)
        document.data = document.data | {"vars": self.vars | dict(variables)}
        other._expand(document)
        return other

    @property
    def trained_in(self) -> str | None:
        """The folder whose weights stand in for training."""
        return self.train.source if self.train else None

    def reads(self, variable: str) -> bool:
        readers = [self.blocks, self.document.get("train"), self.document.get("evaluate")]
        return variable in self.structural | variables_in(readers)

    def describe(self, *path: str | int) -> Place:
        return self.document.describe(*path)

    def _check_names(self) -> None:
        problems, place = Problems(), self.document.place
        if not 1 <= len(self.blocks) <= MAX_BLOCKS:
            problems.add(place("blocks").cause(f"a flowgraph has 1 to {MAX_BLOCKS:,} blocks, under blocks."))
        for section, names in (("vars", self.vars), ("blocks", self.blocks)):
            for name in names:
                if name not in self.expansion.joints and not re.fullmatch(r"[^\W\d]\w{0,63}", name):
                    problems.add(
                        place(section, name).cause(
                            f"{name!r} cannot be a name. "
                            "Use up to 64 letters, digits and _, and do not start with a digit."
                        )
                    )
        for name in formats.ALWAYS_MEASURED:
            if name in self.blocks:
                problems.add(place("blocks", name).cause(f"{name} is always measured. Rename this block."))
        for name, value in self.vars.items():
            if variables_in(value):
                problems.add(place("vars", name).cause(f"a variable cannot read another. Give {name} a value."))
        problems.raise_if_any()

    def _settings(self, model: type[ModelT], section: str) -> ModelT:
        data = self.document.resolve((section,), self.vars) if self.document.section(section) else {}
        data = {key: value for key, value in data.items() if value is not None}
        return validate(model, data, lambda path: self.describe(section, *path))

    def _combinations(self, variables: dict[str, Any], section: KeyPath, limit: int) -> list[dict[str, Any]]:
        axes = {}
        for name, given in variables.items():
            path = (*section, name)
            if name in (*formats.COLUMNS, "case", "seed"):
                raise LinkError(self.describe(*path).that("is the name of a column of results.csv. Rename it."))
            values = self._values(path, given)
            if isinstance(values, Span):
                raise LinkError(self.describe(*path).that("needs step."))
            axes[name] = values
        if (count := math.prod(map(len, axes.values()))) > limit:
            raise LinkError(self.describe(*section).that(f"has {count:,} points. The limit is {limit:,}."))
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    def _values(self, path: KeyPath, given: Any) -> list[Any] | Span:
        where = self.describe(*path)
        if path[-1] not in self.vars:
            raise LinkError(where.cause(f"{path[-1]} is not in vars. {suggest(path[-1], self.vars)}"))
        return values_of(given, lambda inner: self.describe(*path, *inner))


def values_of(given: Any, describe: Callable[[KeyPath], Place]) -> list[Any] | Span:
    """A list, one value or `{from, to, step}` as a list. Without a step it is a continuous span."""
    where = describe(())
    if isinstance(given, dict):
        span = validate(Span, given, describe)
        return span if span.step is None else _steps(span, where)
    values = given if isinstance(given, list) else [given]
    values = [strict_yaml.scalar(value) if isinstance(value, str) else value for value in values]
    if not 1 <= len(values) <= MAX_POINTS:
        raise LinkError(where.that(f"has {len(values):,} values, and takes 1 to {MAX_POINTS:,}."))
    for index, value in enumerate(values):
        if isinstance(value, str) and re.fullmatch(r"[-+.\d]+([\s:,]+[-+.\d]+)+|[-+\d]+\.\.[-+\d]+", value):
            raise LinkError(
                where.cause(
                    f"{value} is text to YAML. Write a list such as [0, 2.5, 5], or {{from: 0, to: 20, step: 2}}."
                )
            )
        if values.index(value) < index:
            raise LinkError(where.that(f"holds {value} twice. Keep one, and write decimals with a point."))
    return values


def _steps(span: Span, where: Place) -> list[int | float]:
    # In decimal, steps of 0.1 reach 0.3 exactly, and the last point is not lost to rounding.
    start, end, step = (Decimal(repr(number)) for number in (span.start, span.to, span.step))
    if step == 0 or (end - start) / step < 0:
        raise LinkError(where.cause(f"steps of {step} never lead from {start} to {end}."))
    if (count := int((end - start) / step) + 1) > MAX_POINTS:
        raise LinkError(where.that(f"has {count:,} points. The limit is {MAX_POINTS:,}."))
    values = (start + index * step for index in range(count))
    return [int(value) if value == int(value) else float(value) for value in values]
