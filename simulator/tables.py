"""The tables of a run and of its graph, for the terminal and for LaTeX."""

import re
import statistics
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from linksim.simulator import formats
from linksim.simulator.layout import arguments
from linksim.simulator.link import Link
from linksim.simulator.node import Node, count_weights
from linksim.simulator.ports import describe
from linksim.simulator.rows import Row

if TYPE_CHECKING:
    from linksim.simulator.results import Results


_IN_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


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


def graph_text(link: Link) -> str:
    lines = []
    nodes = {name: [node for node in link.nodes if node.name == name] for name in link.layout}
    for name, copies in nodes.items():
        node, declaration = copies[0], link.layout[name]
        inputs = [
            f"{port.name} <- {_output_name(link, wire.producer, wire.output)}"
            for port, wire in zip(declaration.ports.inputs, declaration.wires, strict=True)
        ]
        outputs = [
            f"{port.name}: {port.kind} " + _joined([describe(link.sample[each.key][index]) for each in copies])
            for index, port in enumerate(declaration.ports.outputs)
        ]
        weights = count_weights(copies)
        lines.append(
            [
                name + (f" x{len(copies)}" if len(copies) > 1 else ""),
                declaration.block_class.type_name,
                "\n".join(inputs),
                "\n".join(outputs),
                f"{weights:,}" if weights else "",
                "\n".join(filter(None, [*_parameters(link, copies), node.block.summary()])),
            ]
        )
    uses = link.sample[formats.CHANNEL_USES, 0][0].values[0]
    points = len(link.flowgraph.points)
    return (
        as_text(Table(["block", "type", "inputs", "outputs", "weights", "parameters"], lines))
        + f"\n\n{uses} channel uses per example, {count_weights(link.nodes):,} weights, {points} sweep points"
    )


def _parameters(link: Link, copies: list[Node]) -> list[str]:
    given = [arguments(link.flowgraph, node.declaration, node.copy) for node in copies]
    shown = [f"{key}: {_joined([str(each[key]) for each in given])}" for key in given[0] if given[0][key] is not None]
    return [f"of: {copies[0].of.name}", *shown] if copies[0].of else shown


def _output_name(link: Link, producer: str, output: int) -> str:
    ports = link.layout[producer].ports.outputs
    return f"{producer}.{ports[output].name}" if len(ports) > 1 else producer


def _joined(per_copy: list[str]) -> str:
    return per_copy[0] if len(set(per_copy)) == 1 else " | ".join(per_copy)
