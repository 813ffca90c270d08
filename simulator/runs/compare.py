"""Overlays the results of stored runs."""

import os
from collections.abc import Sequence
from pathlib import Path

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.runs.publish import publish_comparison
from linksim.simulator.runs.results import Results, load_results
from linksim.simulator.storage.run_folder import RunFolder


def compare(folders: Sequence[str | Path], out: str | Path | None = None) -> Results:
    """The runs' results side by side, each as a case. With `out`, also its figures, tables and report."""
    paths = [Path(folder).expanduser() for folder in folders]
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < max(len(whole), 2):
        raise LinkError("compare takes two or more different folders.")
    common = os.path.commonpath([path.parent for path in whole])
    runs = {path.relative_to(common).as_posix(): load_results(given) for path, given in zip(whole, paths, strict=True)}
    _require_a_common_axis(runs)
    columns = dict.fromkeys(name for run in runs.values() for name in run.rows[0].point if name not in ("case", "seed"))
    rows = []
    for name, run in runs.items():
        for row in run.over_seeds().rows:
            case = f"{name}: {row.point['case']}" if "case" in row.point else name
            rows.append(row._replace(point={column: row.point.get(column) for column in columns} | {"case": case}))
    results = Results(rows, folder=None if out is None else Path(out).expanduser())
    if results.folder:
        if results.folder.resolve() in whole:
            raise LinkError(f"{out} is one of the runs. Write the comparison to another folder.")
        with RunFolder(results.folder, Events()) as folder:
            publish_comparison(folder, results, paths)
    return results


def _require_a_common_axis(runs: dict[str, Results]) -> None:
    """A run of one point is drawn as a level. All others need a variable in common."""
    varying = {
        name: {column for column in rows[0].point if len({str(row.point[column]) for row in rows}) > 1} - {"case"}
        for name, run in runs.items()
        for rows in [run.over_seeds().rows]
    }
    if (curves := [each for each in varying.values() if each]) and not set.intersection(*curves):
        found = "; ".join(f"{name} varies {', '.join(sorted(each))}" for name, each in varying.items() if each)
        raise LinkError(f"these runs have no axis in common: {found}.")
