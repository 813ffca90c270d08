"""The work of a run, in slices. Each takes what was done and returns more, so any process can do the next one."""

import os
from collections.abc import Callable, Mapping

from torch import Tensor

from linksim.simulator.runs.preflight import CheckedLink
from linksim.simulator.common.errors import LinkError
from linksim.simulator.evaluation.points import Counts, Point
from linksim.simulator.common.events import Events
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.training.trainer import Checkpoint, Trainer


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
        self._trainer: Trainer | None = None
        self._has_weights = False
        for link in (self.link, *(each.link for each in checked.variants)):
            for node in link.nodes:
                node.block.prepare(events)

    def train(self, seconds: float, checkpoint: Checkpoint | None) -> Checkpoint:
        if self._trainer is None or self._trainer.step != (checkpoint.step if checkpoint else 0):
            self._trainer = Trainer(self.link, checkpoint)
        return self._trainer.advance(seconds, self.report)

    def load(self, weights: Mapping[str, Tensor]) -> None:
        if weights and not self._has_weights:
            self.link.load_state(weights)
            self._has_weights, self._trainer = True, None

    def point(self, place: int, choosing: bool, counts: Counts) -> Point:
        point = Point(self.checked.variants[place], choosing)
        point.resume(counts)
        return point

    def simulate(
        self, seconds: float, weights: Mapping[str, Tensor], choosing: bool, counts: dict[int, Counts]
    ) -> dict[int, Counts]:
        """`counts` are by the place of each point's variant."""
        self.load(weights)
        points = [self.point(place, choosing, each) for place, each in counts.items()]
        self.sweep.advance(points, seconds, lambda: self.report(sum(point.done for point in points), ""))
        return {place: point.counts() for place, point in zip(counts, points, strict=True)}
