"""Runs every member of a study, each in a folder of its own, and joins their results."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from linksim.simulator import formats
from linksim.simulator.checked_link import CheckedLink, build_and_check
from linksim.simulator.document import plain
from linksim.simulator.errors import LinkError
from linksim.simulator.progress import Progress
from linksim.simulator.recipe import run_record
from linksim.simulator.results import Results
from linksim.simulator.rows import Row, to_csv
from linksim.simulator.run_folder import RunFolder
from linksim.simulator.runner import run_link
from linksim.simulator.study import Member, Study


def checked_members(study: Study, device: torch.device) -> Iterator[tuple[Member, CheckedLink]]:
    for member in study.members:
        try:
            yield member, build_and_check(member.flowgraph, member.seeds[0], device)
        except LinkError as error:
            if study.single:
                raise
            raise LinkError(f"{error}\nThat is in the run for {title(member.labels)}.") from error.__cause__


def run_study(study: Study, device: torch.device, out: Path | None, progress: Progress) -> Results:
    if study.single:
        ((_, checked),) = checked_members(study, device)
        return run_link(checked, out, progress)
    for _ in checked_members(study, device):  # A mistake in the last case must not wait for the others.
        pass
    folder = RunFolder(out, progress) if out else None
    runs = [(member, seed) for member in study.members for seed in member.seeds]
    rows: list[Row] = []
    logarithmic: set[str] = set()
    for number, (member, seed) in enumerate(runs, 1):
        labels = member.labels | {"seed": seed}
        progress.note(f"Run {number} of {len(runs)}: {title(labels)}")
        checked = build_and_check(member.flowgraph, seed, device)
        own = out / folder_name(title(labels)) if out else None
        results = run_link(checked, own, progress, plots=seed == member.seeds[0])
        rows += [row._replace(point=row.point | labels) for row in results.rows]
        logarithmic |= checked.error_rates()
    swept = dict.fromkeys(name for member in study.members for name in member.flowgraph.evaluate.sweep)
    columns = [*swept, *study.members[0].labels, "seed"]
    results = Results([row._replace(point={name: row.point.get(name) for name in columns}) for row in rows], folder=out)
    if folder:
        from linksim.simulator.curves import curve_figures

        summary = results.over_seeds()
        files = {
            formats.RESULTS: to_csv(results.records()).encode(),
            formats.SUMMARY: to_csv(summary.records()).encode(),
        }
        resolved = plain(study.document.data) | {"seeds": runs[0][0].seeds, "run": run_record(runs[0][1], device)}
        try:
            files |= curve_figures(summary.rows, list(swept), logarithmic)
        finally:
            folder.save_results(files, resolved, trained=False)
    return results


def title(labels: dict[str, Any]) -> str:
    return ", ".join(
        value if name == "case" else f"{name}={value}" for name, value in labels.items() if value is not None
    )


def folder_name(text: str) -> str:
    """A safe name that shows the text. A digest keeps apart texts that would look alike."""
    name = re.sub(r"[^\w.=+-]+", "_", text).strip("._")
    if name == text.replace(", ", "_") and len(name) <= 80:
        return name
    return f"{name[:72]}_{hashlib.sha256(text.encode()).hexdigest()[:6]}"
