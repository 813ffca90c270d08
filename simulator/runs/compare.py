"""Overlays the results of stored runs."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.results.axes import Quantities, either
from linksim.simulator.runs.publish import publish_comparison
from linksim.simulator.runs.results import Results, load_results
from linksim.simulator.storage.held_out import stored_held_out
from linksim.simulator.storage.run_folder import RunFolder


def compare(folders: Sequence[str | Path], out: str | Path | None = None) -> Results:
    """The runs' results side by side, each as a case. With `out`, also its figures, tables and report."""
    paths = [Path(folder).expanduser() for folder in folders]
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < max(len(whole), 2):
        raise LinkError("compare takes two or more different folders.")
    common = os.path.commonpath([path.parent for path in whole])
    loaded = [load_results(path) for path in paths]
    names = [
        path.relative_to(common).as_posix() + remark for path, remark in zip(whole, _test_sets(paths), strict=True)
    ]
    runs = dict(zip(names, loaded, strict=True))
    _require_a_common_axis(runs)
    columns = dict.fromkeys(name for run in runs.values() for name in run.rows[0].point if name not in ("case", "seed"))
    rows = []
    for name, run in runs.items():
        for row in run.over_seeds().rows:
            case = _case(name, row.point.get("case"))
            rows.append(row._replace(point={column: row.point.get(column) for column in columns} | {"case": case}))
    results = Results(rows, folder=None if out is None else Path(out).expanduser(), axes=_joined_axes(runs).copy)
    if results.folder:
        if results.folder.resolve() in whole:
            raise LinkError(f"{out} is one of the runs. Write the comparison to another folder.")
        with RunFolder(results.folder, Events()) as folder:
            publish_comparison(folder, results, paths)
    return results


def _test_sets(paths: list[Path]) -> list[str]:
    """What each run's name needs, so that no table or legend hides that they were tested on different examples."""
    found = [stored_held_out(path) for path in paths]
    if not any(first.differs_from(second) for first, second in itertools.combinations(filter(None, found), 2)):
        return [""] * len(paths)
    return [f" (tested on {', '.join(filter(None, held_out))})" if held_out else "" for held_out in found]


def _case(run: str, inner: str | None) -> str:
    return f"{run}: {inner}" if inner else run


def _joined_axes(runs: dict[str, Results]) -> Quantities:
    by_run = {name: run.axes() for name, run in runs.items()}
    joined: Quantities = {}
    for column in dict.fromkeys(column for axes in by_run.values() for column in axes):
        cases = {name: axes[column] for name, axes in by_run.items() if column in axes}
        meanings = {name: either(by_case.values()) for name, by_case in cases.items()}
        if len(set(meanings.values())) > 1:
            found = "; ".join(f"{quantity} in {name}" for name, quantity in meanings.items())
            raise LinkError(
                f"these runs cannot share an axis, since {column} is {found}. SNR is Es/N0. "
                "Give the channels snr_db in all runs, or ebno_db in all."
            )
        joined[column] = {_case(name, case): cases[name][case] for name in cases for case in cases[name]}
    return joined


def _require_a_common_axis(runs: dict[str, Results]) -> None:
    """A run of one point is drawn as a level. All others need a variable in common."""
    varying = {
        name: {column for column in rows[0].point if len({str(row.point[column]) for row in rows}) > 1} - {"case"}
        for name, run in runs.items()
        for rows in [run.over_seeds().rows]
    }
    if (curves := list(filter(None, varying.values()))) and not set.intersection(*curves):
        found = "; ".join(f"{name} varies {', '.join(sorted(columns))}" for name, columns in varying.items() if columns)
        raise LinkError(f"these runs have no axis in common: {found}.")
