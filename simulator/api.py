"""Run, check and show a flowgraph."""

import threading
from pathlib import Path

from linksim.simulator.common.events import Events, Observer, warn_of_cautions
from linksim.simulator.language.loading import FlowgraphSource, Overrides, load_document
from linksim.simulator.language.study import Study
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.numerics.memory import explaining_lack_of_memory
from linksim.simulator.runs.pools import open_pool
from linksim.simulator.runs.results import Results
from linksim.simulator.runs.study import checked_members, run_study, title
from linksim.simulator.views.progress_bars import ProgressBars
from linksim.simulator.views.showing import Shown


@explaining_lack_of_memory()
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
    on_event: Observer | None = None,
    cancel: threading.Event | None = None,
) -> Results:
    """Train what there is to learn, sweep, and return the results. Files are written only if `out` is given.

    `flowgraph` is a path, the name of a shipped flowgraph, or a mapping. `overrides` is a mapping, or a list
    of `KEY=VALUE` texts. `jobs` local processes, or the workers of a Dask `scheduler`, share the work, each on
    `threads` threads. `on_event` is called with each of `linksim.events`. Setting `cancel` ends the run with
    `Cancelled`, and the same call then goes on from what `out` holds.
    """
    study = Study(load_document(flowgraph, overrides), seed)
    folder = None if out is None else Path(out).expanduser()
    display: Observer = ProgressBars() if progress else warn_of_cautions
    events = Events([display] if on_event is None else [display, on_event], cancel)
    with open_pool(device, jobs, scheduler, threads, watched=on_event is not None or cancel is not None) as pool:
        return run_study(study, pool, folder, events)


@explaining_lack_of_memory()
def check(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> None:
    """Raise a LinkError with the mistakes that can be found without running."""
    for _ in checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu")):
        pass


@explaining_lack_of_memory()
def show(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> Shown:
    """The expanded graph as text: a drawing, ports, shapes, parameters and channel uses. Its `svg` is a picture."""
    members = checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu"))
    return Shown.of([(title(member.labels), each.link) for member, each in members])
