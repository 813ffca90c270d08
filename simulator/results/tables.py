"""The tables of a run, and their text for a terminal."""

import statistics
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from linksim.simulator.common import formats
from linksim.simulator.results.rows import Row

if TYPE_CHECKING:
    from linksim.simulator.runs.results import Results


class Table(NamedTuple):
    header: list[str]
    lines: list[list[str]]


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


def chosen_table(results: "Results") -> Table | None:
    chosen = [record for record in results.chosen if record[formats.IS_CHOSEN]]
    header = list(dict.fromkeys(name for record in chosen for name in record if name != formats.IS_CHOSEN))
    cells = [[record.get(name) for name in header] for record in chosen]
    lines = [
        ["" if cell is None else f"{cell:.4g}" if type(cell) is float else str(cell) for cell in each] for each in cells
    ]
    return Table(header, lines) if chosen else None


def results_table(results: "Results") -> Table:
    rows = results.over_seeds().rows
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
        return f"{row.value:g}" if row.metric == formats.CHANNEL_USES else f"{row.value:.3f}"
    return f"{_number(row.value)} [{_number(row.low)}, {_number(row.high)}]"


def _number(value: float) -> str:
    if value == 0 or abs(value) >= 10:
        return f"{value:.4g}"
    return f"{value:.2e}" if abs(value) < 0.01 else f"{value:.{4 if abs(value) < 1 else 3}f}"
