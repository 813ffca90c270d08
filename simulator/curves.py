"""A figure for each metric: its values and intervals against the swept variable."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linksim.simulator import formats
from linksim.simulator.figure_files import literal, render
from linksim.simulator.rows import Row

_AXIS_NAMES = {"snr_db": "SNR (dB)", "ebno_db": "Eb/N0 (dB)"}
_MARKERS = "osD^v<>ph*"
_DASHES = ("-", "--", "-.", ":")

Reference = tuple[str, list[Row]]  # A name for the legend, and exact values.


def curve_figures(
    rows: list[Row], swept: list[str], logarithmic: set[str], references: Mapping[str, Reference] | None = None
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for (metric,), own in _grouped(rows, lambda row: (row.metric,)).items():
        if metric not in formats.BUILT_IN_METRICS:
            draw = functools.partial(_draw, own, swept, metric in logarithmic, (references or {}).get(metric))
            files |= render(metric, draw)
    return files


def x_variable(points: Sequence[Mapping[str, Any]], swept: list[str]) -> str | None:
    """An SNR if one is swept, else any column of numbers that varies."""
    for name in sorted(points[0], key=lambda name: (name not in swept, name not in _AXIS_NAMES)):
        values = [point[name] for point in points if point[name] is not None]
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            return name
    return None


def _draw(rows: list[Row], swept: list[str], logarithmic: bool, reference: Reference | None, figure: Figure) -> None:
    x = x_variable([row.point for row in rows], swept)
    varying = [name for name in rows[0].point if name != x and len({str(row.point[name]) for row in rows}) > 1]
    # Cases share a panel; so do the values of the one other variable, where there are no cases.
    by_line = ["case"] if "case" in varying else varying[-1:]
    by_panel = [name for name in varying if name not in by_line]
    rows = _with_users_pooled(rows, most=2 if by_line else 4)
    panels = [key for key in _grouped(rows, _picking(by_panel)) if None not in key] or [(None,) * len(by_panel)]
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    lines = {key: index for index, key in enumerate(_grouped(rows, _picking(by_line)))}
    handles = {}
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(math.ceil(len(panels) / columns), columns, place)
        shown = _in_panel(rows, by_panel, panel)
        series = _grouped(shown, lambda row: (_picking(by_line)(row), row.user, row.target_user))
        users = list(dict.fromkeys(key[1:] for key in series))
        for index, ((line, *user), own) in enumerate(series.items()):
            label = ", ".join(filter(None, [_label(by_line, line), _user_label(*user)]))
            look = lines[line] if by_line else index
            style = {"color": f"C{look % 10}", "marker": _MARKERS[look % 10]}
            style["linestyle"] = _DASHES[users.index(tuple(user)) % 4] if by_line and user[0] else "-"
            handles[label or "simulated"] = _plot(axes, own, x, label, logarithmic, style)
        for own in _grouped(_in_panel(reference[1], by_panel, panel), _picking(by_line)).values() if reference else []:
            points = sorted((row.point[x], row.value) for row in own) if x else [("exact", own[0].value)]
            (handles[reference[0] if reference else ""],) = axes.plot(*zip(*points, strict=True), "k:" if x else "k_")
        _finish(axes, shown, x, logarithmic, _label(by_panel, panel))
    entries = {literal(label): handle for label, handle in handles.items()}
    legend_columns = 2 * columns if max(map(len, entries)) < 28 else columns
    legend_rows = math.ceil(len(entries) / legend_columns) if len(entries) > 1 and x else 0
    if legend_rows:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=legend_columns, frameon=False)
    figure.set_size_inches(3.5 if columns == 1 else 7.16, 2.4 * math.ceil(len(panels) / columns) + 0.16 * legend_rows)


def _plot(axes: Axes, rows: list[Row], x: str | None, label: str, logarithmic: bool, style: dict[str, Any]) -> Any:
    if x and rows[0].point[x] is None:  # A case without this variable, such as a noiseless bound.
        return axes.axhline(rows[0].value, color=style["color"], linestyle=":")
    rows = sorted(rows, key=lambda row: row.point[x]) if x else rows
    places = {id(row): row.point[x] if x else literal(label) for row in rows}
    # A logarithmic axis has no zero. A point without errors shows as a triangle at its upper limit.
    clean = [row for row in rows if logarithmic and not row.value]
    axes.scatter(
        [places[id(row)] for row in clean],
        [row.high for row in clean],
        14,
        "none",
        marker="v",
        edgecolors=style["color"],
    )
    rows = [row for row in rows if row.value or not logarithmic]
    spans = [[_finite(row.value - row.low) for row in rows], [_finite(row.high - row.value) for row in rows]]
    return axes.errorbar([places[id(row)] for row in rows], [row.value for row in rows], spans, capsize=1.5, **style)


def _finish(axes: Axes, rows: list[Row], x: str | None, logarithmic: bool, title: str) -> None:
    axes.set(xlabel=literal(_AXIS_NAMES.get(x or "", x or "")), ylabel=literal(rows[0].metric), title=literal(title))
    axes.grid()
    if logarithmic:
        axes.set_yscale("log")
        axes.set_ylim(min(row.value or row.high for row in rows) / 3, min(1.2, 2 * max(row.high for row in rows)))
    if x is None:
        axes.tick_params("x", labelrotation=30)


def _with_users_pooled(rows: list[Row], most: int) -> list[Row]:
    """Too many users for a line each become their mean, with the mean of their limits."""
    crossed = any(row.target_user for row in rows)
    if max(row.user or 1 for row in rows) <= (most // 2 if crossed else most):
        return rows
    pooled = []
    groups = _grouped(rows, lambda row: (repr(row.point), crossed and row.user != row.target_user))
    for (_, other), own in groups.items():
        value, low, high = (statistics.fmean(each) for each in zip(*(row[4:7] for row in own), strict=True))
        pooled.append(Row(own[0].point, own[0].metric, -1 if other else 0, None, value, low, high, own[0].trials))
    return pooled


def _user_label(user: int | None, target: int | None) -> str:
    names = {None: "", 0: "mean of users", -1: "other users' labels"}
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
