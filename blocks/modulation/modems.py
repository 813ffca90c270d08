"""Digital modulators, and the coherent demodulator."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import limit_values
from linksim.blocks.modulation.constellations import Constellation, GivenPoints, LearnedPoints, PSKRing, QAMGrid
from linksim.blocks.modulation.power_control import PowerControl
from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node
from linksim.simulator.numerics.arithmetic import abs_squared, inverse
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Index, Signal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Modulator(Block):
    """Sends one point per index, at mean power 1 however unevenly the indices are used."""

    figure_name = "constellation"

    def __init__(self, constellation: Constellation, trainable: bool) -> None:
        super().__init__()
        self.constellation = LearnedPoints(constellation) if trainable else constellation
        self.size, self.trainable = constellation.order, trainable
        self.stays_finite = not trainable
        self.control = PowerControl("average")
        self.exact_scale = True
        self.scale: Tensor | float = 1.0  # Of the last batch. The demodulator knows it.
        self.padding = 0  # Likewise.
        self.usage = torch.full((self.size,), 1 / self.size, dtype=torch.float64)

    def forward(self, index: Index) -> Signal:
        if index.size not in (None, self.size):
            raise LinkError(
                f"this has {self.size} points, but gets indices of {index.size}. "
                "Make the sizes equal, or regroup the bits with index_to_bits and bits_to_index."
            )
        samples = index.select(self.constellation.points)
        self.exact_scale, self.padding = index.uniform and not self.trainable, index.padding
        self.scale = 1.0 if self.exact_scale else self.control(samples)
        bits = index.payload_bits or samples.shape[-1] * math.log2(self.size)
        return Signal(samples if self.exact_scale else samples * self.scale, payload_bits=bits)

    def length_after(self, length: int) -> int:
        return length

    def needs_calibration(self) -> bool:
        return not self.exact_scale

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(index.select(self.constellation.points) for (index,) in batches)
        counts = torch.cat([index.values.flatten() for (index,) in batches]).bincount(minlength=self.size)
        self.usage = (counts.double() / counts.sum()).cpu()

    @property
    def points(self) -> Tensor:
        """The points as they are sent after calibration, on the CPU."""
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
        basis = "uniform" if self.exact_scale else "validation split"
        axes.set(xlabel="in-phase", ylabel="quadrature", title=f"{int(used.sum())} of {self.size} in use ({basis})")
        reach = 1.25 * float(torch.view_as_real(points).abs().max())
        axes.set(aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))


def modulator_after(node: Node, size: int) -> Modulator | None:
    """The modulator that gives each of the node's indices a point of its own, if there is one."""
    blocks = (consumer.block for consumer in node.consumers)
    return next((block for block in blocks if isinstance(block, Modulator) and block.size == size), None)


def _checked_order(order: int, lowest: int, highest: int) -> int:
    if order & (order - 1) or not lowest <= order <= highest:
        raise LinkError(f"order should be a power of two from {lowest} to {highest}, not {order}.")
    return order


class QAM(Modulator, type="qam"):
    """Gray QAM with Sionna's labels: square for an even number of bits, else twice as wide as high.

    Uniform indices are sent at the constellation's exact scale. For any others, the scale that gives mean
    power 1 is measured on the validation split after training.

    - `order`: the number of points, a power of two from 4 to 4096.
    - `trainable`: whether training moves the points.
    """

    def __init__(self, order: int, trainable: bool = False) -> None:
        super().__init__(QAMGrid(_checked_order(order, 4, 4096)), trainable)


class PSK(Modulator, type="psk"):
    """Gray PSK, with index 0 at phase 0.

    - `order`: the number of points, a power of two from 2 to 64.
    - `trainable`: whether training moves the points.
    """

    def __init__(self, order: int, trainable: bool = False) -> None:
        super().__init__(PSKRing(_checked_order(order, 2, 64)), trainable)


class CustomModulator(Modulator, type="constellation"):
    """A constellation of your own, scaled to mean power 1.

    - `points`: a pair [in-phase, quadrature] for each index, from 0 up; at most 4096.
    - `trainable`: whether training moves the points.
    """

    def __init__(
        self,
        points: Annotated[list[tuple[float, float]], Field(min_length=2, max_length=4096)],
        trainable: bool = False,
    ) -> None:
        super().__init__(GivenPoints(points), trainable)


class Demodulator(Block, type="demodulator"):
    """Decides for the nearest point, knowing the channel's gain. It needs no equaliser before it.

    - `of`: the modulator.
    - `posterior`: also give each point's probability, under a uniform prior, for a weighted lookup.
    """

    def __init__(self, of: Modulator, posterior: bool = False) -> None:
        super().__init__()
        self.of, self.posterior = of, posterior

    def forward(self, signal: Signal) -> Index:
        gain, samples = signal.gain * self.of.scale, signal.samples
        with torch.no_grad():
            unscaled = isinstance(gain, float) and gain == 1
            values = self.of.constellation.nearest(samples.resolve_conj() if unscaled else samples * inverse(gain))
        wanted = self.posterior or (self.training and samples.requires_grad)
        return Index(values, self.of.size, self._probabilities(signal, gain) if wanted else None)

    def _probabilities(self, signal: Signal, gain: Tensor | float) -> Tensor:
        constellation, device = self.of.constellation, signal.samples.device
        limit_values(signal.uses * constellation.order)
        strength = torch.as_tensor(abs_squared(gain), device=device)
        variance = torch.as_tensor(signal.noise_variance, device=device)
        # A true posterior saturates at high SNR, and the encoder would get no gradient. So where it only
        # serves gradients, it is kept as soft as if the noise reached the neighbouring points.
        floor = 1e-6 if self.posterior else 0.5
        variance = variance.maximum(floor * constellation.spacing**2 * strength.detach()).clamp_min(1e-30)
        matched = signal.samples * torch.as_tensor(gain, device=device).conj() / variance
        terms = torch.stack([matched.real, matched.imag, (strength / variance).expand(matched.shape)], -1)
        points = constellation.coordinates
        return (terms @ torch.cat([2 * points.T, -points.square().sum(1)[None]])).softmax(-1)
