"""Turns a run's losses and counts into events as they grow."""

import time
from collections.abc import Iterable, Sequence

from linksim.simulator.common.events import Events, Labels, LossRecorded, Measured
from linksim.simulator.evaluation.points import Point

_SECONDS_BETWEEN_ROWS = 1.0  # Intervals cost more than a small batch does.


class Commentary:
    def __init__(self, events: Events, run: Labels) -> None:
        self.events, self.run = events, run
        self._losses = 0
        self._told: dict[Point, tuple[int, float]] = {}  # At how many trials, and when.

    def on_losses(self, history: Sequence[tuple[int, str, int | None, float]]) -> None:
        for record in history[self._losses :]:
            self.events.emit(LossRecorded(self.run, *record))
            self._losses += 1

    def on_points(self, points: Iterable[Point]) -> None:
        now = time.monotonic()
        for point in points:
            trials, then = self._told.get(point, (0, 0.0))
            final = point.done >= 1
            if point.trials != trials and point.between_passes and (final or now > then + _SECONDS_BETWEEN_ROWS):
                self._told[point] = point.trials, now
                for row in point.rows():
                    self.events.emit(Measured(self.run, *row, final))
