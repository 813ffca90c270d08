"""What a block can do besides `forward`. It has an ability if it has the methods, and need not derive from it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from linksim.simulator.common.events import Events
from linksim.simulator.protocol.ports import Split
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


@runtime_checkable
class HoldsData(Protocol):
    @classmethod
    def earlier_arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """What these arguments need besides, to split the data as 0.2.0 did."""

    def training_record(self) -> Any:
        """Plain data about the training split, to be stored with the weights."""

    def require_fair_test(self, trained: Mapping[str, Any], record: Any, same_classes: bool) -> None:
        """Refuse to test a training on this data, if need be. `trained` is the fingerprint of its source."""

    def version_of(self, split: Split) -> str:
        """A short digest of the split, after a few words if 0.2.0 would have taken other examples."""
