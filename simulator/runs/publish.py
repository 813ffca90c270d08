"""Writes the tables, figures and report of a run, a study or a comparison.

The views are imported late, since matplotlib is slow to load and a run without a folder draws nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from linksim.simulator.common import formats
from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.language.document import plain
from linksim.simulator.language.study import Study
from linksim.simulator.results.rows import to_csv
from linksim.simulator.results.tables import Cost
from linksim.simulator.runs.results import Results
from linksim.simulator.storage.fingerprints import resolved_flowgraph
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.views.drawing import as_svg


def publish_run(
    folder: RunFolder, results: Results, record: dict[str, Any], sweep: Sweep, points: list[Point], cost: Cost | None
) -> None:
    """`record` is the `run` section. Without a cost there are no figures and no report."""
    link = sweep.link
    resolved = resolved_flowgraph(link) | {"run": record}
    with _saving(folder, results, resolved) as files:
        from linksim.simulator.views import report, run_figures

        files |= run_figures.block_files(sweep, points, figures=cost is not None)
        if cost:
            shown = run_figures.run_figures(results.rows, results.history, sweep, points) | files
            files |= shown
            name, parts = link.flowgraph.name, [report.Part("", as_svg([("", link)]), {})]
            files |= report.run_report(name, folder.path, results.rows, results.chosen, shown, resolved, parts, [cost])


def publish_study(
    folder: RunFolder,
    results: Results,
    record: dict[str, Any],
    study: Study,
    logarithmic: set[str],
    drawings: dict[str, tuple[str, str]],
    costs: list[Cost],
) -> None:
    """`drawings` are the title and SVG of some members, by the name of each one's folder."""
    summary = results.over_seeds()
    resolved = plain(study.document.data) | {"seeds": study.members[0].seeds, "run": record}
    with _saving(folder, results, resolved) as files:
        from linksim.simulator.views import curves, report

        files[formats.SUMMARY] = to_csv(summary.records())
        files |= curves.curve_figures(summary.rows, study.swept, logarithmic, results.axes())
        parts = []
        for member, (heading, svg) in drawings.items():
            paths = [path for path in sorted((folder.path / member).glob("*.png")) if path.name not in files]
            parts.append(report.Part(heading, svg, {path.stem: path.read_bytes() for path in paths}))
        name = study.document.name
        files |= report.run_report(name, folder.path, results.rows, results.chosen, files, resolved, parts, costs)


def publish_comparison(folder: RunFolder, results: Results, compared: list[Path]) -> None:
    with _saving(folder, results, {"run": {"format": formats.VERSION, "axes": results.axes()}}) as files:
        from linksim.simulator.views.report import comparison_report

        files |= results.figures()
        files |= comparison_report(results.rows, files, compared)


@contextmanager
def _saving(folder: RunFolder, results: Results, resolved: dict[str, Any]) -> Iterator[dict[str, bytes]]:
    """Yields the CSV files, to add to. A figure that fails must not cost the numbers."""
    history = [record._asdict() for record in results.history]
    tables = {formats.RESULTS: results.records(), formats.TRAINING: history, formats.CHOSEN: results.chosen}
    files = {name: to_csv(records) for name, records in tables.items() if records}
    try:
        yield files
    finally:
        folder.save_results(files, resolved, trained=bool(history))
