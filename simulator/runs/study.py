"""Runs every member of a study, each in a folder of its own, and joins their results."""

import functools
import hashlib
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Caution, Events, RunStarted
from linksim.simulator.language.study import Member, Study
from linksim.simulator.numerics.generators import isolated
from linksim.simulator.results.axes import study_axes
from linksim.simulator.results.tables import Cost
from linksim.simulator.runs.one_run import run_link
from linksim.simulator.runs.pools import Pool
from linksim.simulator.runs.preflight import CheckedLink
from linksim.simulator.runs.publish import publish_study
from linksim.simulator.runs.results import Results
from linksim.simulator.runs.steps import Steps, finish, together
from linksim.simulator.runs.stored_split import on_its_stored_split
from linksim.simulator.storage.fingerprints import run_record
from linksim.simulator.storage.held_out import with_test_data
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.storage.stored_data import tested_on
from linksim.simulator.training.trainer import training_steps
from linksim.simulator.views.drawing import as_svg

_MAX_DRAWN = 24  # Members in the study's report. Each has a report of its own too.


def checked_members(
    study: Study, device: torch.device, out: Path | None = None
) -> Iterator[tuple[Member, CheckedLink]]:
    for member in study.members:
        yield member, _checked(study, member, member.seeds[0], device, out)


def _checked(study: Study, member: Member, seed: int, device: torch.device, out: Path | None) -> CheckedLink:
    if study.single:
        return on_its_stored_split(member.flowgraph, seed, device, "", out)
    try:
        name = folder_name(title(member.labels | {"seed": seed}))
        return on_its_stored_split(member.flowgraph, seed, device, name, out)
    except LinkError as error:
        *others, last = error.mistakes
        last = last._replace(text=f"{last.text}\nThat is in the run for {title(member.labels)}.")
        raise LinkError(*others, last) from error.__cause__


def run_study(study: Study, pool: Pool, out: Path | None, events: Events) -> Results:
    with isolated(pool.device_here):
        if study.single:
            ((_, checked),) = checked_members(study, pool.device_here, out)
            labels = {"seed": checked.link.seed}
            events.emit(RunStarted(labels, 1, 1))
            _remark_on_overrides(study, _swept_and_trained(checked), events)
            return finish(run_link(checked, labels, out, pool, events), events.raise_if_cancelled)[0]
        # A mistake in the last case must not wait for the others.
        logarithmic, drawings, swept = set[str](), dict[str, tuple[str, str]](), set[tuple[str, bool]]()
        test_data = set[str]()
        for member, checked in checked_members(study, pool.device_here, out):
            events.raise_if_cancelled()
            logarithmic |= checked.link.error_rates()
            test_data |= tested_on(checked.link)
            swept |= _swept_and_trained(checked)
            if out and len(drawings) < _MAX_DRAWN:
                drawings[checked.run_name] = title(member.labels), as_svg([("", checked.link)])
        _remark_on_overrides(study, swept, events)
        with RunFolder(out, events) if out else nullcontext() as folder:
            results, costs = _joined(study, pool, out, events)
            if folder:
                record = with_test_data(run_record(study.members[0].seeds[0], pool.device, pool.threads), test_data)
                publish_study(folder, results, record, study, logarithmic, drawings, costs)
    return results


def _swept_and_trained(checked: CheckedLink) -> set[tuple[str, bool]]:
    return {(name, training_steps(checked.link) > 0) for name in checked.link.flowgraph.evaluate.sweep}


def _remark_on_overrides(study: Study, swept: set[tuple[str, bool]], events: Events) -> None:
    """`swept` holds each swept variable, with whether a link that sweeps it trains."""
    for name in study.swept:
        everywhere = all(name in member.flowgraph.evaluate.sweep for member in study.members)
        declared = f"vars.{name}" in str(study.document.place("vars", name))  # As a new variable must be, to be swept.
        if ("vars", name) in study.document.overridden and everywhere and not declared:
            if (name, True) in swept:
                events.note(f"{name} sets the value for training only. evaluate.sweep.{name} sets the points.")
            else:
                events.emit(
                    Caution(f"{name} sets no point, and nothing trains. evaluate.sweep.{name} sets the points.")
                )


def _joined(study: Study, pool: Pool, out: Path | None, events: Events) -> tuple[Results, list[Cost]]:
    runs = [(member, seed) for member in study.members for seed in member.seeds]

    def run(number: int, member: Member, seed: int) -> Steps[tuple[Results, Cost]]:
        labels = member.labels | {"seed": seed}
        events.raise_if_cancelled()
        events.emit(RunStarted(labels, number, len(runs)))
        events.note(f"Run {number} of {len(runs)}: {title(labels)}")
        checked = _checked(study, member, seed, pool.device_here, out)
        folder = out / checked.run_name if out else None
        results, cost = yield from run_link(checked, labels, folder, pool, events, seed == member.seeds[0], len(runs))
        rows = [row._replace(point={name: (labels | row.point).get(name) for name in columns}) for row in results.rows]
        return Results(rows, chosen=[labels | record for record in results.chosen]), cost._replace(run=title(labels))

    columns = [*study.swept, *study.members[0].labels, "seed"]
    steps = together((run(number, member, seed) for number, (member, seed) in enumerate(runs, 1)), pool.width)
    parts = finish(steps, events.raise_if_cancelled)
    chosen = [record for part, _ in parts for record in part.chosen]
    rows = [row for part, _ in parts for row in part.rows]
    return Results(rows, folder=out, chosen=chosen, axes=functools.partial(study_axes, study)), [
        cost for _, cost in parts
    ]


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
