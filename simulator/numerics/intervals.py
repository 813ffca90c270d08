"""95% intervals over independent units: frames, or the examples of a data set."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy import special


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Moments(NamedTuple):
    """Sums over the units of one value per unit."""

    units: int
    total: float
    squares: float
    peak: float

    @property
    def mean(self) -> float:
        return self.total / self.units

    @property
    def variance_of_mean(self) -> float:
        spread = self.squares / self.units - self.mean**2
        return spread / self.units if spread > 1e-13 * self.mean**2 else 0.0  # Below that is rounding.


def evened(
    total: float, squares: float, products: float, per: float, per_squares: float, units: float, peak: float
) -> tuple[Moments, float]:
    """For a ratio of sums of x and y: the moments that x would have if each unit had the mean y, and that mean.

    Each x is moved along the ratio, which is the delta method.
    """
    ratio, mean = total / per, per / units
    if per_squares > units * mean**2 * (1 + 1e-12):
        squares = max(0, squares - 2 * ratio * products + ratio**2 * per_squares) + total**2 / units
    return Moments(round(units), total, squares, peak), mean


def student(units: int) -> float:
    return float(special.stdtrit(max(units - 1, 1), 0.975))


def mean_interval(moments: Moments) -> Estimate:
    if moments.units == 1:
        return Estimate(moments.mean, -math.inf, math.inf)
    half = student(moments.units) * math.sqrt(moments.variance_of_mean * moments.units / (moments.units - 1))
    return Estimate(moments.mean, moments.mean - half, moments.mean + half)


def rate_interval(moments: Moments, chances: float) -> Estimate:
    """The rate of events, when each unit has `chances` of them, which may depend on each other.

    This is Clopper-Pearson at the effective sample size of Korn and Graubard: as many independent trials
    as would give the variance seen between units. With one chance per unit it is plain Clopper-Pearson.
    """
    units, rate = moments.units, min(1, moments.total / (moments.units * chances))
    if rate in (0, 1) or units == 1 or chances == 1:
        return _clopper_pearson(rate, units)  # Nothing shows how events cluster, so assume the worst.
    estimate = _clopper_pearson(rate, _effective_size(moments, chances))
    # Rare, heavy units (deep fades) make a short run underrate both the mean and the variance. As in Fay and
    # Feuer's interval, the upper limit allows for one more heavy unit: as bad as can be if the events came from
    # one unit, and ever closer to the worst one seen as more units have had their say.
    contributing = moments.total**2 / moments.squares
    heavy = min(chances, moments.peak * (chances / moments.peak) ** (1 / contributing))
    worse = Moments(units + 1, moments.total + heavy, moments.squares + heavy**2, heavy)
    size, rate = _effective_size(worse, chances), worse.mean / chances
    high = float(special.betaincinv(rate * size, (1 - rate) * size, 0.975))
    return estimate._replace(high=max(high, estimate.high))


def _effective_size(moments: Moments, chances: float) -> float:
    rate, variance = moments.mean / chances, moments.variance_of_mean / chances**2
    size = rate * (1 - rate) / variance if variance else math.inf
    size = min(size, moments.units * chances) * (1.959964 / student(moments.units)) ** 2
    return max(size, moments.units)


def _clopper_pearson(rate: float, size: float) -> Estimate:
    events = rate * size
    low = special.betaincinv(events, size - events + 1, 0.025) if rate > 0 else 0
    high = special.betaincinv(events + 1, size - events, 0.975) if rate < 1 else 1
    return Estimate(rate, float(low), float(high))


def jackknife_interval(value: float, without_each_group: Sequence[float]) -> Estimate:
    """For a statistic of pooled data. It is stretched to cover the jackknife's estimate of the bias."""
    groups = len(without_each_group)
    if groups < 2:
        return Estimate(value, -math.inf, math.inf)
    mean = sum(without_each_group) / groups
    half = student(groups) * math.sqrt((groups - 1) / groups * sum((x - mean) ** 2 for x in without_each_group))
    unbiased = value + (groups - 1) * (value - mean)
    return Estimate(value, min(value, unbiased) - half, max(value, unbiased) + half)
