"""The work of a run, in slices. Each takes what was done and returns more, so any process can do the next one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.evaluation.points import Counts, Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.protocol.abilities import Prepares
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.runs.preflight import CheckedLink
from linksim.simulator.storage.read_files import Digests, files_read
from linksim.simulator.training.trainer import Checkpoint, Trainer

Outcome = TypeVar("Outcome")


def slice_seconds() -> float:
    """How much work a kill may cost."""
    try:
        return float(text := os.environ.get("LINKSIM_CHECKPOINT_SECONDS", "20"))
    except ValueError:
        raise LinkError(f"$LINKSIM_CHECKPOINT_SECONDS should be a number, not {text!r}.") from None


class Workbench:
    def __init__(self, checked: CheckedLink, events: Events) -> None:
        self.checked, self.link = checked, checked.link
        self.sweep = Sweep(self.link, checked.variants)
        self.report: Callable[[float, str], None] = lambda done, status: None
        self.stop = events.cancelled
        self._trainer: Trainer | None = None
        self._has_weights = False
        self._points: dict[tuple[int, bool], Point] = {}
        links = [self.link, *(variant.link for variant in checked.variants)]
        for block in dict.fromkeys(node.block for link in links for node in link.nodes):
            if isinstance(block, Prepares):
                block.prepare(events)

    def trainer(self, checkpoint: Checkpoint | None) -> Trainer:
        if self._trainer is None or self._trainer.step != (checkpoint.step if checkpoint else 0):
            self._trainer = Trainer(self.link, checkpoint)
        return self._trainer

    def load(self, weights: Mapping[str, Tensor]) -> None:
        if weights and not self._has_weights:
            self.link.load_state(weights)
            self._has_weights, self._trainer = True, None

    def losses(self) -> Sequence[LossRecord]:
        """Those that this process's trainer has recorded."""
        return self._trainer.log.records if self._trainer else []

    def point(self, place: int, choosing: bool, batch: int) -> Point:
        if (place, choosing) not in self._points:
            self._points[place, choosing] = Point(self.checked.variants[place], choosing, batch)
        return self._points[place, choosing]


@dataclass
class Done(Generic[Outcome]):
    outcome: Outcome
    files: Digests  # What the user's blocks read, in the process that did the work.


class Task(ABC, Generic[Outcome]):
    """One slice of work."""

    @abstractmethod
    def do(self, bench: Workbench, seconds: float) -> Done[Outcome]: ...

    def needs_a_new_link(self) -> bool:
        return False


@dataclass
class TrainingTask(Task[Checkpoint]):
    checkpoint: Checkpoint | None

    def do(self, bench: Workbench, seconds: float) -> Done[Checkpoint]:
        reached = bench.trainer(self.checkpoint).advance(seconds, bench.report, bench.stop)
        return Done(reached, files_read(bench.link.trained))

    def needs_a_new_link(self) -> bool:
        # A first slice that is asked for again, after a lost reply, must not find a link that has trained since.
        return self.checkpoint is None


@dataclass
class SweepTask(Task[dict[int, Counts]]):
    weights: Mapping[str, Tensor]
    choosing: bool
    counts: dict[int, Counts]  # By the place of each point's variant.
    batches: dict[int, int]  # Counts hold for one batch size, so a worker must not choose its own.

    def do(self, bench: Workbench, seconds: float) -> Done[dict[int, Counts]]:
        bench.load(self.weights)
        points = [bench.point(place, self.choosing, self.batches[place]) for place in self.counts]
        for point, counts in zip(points, self.counts.values(), strict=True):
            point.catch_up(counts)
        bench.sweep.advance(points, seconds, lambda: bench.report(sum(point.done for point in points), ""), bench.stop)
        reached = {place: point.counts() for place, point in zip(self.counts, points, strict=True)}
        return Done(reached, files_read(node for point in points for node in point.link.evaluated))
