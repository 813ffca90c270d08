"""A figure for each metric: its values and intervals against the swept variable."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linksim.simulator.common import formats
from linksim.simulator.results.axes import Quantities, either
from linksim.simulator.results.rows import Reference, Row
from linksim.simulator.views.figure_files import literal, render

_LETTERS_PER_INCH = 20
_MARKERS = "osD^v<>ph*"
_NOISELESS = "noiseless"
_MEAN, _OTHERS = 0, -1  # In place of a user: the mean of all users, and of all pairs of different users.


def curve_figures(
    rows: list[Row],
    swept: list[str],
    logarithmic: set[str],
    quantities: Quantities,
    references: Mapping[str, Reference] | None = None,
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for (metric,), own in _grouped(rows, lambda row: (row.metric,)).items():
        if metric not in formats.BUILT_IN_METRICS:
            draw = functools.partial(
                _draw, own, swept, quantities, metric in logarithmic, (references or {}).get(metric)
            )
            files |= render(metric, draw)
    return files


def spanning_decades(rows: list[Row]) -> set[str]:
    """The metrics that look like error rates, for results whose blocks are not at hand."""
    return {
        metric
        for (metric,), own in _grouped(rows, lambda row: (row.metric,)).items()
        if all(0 <= row.low < row.high <= 1 for row in own)
        if 30 * min(row.value for row in own) <= max(row.value for row in own)
    }


def x_variable(points: Sequence[Mapping[str, Any]], swept: list[str], quantities: Quantities) -> str | None:
    """An SNR if one is swept, else any column of numbers that varies."""
    for name in sorted(points[0], key=lambda name: (name not in swept, name not in quantities)):
        values = [point[name] for point in points if point[name] is not None]
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            return name
    return None


def _draw(
    rows: list[Row],
    swept: list[str],
    quantities: Quantities,
    logarithmic: bool,
    reference: Reference | None,
    figure: Figure,
) -> None:
    points = [{name: None if value == _NOISELESS else value for name, value in row.point.items()} for row in rows]
    x = x_variable(points, swept, quantities)
    by_case = quantities.get(x or "", {})
    if len(set(by_case.values())) > 1:  # The axis alone cannot say which curve has which.
        rows = [_with_quantity(row, by_case) for row in rows]
    varying = [name for name in rows[0].point if name != x and len({str(row.point[name]) for row in rows}) > 1]
    # Cases share a panel; so do the values of the one other variable, where there are no cases.
    by_line = ["case"] if "case" in varying else varying[-1:]
    by_panel = [name for name in varying if name not in by_line]
    rows = _with_users_pooled(rows, most=2 if by_line else 4)
    panels = [key for key in _grouped(rows, _picking(by_panel)) if None not in key] or [(None,) * len(by_panel)]
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    legend: dict[str, Any] = {}
    curves = _Curves(x, by_line, list(_grouped(rows, _picking(by_line))), logarithmic, legend)
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(math.ceil(len(panels) / columns), columns, place)
        shown = _in_panel(rows, by_panel, panel)
        exact = _in_panel(reference[1], by_panel, panel) if reference and x else []
        curves.draw(axes, shown, joined=not (exact and logarithmic))
        if reference and exact:
            curves.draw_reference(axes, reference[0], exact)
        _finish(axes, shown, x, either(by_case.values()), logarithmic, _label(by_panel, panel))
    width = 3.5 if columns == 1 else 7.16
    legend_columns = max(1, int(width * _LETTERS_PER_INCH) // (max(map(len, legend)) + 10))
    legend_rows = math.ceil(len(legend) / legend_columns) if len(legend) > 1 else 0
    if legend_rows:
        labels = list(map(literal, legend))
        figure.legend(legend.values(), labels, loc="outside lower center", ncols=legend_columns, frameon=False)
    figure.set_size_inches(width, 2.4 * math.ceil(len(panels) / columns) + 0.16 * legend_rows)


@dataclass
class _Curves:
    """Draws lines that look alike in every panel, and collects their legend."""

    x: str | None
    by_line: list[str]
    lines: list[tuple[Any, ...]]
    logarithmic: bool
    legend: dict[str, Any]

    def draw(self, axes: Axes, rows: list[Row], joined: bool) -> None:
        series = _grouped(rows, lambda row: (_picking(self.by_line)(row), row.user, row.target_user))
        for index, ((line, user, target), own) in enumerate(series.items()):
            label = ", ".join(filter(None, [_label(self.by_line, line), _user_label(user, target)])) or "simulated"
            look = (self.lines.index(line) if self.by_line else index) % 10
            second = bool(self.by_line) and user in (2, _OTHERS)
            style = {
                "color": f"C{look}",
                "marker": _MARKERS[look],
                "linestyle": "none" if not (joined and self.x) else "--" if second else "-",
                "markerfacecolor": "none" if second else None,
            }
            if placed := [row for row in own if not self._is_noiseless(row)]:
                self.legend[label] = self._draw_series(axes, placed, index, style)
            for row in filter(self._is_noiseless, own):
                self._draw_noiseless(axes, row, style["color"], "" if placed else f"{label}, ")

    def _is_noiseless(self, row: Row) -> bool:
        return self.x is not None and row.point[self.x] == _NOISELESS

    def _draw_noiseless(self, axes: Axes, row: Row, colour: Any, prefix: str) -> None:
        """It has no place on the axis, and is the level that the curve tends to."""
        level, suffix = (row.high, ": upper limit") if self.logarithmic and not row.value else (row.value, "")
        self.legend[f"{prefix}{_NOISELESS}{suffix}"] = axes.axhline(level, color=colour, linestyle=":")

    def _draw_series(self, axes: Axes, rows: list[Row], index: int, style: dict[str, Any]) -> Any:
        if self.x and rows[0].point[self.x] is None:  # A case without this variable, such as a noiseless bound.
            return axes.axhline(rows[0].value, color=style["color"], linestyle=":")
        placed = sorted(((row.point[self.x] if self.x else index, row) for row in rows), key=lambda pair: pair[0])
        # A logarithmic axis has no zero, so a point without errors shows as a triangle at its upper limit.
        if clean := [(place, row.high) for place, row in placed if self.logarithmic and not row.value]:
            marks = axes.plot(*zip(*clean, strict=True), "v", color=style["color"], markerfacecolor="none")
            self.legend["no errors: upper limit"] = marks[0]
        placed = [(place, row) for place, row in placed if row.value or not self.logarithmic]
        below = [_finite(row.value - row.low) for _, row in placed]
        above = [_finite(row.high - row.value) for _, row in placed]
        places, values = [place for place, _ in placed], [row.value for _, row in placed]
        return axes.errorbar(places, values, [below, above], capsize=1.5, **style)

    def draw_reference(self, axes: Axes, name: str, rows: list[Row]) -> None:
        for own in _grouped((row for row in rows if not self._is_noiseless(row)), _picking(self.by_line)).values():
            points = sorted((row.point[self.x or ""], row.value) for row in own)
            (self.legend[name],) = axes.plot(*zip(*points, strict=True), "k", linewidth=0.6, zorder=1)


def _finish(axes: Axes, rows: list[Row], x: str | None, quantity: str, logarithmic: bool, title: str) -> None:
    name = f"{quantity} (dB)" if quantity else x or ""
    axes.set(xlabel=literal(name), ylabel=literal(rows[0].metric), title=literal(title))
    axes.grid()
    if logarithmic:
        axes.set_yscale("log")
        axes.set_ylim(min(row.value or row.high for row in rows) / 3, min(1.2, 2 * max(row.high for row in rows)))
    if x is None:
        axes.set_xticks([])
    elif not quantity and not x.endswith("_db"):
        places = [row.point[x] for row in rows if row.point[x] not in (None, _NOISELESS)]
        if places and 0 < 32 * min(places) <= max(places):
            axes.set_xscale("log")


def _with_quantity(row: Row, by_case: Mapping[str, str]) -> Row:
    case = row.point.get("case", "")
    return row._replace(point=row.point | {"case": f"{case} ({by_case[case]})"}) if case in by_case else row


def _with_users_pooled(rows: list[Row], most: int) -> list[Row]:
    """Too many users for a line each become their mean, with the mean of their limits."""
    crossed = any(row.target_user for row in rows)
    if max(row.user or 1 for row in rows) <= (most // 2 if crossed else most):
        return rows
    pooled = []
    groups = _grouped(rows, lambda row: (repr(row.point), crossed and row.user != row.target_user))
    for (_, other), own in groups.items():
        value, low, high = (statistics.fmean(each) for each in zip(*(row[4:7] for row in own), strict=True))
        pooled.append(
            Row(own[0].point, own[0].metric, _OTHERS if other else _MEAN, None, value, low, high, own[0].trials)
        )
    return pooled


def _user_label(user: int | None, target: int | None) -> str:
    names = {None: "", _MEAN: "mean of users", _OTHERS: "other users' labels"}
    return names.get(user, f"user {user}" + (f" on labels of {target}" if target else ""))


def _label(names: list[str], values: tuple[Any, ...]) -> str:
    pairs = zip(names, values, strict=True)
    return ", ".join(value if name == "case" else f"{name} = {value}" for name, value in pairs if value is not None)


def _in_panel(rows: list[Row], names: list[str], panel: tuple[Any, ...]) -> list[Row]:
    return [
        row for row in rows if all(own in (None, value) for own, value in zip(_picking(names)(row), panel, strict=True))
    ]


def _picking(names: list[str]) -> Callable[[Row], tuple[Any, ...]]:
    return lambda row: tuple(None if row.point[name] is None else str(row.point[name]) for name in names)


def _grouped(rows: Iterable[Row], key: Callable[[Row], tuple[Any, ...]]) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _finite(span: float) -> float:
    return max(span, 0) if math.isfinite(span) else 0
