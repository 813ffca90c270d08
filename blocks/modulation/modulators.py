"""Digital modulators."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.alphabet import HasAlphabet
from linksim.blocks.modulation.constellations import Constellation, GivenPoints, LearnedPoints, PSKRing, QAMGrid
from linksim.blocks.modulation.power_control import PowerControl
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import look_up
from linksim.simulator.protocol.header import Header, Symbols
from linksim.simulator.protocol.ports import Features, Index, Signal, header_of
from linksim.simulator.protocol.site import Site

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_ORDER_FOR_FEATURES = 16

Trainable = Annotated[bool, Field(description="whether training moves the points.")]


def as_symbols(features: Tensor) -> Tensor:
    """Pairs of real features as complex symbols, at power 1 in each example."""
    reals = torch.nn.functional.pad(features.flatten(1), (0, features.shape[1:].numel() % 2))
    samples = torch.complex(reals[:, 0::2], reals[:, 1::2])
    return samples * (Signal(samples).energy()[:, None] / samples.shape[1]).clamp_min(1e-20).rsqrt()


class Modulator(HasAlphabet):
    """Sends one point per index, or per pair of features, at mean power 1 however unevenly the points are used."""

    figure_name = "constellation"

    def __init__(self, order: int | None, trainable: bool) -> None:
        super().__init__()
        self.order, self.trainable, self.stays_finite = order, trainable, False
        self.control = PowerControl("average")
        self.exact_scale = False
        self.priors_wanted = False  # Set by a receiver that needs the constellation's `priors`.
        if order is not None:
            self.settle(order)

    def points_for(self, order: int) -> Constellation:
        raise NotImplementedError

    def settle(self, order: int) -> None:
        self.order, points = order, self.points_for(order)
        self.constellation = LearnedPoints(points) if self.trainable else points
        self.usage = self.constellation.priors  # The points' shares among the symbols that are sent.

    @property
    def size(self) -> int:
        if self.order is None:
            raise LinkError("the modulator would read its order from this block's wire. Give it an order.")
        return self.order

    def settled(self) -> dict[str, Any]:
        return {"order": self.order}

    def build(self, index: Index | Tensor) -> None:
        if self.order is None:
            if (order := _ORDER_FOR_FEATURES if isinstance(index, Tensor) else index.size) is None:
                raise LinkError("this needs an order, or the size of the alphabet: pass Index(values, size).")
            self.settle(order)
        self.shape = index.shape[1:] if isinstance(index, Tensor) else torch.Size([index.values.shape[-1], 2])
        self.exact_scale = self._is_uniform(index)
        self.stays_finite = isinstance(index, Index) and not self.trainable

    def _is_uniform(self, index: Index | Tensor) -> bool:
        return isinstance(index, Index) and index.uniform and not self.trainable

    def _unscaled(self, given: Index | Tensor) -> tuple[Tensor, Tensor]:
        """The labels, and their points."""
        points = self.constellation.points
        if isinstance(given, Tensor):
            wanted = as_symbols(given)
            labels = self.constellation.nearest(wanted.detach())
            # The difference is exactly zero, and carries the gradient straight through the decision.
            return labels, look_up(points, labels) + (wanted - wanted.detach())
        if given.size not in (None, self.size):
            raise LinkError(
                f"this has {self.size} points, but gets indices of {given.size}. "
                "Make the sizes equal, or regroup the bits with index_to_bits and bits_to_index."
            )
        return given.values, given.select(points)

    def forward(self, index: Index | Features) -> Signal:
        _, samples = self._unscaled(index)
        exact = self._is_uniform(index) and not self.control.is_measured
        scale = 1.0 if exact else self.control(samples)
        more = (index.padding, index.header.sent) if isinstance(index, Index) else ()
        symbols = Symbols(self.constellation, scale, *more)
        known = header_of(index).payloads
        return Signal(
            samples if exact else samples * scale,
            payload_bits=None if known else samples.shape[-1] * math.log2(self.size),
            header=Header(notes={id(self): symbols}, symbols=symbols),
        )

    def symbols_in(self, signal: Signal) -> Symbols:
        """How the signal was made. For a bare one, by this block's measured scale."""
        measured = self.control(signal.samples) if self.control.is_measured else 1.0
        symbols: Symbols = signal.header.symbols or self.note_on(signal) or Symbols(None, measured)
        return symbols._replace(constellation=self.constellation)

    def length_after(self, length: int) -> int:
        return length

    def needs_power_scale(self) -> bool:
        return not self.exact_scale

    def scale_power(self, batches: Iterable[Sequence[Any]], tolerance: float = 0.0) -> None:
        counts = torch.zeros(self.size, dtype=torch.float64, device="cpu")

        def counted() -> Iterator[Tensor]:
            for (given,) in batches:
                labels, samples = self._unscaled(given)
                counts.add_(labels.flatten().bincount(minlength=self.size).cpu())
                yield samples

        self.control.measure(counted(), tolerance)
        self.usage = counts / counts.sum() if counts.any() else self.usage

    def needs_calibration(self) -> bool:
        return self.priors_wanted and self.built and not self.exact_scale

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        """Measures `priors`, and the scale too, which a run then measures again on what it sends."""
        self.scale_power(batches)
        self.constellation.priors = self.usage

    @property
    def points(self) -> Tensor:
        """The points as they are sent, on the CPU."""
        points = self.constellation.points.detach().cpu()
        return points / float((self.usage * points.abs().square()).sum().sqrt())

    def draw(self, axes: "Axes") -> None:
        points, used = self.points, self.usage > 0
        area = min(260.0, 9000 / self.size)
        axes.scatter(points.real[~used], points.imag[~used], area / 8, "0.6", marker="x", linewidths=0.5)
        shares = self.usage[used]
        sizes = area * (shares / shares.max()).clamp_min(0.03)
        dots = axes.scatter(points.real[used], points.imag[used], sizes, shares * 100, vmin=0, linewidths=0)
        axes.figure.colorbar(dots, label="share of symbols (%)")
        basis = "uniform" if self.exact_scale else "as sent"
        axes.set(xlabel="in-phase", ylabel="quadrature", title=f"{int(used.sum())} of {self.size} in use ({basis})")
        reach = 1.25 * float(torch.view_as_real(points).abs().max())
        axes.set(aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))


def modulator_after(node: Site, size: int) -> Modulator | None:
    """The modulator that gives each of the node's indices a point of its own, if there is one."""
    for consumer in node.consumers:
        if isinstance(modulator := consumer.block, Modulator) and modulator.order in (None, size):
            if modulator.order is None:
                modulator.settle(size)
            return modulator
    return None


def _checked_order(order: int, lowest: int, highest: int) -> int:
    if order & (order - 1) or not lowest <= order <= highest:
        raise LinkError(f"order should be a power of two from {lowest} to {highest}, not {order}.")
    return order


class QAM(Modulator, type="qam"):
    """Gray QAM with Sionna's labels: square for an even number of bits, else twice as wide as high.

    Features are paired and scaled as by `analog_modulator`, and each pair goes out as the nearest point, with a
    straight-through gradient. Uniform indices are sent at the constellation's exact scale. For all else, the scale that
    gives mean power 1 is measured on what is sent.

    - `order`: the number of points, a power of two from 4 to 4096. By default that of the indices, or 16 for features.
    """

    def __init__(self, order: int | None = None, trainable: Trainable = False) -> None:
        super().__init__(order, trainable)

    def points_for(self, order: int) -> Constellation:
        return QAMGrid(_checked_order(order, 4, 4096))


class PSK(Modulator, type="psk"):
    """Gray PSK, with index 0 at phase 0. It takes features as `qam` does.

    - `order`: the number of points, a power of two from 2 to 64. By default that of the indices, or 16 for features.
    """

    def __init__(self, order: int | None = None, trainable: Trainable = False) -> None:
        super().__init__(order, trainable)

    def points_for(self, order: int) -> Constellation:
        return PSKRing(_checked_order(order, 2, 64))


class CustomModulator(Modulator, type="constellation"):
    """A constellation of your own, scaled to mean power 1. It takes features as `qam` does.

    - `points`: a pair [in-phase, quadrature] for each index, from 0 up; at most 4096.
    """

    def __init__(
        self,
        points: Annotated[list[tuple[float, float]], Field(min_length=2, max_length=4096)],
        trainable: Trainable = False,
    ) -> None:
        super().__init__(None, trainable)
        self.given = points
        self.settle(len(points))

    def points_for(self, order: int) -> Constellation:
        return GivenPoints(self.given)

    def settled(self) -> dict[str, Any]:
        return {}
