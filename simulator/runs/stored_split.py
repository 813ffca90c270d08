"""A training that 0.2.0 stored keeps the split on which it trained, as long as its files are unchanged."""

from contextlib import suppress
from pathlib import Path

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.link import Link
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.runs.preflight import CheckedLink, build_and_check
from linksim.simulator.storage.stored_data import split_as_earlier
from linksim.simulator.storage.training_store import holds_any_training, holds_training
from linksim.simulator.storage.warm_start import has_the_trainings_data
from linksim.simulator.training.trainer import training_steps


def on_its_stored_split(
    flowgraph: Flowgraph, seed: int, device: torch.device, run_name: str, out: Path | None
) -> CheckedLink:
    """The link as written, unless only the earlier split fits the training that it would take up."""
    folder = out / run_name if out else None
    has_work = folder is not None and holds_any_training(folder)

    def finds_its_training(link: Link) -> bool:
        if flowgraph.trained_in:
            return has_the_trainings_data(link, run_name)
        return folder is not None and has_work and training_steps(link) > 0 and holds_training(folder, link)

    def as_earlier() -> CheckedLink | None:
        if flowgraph.trained_in or has_work:
            with suppress(LinkError):  # The flowgraph as written says what is wrong.
                if earlier := split_as_earlier(flowgraph):
                    checked = build_and_check(earlier, seed, device, run_name)
                    return checked if finds_its_training(checked.link) else None
        return None

    try:
        written = build_and_check(flowgraph, seed, device, run_name)
    except LinkError:
        if found := as_earlier():
            return found
        raise
    with suppress(LinkError):  # A damaged file is reported when it is needed.
        if finds_its_training(written.link):
            return written
    return as_earlier() or written
