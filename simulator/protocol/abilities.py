"""What a block can do besides `forward`. It has an ability if it has the methods, and need not derive from it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from linksim.simulator.common.events import Events
from linksim.simulator.protocol.site import Site, Tap, Values


@runtime_checkable
class Attaches(Protocol):
    def attach(self, node: Site) -> None:
        """Look at the surrounding graph, before `build`."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, events: Events) -> None:
        """Do slow work that a run needs and a check does not, such as filling a cache."""


@runtime_checkable
class Fits(Protocol):
    def fit(self, *inputs: Any) -> None:
        """Step a private optimiser. Training calls it with detached inputs before each `forward`."""


@runtime_checkable
class Calibrates(Protocol):
    def needs_calibration(self) -> bool: ...

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        """Measure the inputs that this block gets on the validation split, after training."""


@runtime_checkable
class ScalesPower(Protocol):
    def needs_power_scale(self) -> bool: ...

    def scale_power(self, batches: Iterable[Sequence[Any]], tolerance: float) -> None:
        """Measure the inputs that will be sent. It may stop once the mean power's relative error is this small."""


@runtime_checkable
class KnowsClosedForm(Protocol):
    def closed_form(self, node: Site, sample: Values) -> float | None:
        """For a metric: its exact value on this link, if one is known. `sample` holds a tiny batch."""


@runtime_checkable
class ChangesLength(Protocol):
    def length_after(self, length: int) -> int:
        """How many bits, symbols or channel uses a frame of this length becomes."""


class AddedMeter(NamedTuple):
    name: str
    type: str
    taps: list[Tap[Any]]


@runtime_checkable
class AddsMeters(Protocol):
    def added_meters(self, node: Site) -> list[AddedMeter]:
        """Metrics that the link should have because this block is in it."""
