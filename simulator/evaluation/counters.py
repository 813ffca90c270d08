"""Adds up the tallies of a point's batches."""

import torch
from torch import Tensor

from linksim.simulator.numerics import intervals
from linksim.simulator.numerics.intervals import Estimate, Moments
from linksim.simulator.protocol.tallies import Histogram, Rate, Ratio, Tally, along_examples

Cell = tuple[int, ...]  # (), (user,) or (user, target user), from 0


def counter_for(tally: Tally, examples: int | None) -> "Counter":
    """`examples` is the size of the data set, whose examples come again in each pass."""
    if isinstance(tally, Histogram):
        return _HistogramCounter(tally)
    return _RateCounter(tally, examples) if isinstance(tally, Rate) else _RatioCounter(tally, examples)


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
        """A cell in which no example took part has none."""
        raise NotImplementedError

    def errors(self) -> Tensor:
        """The errors so far, for the user with the fewest, if this metric counts errors at all."""
        raise NotImplementedError


class _RatioCounter(Counter):
    """Sums of x and of y, what it is counted per. A mean has y = 1."""

    def __init__(self, tally: Tally, examples: int | None) -> None:
        self.examples = examples
        # Repeated draws of one example are not independent, so they are summed into one unit.
        # Frames never repeat, and the running sums of `_sums_of` do.
        shape = (2, examples) if examples else (7,)
        self.sums = tally.values.new_zeros((*shape, *tally.values.shape[1:]), dtype=torch.float64)

    def pairs(self, tally: Tally) -> tuple[Tensor, Tensor | float]:
        return tally.values.double(), along_examples(tally.per, tally.values) if isinstance(tally, Ratio) else 1

    def add(self, tally: Tally, start: int) -> None:
        x, y = self.pairs(tally)
        if tally.lengths is not None:
            present = along_examples(tally.lengths > 0, x)
            x, y = x * present, y * present
        self.trials += len(x)
        if self.examples:
            self.sums[0, start : start + len(x)] += x
            self.sums[1, start : start + len(x)] += y
        else:
            self.sums[:6] += _sums_of(x, y)
            self.sums[6].clamp_min_(x.amax(0))

    def moments(self) -> dict[Cell, tuple[Moments, float]]:
        """For each cell, the moments as if all units had the mean y, and that mean."""
        sums = torch.cat([_sums_of(*self.sums), self.sums[0].amax(0)[None]]) if self.examples else self.sums
        cells = [tuple(cell) for cell in (sums[3] > 0).nonzero().tolist()]
        return {cell: intervals.evened(*sums[:, *cell].tolist()) for cell in cells}

    def estimates(self) -> dict[Cell, Estimate]:
        return {
            cell: Estimate(*(number / per for number in intervals.mean_interval(moments)))
            for cell, (moments, per) in self.moments().items()
        }


def _sums_of(x: Tensor, y: Tensor | float) -> Tensor:
    """Over the units: x, x^2, xy, y, y^2, and how many have a y."""
    total, squares = x.sum(0), x.square().sum(0)
    if isinstance(y, Tensor):
        y = y.double().expand(x.shape)
        return torch.stack([total, squares, (x * y).sum(0), y.sum(0), y.square().sum(0), (y > 0).sum(0)])
    units = torch.full_like(total, len(x))
    return torch.stack([total, squares, total * y, units * y, units * y**2, units * (y > 0)])


class _RateCounter(_RatioCounter):
    """Counts failures even for a rate of successes, since the rare, heavy units are the failures."""

    counts_errors = True

    def __init__(self, tally: Rate, examples: int | None) -> None:
        super().__init__(tally, examples)
        self.successes = tally.successes

    def pairs(self, tally: Tally) -> tuple[Tensor, Tensor | float]:
        assert isinstance(tally, Rate)
        events, chances = tally.values.double(), along_examples(tally.chances, tally.values)
        return chances - events if self.successes else events, chances

    def errors(self) -> Tensor:
        return (self.sums[0].sum(0) if self.examples else self.sums[0]).min()

    def estimates(self) -> dict[Cell, Estimate]:
        found = {}
        for cell, (moments, chances) in self.moments().items():
            # With one chance in each pass, an example that always fails is to be expected, even if none was seen.
            if self.examples and chances <= self.trials // self.examples:
                moments = moments._replace(peak=max(chances, moments.peak))
            rate, low, high = intervals.rate_interval(moments, chances)
            found[cell] = Estimate(1 - rate, 1 - high, 1 - low) if self.successes else Estimate(rate, low, high)
        return found


class _HistogramCounter(Counter):
    GROUPS = 32  # Of whole examples, for the jackknife.

    def __init__(self, tally: Histogram) -> None:
        self.bins, self.statistic, self.bounds = tally.bins, tally.statistic, tally.bounds
        self.sums = tally.values.new_zeros(self.GROUPS * tally.bins, dtype=torch.int64)

    def add(self, tally: Tally, start: int) -> None:
        groups = torch.arange(start, start + len(tally.values), device=tally.values.device) % self.GROUPS
        cells = tally.values + groups[:, None] * self.bins
        if tally.lengths is not None:
            cells = cells[torch.arange(cells.shape[1], device=cells.device) < tally.lengths[:, None]]
        self.sums += cells.flatten().bincount(minlength=len(self.sums))

    def estimates(self) -> dict[Cell, Estimate]:
        groups = [group for group in self.sums.view(self.GROUPS, -1).double().cpu() if group.any()]
        if not groups:
            return {}
        pooled = torch.stack(groups).sum(0)
        rest = [self.statistic(pooled - group) for group in groups if len(groups) > 1]
        found = intervals.jackknife_interval(self.statistic(pooled), rest)
        return {(): Estimate(*(min(max(each, self.bounds[0]), self.bounds[1]) for each in found))}
