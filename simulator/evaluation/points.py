"""One point of a sweep: its counts so far, its stop rule, and its rows."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.evaluation.counters import counter_for
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.probe import default_batch
from linksim.simulator.graph.variants import Variant
from linksim.simulator.protocol.ports import Batch, Split
from linksim.simulator.protocol.site import Values
from linksim.simulator.protocol.tallies import Rate
from linksim.simulator.results.rows import Row

DEFAULT_FRAMES = 10_000
MOST_FRAMES, MOST_PASSES = 10**6, 100  # Where a rule of errors alone gives up.

Counts = dict[str, Tensor]  # All that a point needs to go on.

_WHOLE = "whole/"


def check_stop_rule(link: Link) -> None:
    stop = link.flowgraph.evaluate.stop
    rates = list(dict.fromkeys(name for (name, _), tally in link.tallies(link.sample) if isinstance(tally, Rate)))
    if stop.metric is not None and stop.metric not in rates:
        where = link.flowgraph.describe("evaluate", "stop", "metric")
        raise LinkError(where.cause(f"{stop.metric} is not a metric that counts errors. {suggest(stop.metric, rates)}"))
    if stop.errors and not rates:
        where = link.flowgraph.describe("evaluate", "stop", "errors")
        raise LinkError(where.cause("no metric counts errors. Stop by trials alone."))
    link.examples(link.flowgraph.evaluate.split)


def shortfall(points: list["Point"]) -> str | None:
    """Words for the points that gave up."""
    if not (short := [point for point in points if point.gave_up]):
        return None
    names = "; ".join(", ".join(f"{name} = {value}" for name, value in point.variant.point.items()) for point in short)
    cap = f"{MOST_PASSES} passes over the data set" if short[0].examples else f"{MOST_FRAMES:,} frames"
    return (
        f"{names or 'The run'} ended at the cap of {cap}, with fewer than {short[0].stop.errors:,} errors. "
        "Set evaluate.stop.trials to go further."
    )


class Point:
    def __init__(self, variant: Variant, choosing: bool = False, batch: int | None = None) -> None:
        """`choosing` makes it a candidate's trial on the validation split. `batch` replaces this device's default."""
        self.variant, self.link = variant, variant.link
        settings = self.link.flowgraph.evaluate
        self.stop = settings.stop
        self.split: Split = "validation" if choosing else settings.split
        self.examples = self.link.examples(self.split)
        self.batch_size = settings.batch or batch or default_batch(self.link), self.examples
        self.limit = self.stop.trials or self.examples or DEFAULT_FRAMES
        if self.stop.errors and not self.stop.trials:
            self.limit = self.examples * MOST_PASSES if self.examples else MOST_FRAMES
        if self.examples:
            self.limit = self.examples * (1 if choosing else math.ceil(self.limit / self.examples))
        tallies = self.link.tallies(self.link.sample)
        self.counters = {key: counter_for(tally, self.examples) for key, tally in tallies}
        self._by_user = {key for key, tally in tallies if tally.values[0].numel() > 1}
        self._rates = [(name, counter) for (name, _), counter in self.counters.items() if counter.counts_errors]
        self.trials, self.done = 0, 0.0
        # The errors when the stop rule was last asked and said no. Another rule can tell from them if it agrees.
        self._errors = self._errors_before = self._errors_now()
        self._whole: Counts = {}

    @property
    def between_passes(self) -> bool:
        """Whether all examples have counted equally often, as rows and the stop rule need."""
        return not (self.examples and self.trials % self.examples)

    @property
    def gave_up(self) -> bool:
        """Whether it ended short of its errors, at a limit that the user did not set."""
        by_errors_alone = bool(self.stop.errors) and not self.stop.trials
        return by_errors_alone and self.trials >= self.limit and self._share_of_errors(self._errors) < 1

    def batch_at(self, trials: int) -> tuple[Batch, tuple[object, ...]]:
        """The batch that follows so many trials, and the key of its random numbers."""
        span = self.examples or self.limit
        sweep_pass, start = divmod(trials, span)
        batch = Batch(min(self.batch_size[0], span - start), self.split, start, trial=trials)
        return batch, (self.split, sweep_pass, start)

    def count(self, batch: Batch, values: Values) -> None:
        if not self.examples and batch.size < self.batch_size[0]:  # A longer run would draw this batch in full.
            self._whole = {_WHOLE + name: each for name, each in self.counts().items()}
        self._errors_before = self._errors
        for key, tally in self.link.tallies(values):
            self.counters[key].add(tally, batch.start)
        self._reach(self.trials + batch.size)

    def _reach(self, trials: int) -> None:
        self.trials = trials
        if self.between_passes:
            self._errors = self._errors_now()
        self.done = max(trials / self.limit, self._share_of_errors(self._errors))

    def _errors_now(self) -> Tensor:
        errors = [each.errors() for _, each in self._rates]
        return torch.stack(errors) if errors else torch.zeros(0, device="cpu")

    def _share_of_errors(self, errors: Tensor) -> float:
        if not self.stop.errors:
            return 0.0
        pairs = zip(self._rates, errors.tolist(), strict=True)
        return float(
            min(1, min(count for (name, _), count in pairs if self.stop.metric in (None, name)) / self.stop.errors)
        )

    def counts(self) -> Counts:
        sums = {f"{name} {user}": each.sums for (name, user), each in self.counters.items()}
        own = sums | {"trials": torch.tensor(self.trials, device="cpu"), "errors": self._errors_before}
        return {name: each.to("cpu", copy=True) for name, each in own.items()} | self._whole

    def resume(self, counts: Counts) -> None:
        """Go on from earlier counts, if a run from the start with this stop rule would come to them too."""
        whole = {name.removeprefix(_WHOLE): each for name, each in counts.items() if name.startswith(_WHOLE)}
        for earlier in filter(None, (counts, whole)):
            trials = int(earlier["trials"])
            on_the_way = trials < self.limit and (self.examples or not trials % self.batch_size[0])
            if (on_the_way or trials == self.limit) and self._share_of_errors(earlier["errors"]) < 1:
                for (name, user), counter in self.counters.items():
                    counter.restore(earlier[f"{name} {user}"], trials)
                self._errors = self._errors_before = earlier["errors"]
                self._whole = {_WHOLE + name: each for name, each in whole.items() if earlier is counts}
                self._reach(trials)
                return

    def catch_up(self, counts: Counts) -> None:
        """Come to where this very point stands in another process."""
        if self.trials != int(counts["trials"]):
            self.resume(counts)

    def rows(self) -> Iterator[Row]:
        order = {name: index for index, name in enumerate(self.link.flowgraph.blocks)}
        for name, user in sorted(self.counters, key=lambda key: order.get(key[0].split(".")[0], len(order))):
            for cell, estimate in self.counters[name, user].estimates().items():
                users = [index + 1 for index in cell] if (name, user) in self._by_user else []
                first, target, *_ = [*([user] if user else []), *users, None, None]
                yield Row(self.variant.point, name, first, target, *estimate, self.trials)
