"""Run, check and show a flowgraph."""

from pathlib import Path

from linksim.simulator.common.events import Events
from linksim.simulator.language.loading import FlowgraphSource, Overrides, load_document
from linksim.simulator.language.study import Study
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.runs.pools import open_pool
from linksim.simulator.runs.results import Results
from linksim.simulator.runs.study import checked_members, run_study, title
from linksim.simulator.views.progress_bars import ProgressBars
from linksim.simulator.views.showing import Shown


def run(
    flowgraph: FlowgraphSource,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    device: str = "auto",
    progress: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Results:
    """Train what there is to learn, sweep, and return the results. Files are written only if `out` is given.

    `flowgraph` is a path, the name of a shipped flowgraph, or a mapping. `overrides` is a mapping, or a list
    of `KEY=VALUE` texts. `jobs` local processes, or the workers of a Dask `scheduler`, share the work, each on
    `threads` threads.
    """
    study = Study(load_document(flowgraph, overrides), seed)
    folder = None if out is None else Path(out).expanduser()
    with open_pool(device, jobs, scheduler, threads) as pool:
        return run_study(study, pool, folder, Events([ProgressBars()] if progress else []))


def check(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> None:
    """Raise a LinkError with the mistakes that can be found without running."""
    for _ in checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu")):
        pass


def show(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> Shown:
    """The expanded graph as text: a drawing, ports, shapes, parameters and channel uses. Its `svg` is a picture."""
    members = checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu"))
    return Shown.of([(title(member.labels), each.link) for member, each in members])
