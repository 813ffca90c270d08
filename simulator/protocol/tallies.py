"""What metrics give for a batch, and the counters that add batches up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from linksim.simulator.numerics import intervals
from linksim.simulator.numerics.intervals import Estimate, Moments
from linksim.simulator.protocol.ports import Value

Cell = tuple[int, ...]  # (), (user,) or (user, target user), from 0


@dataclass(frozen=True)
class Tally(Value):
    """One entry per example: of shape [batch], [batch, users] or [batch, users, target users]."""

    values: Tensor

    @property
    def better(self) -> Literal["highest", "lowest"] | None:
        """Which end is the good one, if the metric says."""
        return None

    def counter(self, examples: int | None) -> "Counter":
        """`examples` is the size of the data set, whose examples come again in each pass."""
        raise NotImplementedError

    def describe(self) -> str:
        return ""

    def flaw(self) -> str | None:
        if type(self) is Tally or self.values.dim() > 3:
            return "a Tally that is not a Rate or a Mean with one value for each example"
        return None


@dataclass(frozen=True)
class Mean(Tally):
    """A real number per example, to be averaged."""

    best: Literal["highest", "lowest"] | None = None  # Which end `evaluate.choose` takes.

    @property
    def better(self) -> Literal["highest", "lowest"] | None:
        return self.best

    def counter(self, examples: int | None) -> "Counter":
        return _MeanCounter(self, examples)


@dataclass(frozen=True)
class Rate(Tally):
    """A count of events per example, out of `chances`. They are errors, unless `successes` is set."""

    chances: int = 1
    successes: bool = False

    @property
    def better(self) -> Literal["highest", "lowest"]:
        return "highest" if self.successes else "lowest"

    def counter(self, examples: int | None) -> "Counter":
        return _RateCounter(self, examples)

    def flaw(self) -> str | None:
        if not 0 <= self.values.min() <= self.values.max() <= self.chances:
            return f"a Rate with counts outside 0 to its chances, {self.chances}"
        return super().flaw()


@dataclass(frozen=True)
class Histogram(Tally):
    """Bin numbers of shape [batch, items], whose pooled counts give a statistic between two bounds."""

    bins: int
    statistic: Callable[[Tensor], float]
    bounds: tuple[float, float]

    def counter(self, examples: int | None) -> "Counter":
        return _HistogramCounter(self)


class Counter:
    sums: Tensor  # All that it has counted.
    trials = 0
    counts_errors = False

    def restore(self, sums: Tensor, trials: int) -> None:
        self.sums.copy_(sums)
        self.trials = trials

    def add(self, tally: Tally, start: int) -> None:
        """`start` is the position of the batch's first example."""
        raise NotImplementedError

    def estimates(self) -> dict[Cell, Estimate]:
        raise NotImplementedError

    def errors(self) -> Tensor:
        """The errors so far, for the user with the fewest, if this metric counts errors at all."""
        raise NotImplementedError


class _MeanCounter(Counter):
    def __init__(self, tally: Tally, examples: int | None) -> None:
        self.examples, self.trials = examples, 0
        shape = tally.values.shape[1:]
        # Repeated draws of one example are not independent, so they are summed into one unit.
        # Frames never repeat, and running sums do: of values, of squares, and the peak.
        self.sums = tally.values.new_zeros((examples or 3, *shape), dtype=torch.float64)

    def add(self, tally: Tally, start: int) -> None:
        values = tally.values.double()
        self.trials += len(values)
        if self.examples:
            self.sums[start : start + len(values)] += values
        else:
            total, squares, peak = self.sums
            total += values.sum(0)
            squares += values.square().sum(0)
            peak.clamp_min_(values.amax(0))

    @property
    def passes(self) -> int:
        return self.trials // self.examples if self.examples else 1

    def moments(self, sums: Tensor) -> dict[Cell, Moments]:
        if self.examples:
            sums = torch.stack([sums.sum(0), sums.square().sum(0), sums.amax(0)])
        cells = [tuple(cell) for cell in torch.ones_like(sums[0]).nonzero().tolist()]
        return {cell: Moments(self.examples or self.trials, *sums[:, *cell].tolist()) for cell in cells}

    def estimates(self) -> dict[Cell, Estimate]:
        return {cell: intervals.mean_interval(each) for cell, each in self.moments(self.sums / self.passes).items()}


class _RateCounter(_MeanCounter):
    """Counts failures even for a rate of successes, since the rare, heavy units are the failures."""

    counts_errors = True

    def __init__(self, tally: Rate, examples: int | None) -> None:
        super().__init__(tally, examples)
        self.chances, self.successes = tally.chances, tally.successes

    def add(self, tally: Tally, start: int) -> None:
        super().add(Tally(self.chances - tally.values.double()) if self.successes else tally, start)

    def errors(self) -> Tensor:
        return (self.sums.sum(0) if self.examples else self.sums[0]).min()

    def estimates(self) -> dict[Cell, Estimate]:
        chances = self.chances * self.passes
        moments = self.moments(self.sums)
        if self.chances == 1:  # An example that fails in every pass is always to be expected, even if none was seen.
            moments = {cell: each._replace(peak=chances) for cell, each in moments.items()}
        found = {cell: intervals.rate_interval(each, chances) for cell, each in moments.items()}
        if self.successes:
            return {cell: Estimate(1 - each.value, 1 - each.high, 1 - each.low) for cell, each in found.items()}
        return found


class _HistogramCounter(Counter):
    GROUPS = 32  # Of whole examples, for the jackknife.

    def __init__(self, tally: Histogram) -> None:
        self.bins, self.statistic, self.bounds = tally.bins, tally.statistic, tally.bounds
        self.sums = tally.values.new_zeros(self.GROUPS * tally.bins, dtype=torch.int64)

    def add(self, tally: Tally, start: int) -> None:
        groups = torch.arange(start, start + len(tally.values), device=tally.values.device) % self.GROUPS
        cells = tally.values + groups[:, None] * self.bins
        self.sums += cells.flatten().bincount(minlength=len(self.sums))

    def estimates(self) -> dict[Cell, Estimate]:
        groups = [group for group in self.sums.view(self.GROUPS, -1).double().cpu() if group.any()]
        pooled = torch.stack(groups).sum(0)
        rest = [self.statistic(pooled - group) for group in groups if len(groups) > 1]
        found = intervals.jackknife_interval(self.statistic(pooled), rest)
        return {(): Estimate(*(min(max(each, self.bounds[0]), self.bounds[1]) for each in found))}
