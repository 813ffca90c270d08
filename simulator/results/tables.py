"""The tables of a run, as text for a terminal and as LaTeX."""

import re
import statistics
from collections import defaultdict
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from linksim.simulator.common import formats
from linksim.simulator.results.rows import Row
from linksim.simulator.results.seeds import over_seeds

_IN_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


class Table(NamedTuple):
    header: list[str]
    lines: list[list[str]]


class Cost(NamedTuple):
    run: str
    weights: int
    steps: int
    training_seconds: float
    trials: int
    sweep_seconds: float


def as_text(table: Table) -> str:
    """The table at its natural width, so that no number is ever cut short."""
    shown = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for title in table.header:
        shown.add_column(Text(title))
    for line in table.lines:
        shown.add_row(*map(Text, line))
    console = Console(width=10_000, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(shown)
    return "\n".join(line.rstrip() for line in capture.get().splitlines() if line.strip())


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    header, *lines = (" & ".join(map(_latex_cell, line)) + r" \\" for line in (table.header, *table.lines))
    start = rf"\begin{{tabular}}{{{'l' * len(table.header)}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_cell(text: str) -> str:
    escaped = text.translate(_IN_LATEX)
    if not re.fullmatch(r"[-+\d.e\[\], ]+", text):
        return escaped
    return re.sub(r"-?[\d.]+(e[-+]\d+)?", lambda number: f"${_with_exponent(number[0])}$", escaped)


def _with_exponent(number: str) -> str:
    digits, _, exponent = number.partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits


def cost_table(costs: list[Cost]) -> Table:
    lines = [
        [run, f"{weights:,}", f"{steps:,}", f"{training:.1f} s", f"{trials:,}", f"{sweep:.1f} s"]
        for run, weights, steps, training, trials, sweep in costs
    ]
    return Table(["run", "weights", "training steps", "training time", "trials of all points", "sweep time"], lines)


def chosen_table(records: list[dict[str, Any]]) -> Table | None:
    chosen = [record for record in records if record[formats.IS_CHOSEN]]
    header = list(dict.fromkeys(name for record in chosen for name in record if name != formats.IS_CHOSEN))
    cells = [[record.get(name) for name in header] for record in chosen]
    lines = [
        ["" if cell is None else f"{cell:.4g}" if type(cell) is float else str(cell) for cell in line] for line in cells
    ]
    return Table(header, lines) if chosen else None


def results_table(rows: list[Row]) -> Table:
    rows = over_seeds(rows)
    has_users = any(row.user for row in rows)
    cells: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.target_user is None or row.target_user != row.user:  # The diagonal is the accuracy again.
            key = [*("" if value is None else str(value) for value in row.point.values())]
            name = row.metric if row.target_user is None else f"{row.metric} (others)"
            cells[*key, *([str(row.user or 1)] if has_users else [])][name].append(row)
    metrics = list(dict.fromkeys(name for line in cells.values() for name in line))
    metrics.sort(key=lambda name: name in formats.BUILT_IN_METRICS)
    lines = [
        [*key, *(_cell(line.get(name, [])) for name in metrics), f"{next(iter(line.values()))[0].trials:,}"]
        for key, line in cells.items()
    ]
    return Table([*rows[0].point, *(["user"] if has_users else []), *metrics, "trials"], lines)


def _cell(rows: list[Row]) -> str:
    if not rows:
        return ""
    if rows[0].target_user is not None:
        return _number(statistics.fmean(row.value for row in rows))
    row = rows[0]
    if row.metric in formats.BUILT_IN_METRICS:
        return f"{row.value:g}" if row.metric in (formats.CHANNEL_USES, formats.FEEDBACK_USES) else f"{row.value:.3f}"
    return f"{_number(row.value)} [{_number(row.low)}, {_number(row.high)}]"


def _number(value: float) -> str:
    if value == 0 or abs(value) >= 10:
        return f"{value:.4g}"
    return f"{value:.2e}" if abs(value) < 0.01 else f"{value:.{4 if abs(value) < 1 else 3}f}"
