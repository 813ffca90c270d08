"""What metrics give for a batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from linksim.simulator.protocol.ports import Value


@dataclass(frozen=True)
class Tally(Value):
    """One entry per example: of shape [batch], [batch, users] or [batch, users, target users]."""

    values: Tensor

    @property
    def better(self) -> Literal["highest", "lowest"] | None:
        """Which end is the good one, if the metric says."""
        return None

    def describe(self) -> str:
        return ""

    def flaw(self) -> str | None:
        if type(self) is Tally or self.values.dim() > 3:
            return "a Tally that is not a Rate or a Mean with one value for each example"
        return super().flaw()


@dataclass(frozen=True)
class Mean(Tally):
    """A real number per example, to be averaged."""

    best: Literal["highest", "lowest"] | None = field(default=None, kw_only=True)  # Which end `evaluate.choose` takes.

    @property
    def better(self) -> Literal["highest", "lowest"] | None:
        return self.best


@dataclass(frozen=True)
class Ratio(Mean):
    """The sum of `values` over the sum of `per`, as for the energy per channel use."""

    per: Tensor | float = 1.0


@dataclass(frozen=True)
class Rate(Tally):
    """A count of events per example, out of its `chances`. They are errors, unless `successes` is set."""

    chances: Tensor | int = 1
    successes: bool = False

    @property
    def better(self) -> Literal["highest", "lowest"]:
        return "highest" if self.successes else "lowest"

    def flaw(self) -> str | None:
        if self.values.min() < 0 or (self.values > along_examples(self.chances, self.values)).any():
            return f"a Rate with counts outside 0 to its chances, {self.chances}"
        return super().flaw()


@dataclass(frozen=True)
class Histogram(Tally):
    """Bin numbers of shape [batch, items], whose pooled counts give a statistic between two bounds."""

    is_sequence = True

    bins: int
    statistic: Callable[[Tensor], float]
    bounds: tuple[float, float]
    best: Literal["highest", "lowest"] | None = None

    @property
    def better(self) -> Literal["highest", "lowest"] | None:
        return self.best


def along_examples(number: Tensor | float, values: Tensor) -> Tensor | float:
    """A number for each example, shaped to broadcast against a tally's values."""
    return number.view(*number.shape, *[1] * (values.dim() - number.dim())) if isinstance(number, Tensor) else number
