"""Results for readers: a page that needs no other file, and what a notebook shows."""

import base64
import functools
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from linksim.simulator.common import formats
from linksim.simulator.language import strict_yaml
from linksim.simulator.protocol import registry
from linksim.simulator.results.rows import Row
from linksim.simulator.results.tables import Cost, Table, as_latex, chosen_table, cost_table, results_table


class Part(NamedTuple):
    """One link of a report."""

    title: str
    svg: str
    figures: dict[str, bytes]


@dataclass
class _Report:
    title: str
    command: str
    results: Table
    figures: dict[str, bytes]
    chosen: Table | None = None
    cost: Table | None = None
    parts: list[Part] = field(default_factory=list)
    flowgraph: str = ""


@functools.cache
def _template() -> Any:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("report.html.jinja").module


def pictures(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name.removesuffix(".png"): content for name, content in files.items() if name.endswith(".png")}


def run_report(
    name: str,
    folder: Path,
    rows: list[Row],
    chosen: list[dict[str, Any]],
    files: Mapping[str, bytes],
    resolved: dict[str, Any],
    parts: Iterable[Part],
    costs: list[Cost],
) -> dict[str, bytes]:
    command = ["linksim", "run", str(folder / formats.RESOLVED), "--threads", str(resolved["run"]["threads"])]
    command += [word for path in registry.plugin_files.values() for word in ("--plugin", str(path))]
    report = _Report(name, shlex.join(command), results_table(rows), pictures(files), parts=list(parts))
    report.chosen, report.cost, report.flowgraph = chosen_table(chosen), cost_table(costs), strict_yaml.dump(resolved)
    return _files(report)


def comparison_report(rows: list[Row], files: Mapping[str, bytes], folders: Iterable[Path]) -> dict[str, bytes]:
    command = shlex.join(["linksim", "compare", *map(str, folders)])
    return _files(_Report("Comparison", command, results_table(rows), pictures(files)))


def _files(report: _Report) -> dict[str, bytes]:
    page = str(_template().page(report)).lstrip()
    return {formats.REPORT: page.encode(errors="replace"), formats.LATEX: as_latex(report.results).encode()}


def notebook_view(rows: list[Row], figures: Mapping[str, bytes]) -> str:
    return str(_template().grid(results_table(rows)) + _template().gallery(pictures(figures)))
