"""Runs every member of a study, each in a folder of its own, and joins their results."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from linksim.simulator import formats
from linksim.simulator.checked_link import CheckedLink, build_and_check
from linksim.simulator.document import plain
from linksim.simulator.errors import LinkError
from linksim.simulator.pools import Pool
from linksim.simulator.progress import Progress
from linksim.simulator.randomness import isolated
from linksim.simulator.recipe import run_record
from linksim.simulator.results import Results
from linksim.simulator.rows import to_csv
from linksim.simulator.run_folder import RunFolder
from linksim.simulator.runner import run_link
from linksim.simulator.steps import Steps, finish, together
from linksim.simulator.study import Member, Study


def checked_members(study: Study, device: torch.device) -> Iterator[tuple[Member, CheckedLink]]:
    for member in study.members:
        yield member, _checked(study, member, member.seeds[0], device)


def _checked(study: Study, member: Member, seed: int, device: torch.device) -> CheckedLink:
    if study.single:
        return build_and_check(member.flowgraph, seed, device)
    try:
        return build_and_check(member.flowgraph, seed, device, folder_name(title(member.labels | {"seed": seed})))
    except LinkError as error:
        raise LinkError(f"{error}\nThat is in the run for {title(member.labels)}.") from error.__cause__


def run_study(study: Study, pool: Pool, out: Path | None, progress: Progress) -> Results:
    with isolated(pool.device_here):
        if study.single:
            ((_, checked),) = checked_members(study, pool.device_here)
            return finish(run_link(checked, out, pool, progress))
        # A mistake in the last case must not wait for the others.
        logarithmic = {name for _, each in checked_members(study, pool.device_here) for name in each.link.error_rates()}
        with RunFolder(out, progress) if out else nullcontext() as folder:
            results = _joined(study, pool, out, progress)
            if folder:
                _store(results, study, folder, pool, logarithmic)
    return results


def _joined(study: Study, pool: Pool, out: Path | None, progress: Progress) -> Results:
    runs = [(member, seed) for member in study.members for seed in member.seeds]

    def run(number: int, member: Member, seed: int) -> Steps[Results]:
        labels = member.labels | {"seed": seed}
        progress.note(f"Run {number} of {len(runs)}: {title(labels)}")
        checked = _checked(study, member, seed, pool.device_here)
        own = out / checked.run_name if out else None
        results = yield from run_link(checked, own, pool, progress, plots=seed == member.seeds[0], runs=len(runs))
        rows = [row._replace(point={name: (labels | row.point).get(name) for name in columns}) for row in results.rows]
        return Results(rows, chosen=[labels | record for record in results.chosen])

    columns = [*study.swept, *study.members[0].labels, "seed"]
    parts = finish(together((run(number, *each) for number, each in enumerate(runs, 1)), pool.width))
    chosen = [record for part in parts for record in part.chosen]
    return Results([row for part in parts for row in part.rows], folder=out, chosen=chosen)


def _store(results: Results, study: Study, folder: RunFolder, pool: Pool, logarithmic: set[str]) -> None:
    from linksim.simulator.curves import curve_figures

    summary, seeds = results.over_seeds(), study.members[0].seeds
    files = {formats.RESULTS: to_csv(results.records()), formats.SUMMARY: to_csv(summary.records())}
    if results.chosen:
        files[formats.CHOSEN] = to_csv(results.chosen)
    resolved = plain(study.document.data) | {"seeds": seeds, "run": run_record(seeds[0], pool.device, pool.threads)}
    try:
        files |= curve_figures(summary.rows, study.swept, logarithmic)
    finally:
        folder.save_results(files, resolved, trained=False)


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
