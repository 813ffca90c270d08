"""What `import linksim` offers."""

from pathlib import Path

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.user_files import user_path
from linksim.simulator.graph.link import Link
from linksim.simulator.language.loading import FlowgraphSource, Overrides, load_document
from linksim.simulator.language.study import Study
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.protocol.block import Block, Channel, Medium, Source
from linksim.simulator.protocol.module_blocks import module_block
from linksim.simulator.protocol.ports import (
    LLR,
    Batch,
    Bits,
    Features,
    Gaussian,
    Image,
    Index,
    Label,
    Logits,
    Loss,
    Signal,
)
from linksim.simulator.protocol.tallies import Histogram, Mean, Rate
from linksim.simulator.protocol.tensorflow_blocks import tensorflow_block
from linksim.simulator.results.rows import Row
from linksim.simulator.runs.compare import compare
from linksim.simulator.runs.pools import open_pool
from linksim.simulator.runs.results import Results, load_results
from linksim.simulator.runs.study import checked_members, run_study, title
from linksim.simulator.views.progress_bars import ProgressBars
from linksim.simulator.views.showing import Shown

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
    "compare",
    "load_results",
    "module_block",
    "run",
    "show",
    "tensorflow_block",
    "user_path",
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
        return run_study(study, pool, folder, Events([ProgressBars()] if progress else []))


def check(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> None:
    """Raise a LinkError with the mistakes that can be found without running."""
    for _ in checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu")):
        pass


def show(flowgraph: FlowgraphSource, overrides: Overrides = ()) -> Shown:
    """The expanded graph as text: a drawing, ports, shapes, parameters and channel uses. Its `svg` is a picture."""
    members = checked_members(Study(load_document(flowgraph, overrides)), choose_device("cpu"))
    return Shown.of([(title(member.labels), each.link) for member, each in members])
