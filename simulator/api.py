"""What `import linksim` offers."""

from pathlib import Path

from linksim.simulator.block import Block, Channel, Medium, Source
from linksim.simulator.checked_link import choose_device
from linksim.simulator.errors import LinkError
from linksim.simulator.link import Link
from linksim.simulator.loading import FlowgraphSource, Overrides, load_document
from linksim.simulator.pools import open_pool
from linksim.simulator.ports import LLR, Batch, Bits, Features, Gaussian, Image, Index, Label, Logits, Loss, Signal
from linksim.simulator.progress import Progress
from linksim.simulator.results import Results, load_results
from linksim.simulator.rows import Row
from linksim.simulator.study import Study
from linksim.simulator.study_runner import checked_members, run_study, title
from linksim.simulator.tables import graph_text
from linksim.simulator.tallies import Histogram, Mean, Rate

__all__ = [
    "LLR",
    "Batch",
    "Bits",
    "Block",
    "Channel",
    "Features",
    "Gaussian",
    "Histogram",
    "Image",
    "Index",
    "Label",
    "Link",
    "LinkError",
    "Logits",
    "Loss",
    "Mean",
    "Medium",
    "Rate",
    "Results",
    "Row",
    "Signal",
    "Source",
    "check",
    "load_results",
    "run",
    "show",
]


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
        return run_study(study, pool, folder, Progress(progress))


def check(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> None:
    """Raise a LinkError with the mistakes that can be found without running."""
    for _ in checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu")):
        pass


def show(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> str:
    """The expanded graph as text: ports, shapes, parameters and channel uses."""
    members = checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu"))
    return "\n\n".join(f"{title(member.labels)}\n{graph_text(each.link)}".lstrip() for member, each in members)
