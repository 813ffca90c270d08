"""From samples to log-likelihood ratios, and from those to bits."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from linksim.blocks.base.limits import Fraction
from linksim.blocks.modulation.constellations import QAMGrid
from linksim.blocks.modulation.modulators import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared
from linksim.simulator.numerics.devices import has_kernels
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.ports import LLR, Bits, Signal

_LEAST_VARIANCE = 1e-12  # Keeps LLRs finite without noise.
_LEAST_PRIOR = 1e-6  # A point that the validation split never used can still be sent.
_SCORES_AT_ONCE = 2**26


class SoftDemodulator(Block, type="soft_demodulator"):
    """The LLR, log P(1) / P(0), of each bit of the labels, knowing the gain and the noise variance.

    It drops the padding of `bits_to_index`. QAM with uniform priors is worked out per axis.

    - `of`: the modulator.
    - `method`: `exact` sums over the points, and `max_log` takes the nearest on each side.
    - `priors`: `uniform`; `measured`, the points' shares on the validation split; or a probability per index.
    """

    def __init__(
        self,
        of: Modulator,
        method: Literal["exact", "max_log"] = "exact",
        priors: Literal["uniform", "measured"] | list[Fraction] = "uniform",
    ) -> None:
        super().__init__()
        self.of, self.priors = of, priors
        of.priors_wanted |= priors == "measured"
        self.exact = method == "exact"
        self.join: Callable[[Tensor, Tensor], Tensor] = torch.logaddexp if self.exact else torch.maximum
        if of.order is not None:
            self._fit_to_the_order()

    def build(self, signal: Signal) -> None:
        self._fit_to_the_order()

    def _fit_to_the_order(self) -> None:
        of, priors = self.of, self.priors
        if of.size & (of.size - 1):
            raise LinkError(f"bits need a number of points that is a power of two, not {of.size}. Use demodulator.")
        if isinstance(priors, list) and (len(priors) != of.size or abs(sum(priors) - 1) > 0.011):
            raise LinkError(f"priors needs {of.size} values that add up to 1, not {len(priors)} with {sum(priors):g}.")
        self.width = of.size.bit_length() - 1

    def forward(self, signal: Signal) -> LLR:
        symbols = self.of.symbols_in(signal)
        samples, gain = signal.samples, signal.gain * symbols.scale
        precision = 1 / torch.as_tensor(signal.noise_variance, device=samples.device).clamp_min(_LEAST_VARIANCE)
        matched = samples * ((gain.conj() if isinstance(gain, Tensor) else gain) * precision)
        strength = (abs_squared(gain) * precision).expand(samples.shape)
        matched, strength, axes = matched.flatten(), strength.flatten(), self._weights()
        if has_kernels(samples.device) and not (torch.is_grad_enabled() and _any_learns(matched, strength, *axes)):
            from linksim.blocks.modulation.llr_kernel import ratios_of

            ratios = ratios_of(matched, strength, axes, self.exact)
        else:
            terms = torch.stack([matched.real, matched.imag, strength, torch.ones_like(strength)])
            parts = terms.split(max(1, _SCORES_AT_ONCE // len(axes[0])), 1)
            ratios = torch.cat([self._interleaved([self._ratios(each @ part) for each in axes]) for part in parts])
        length = signal.uses * self.width - symbols.padding
        sent = None if symbols.sent is None else symbols.sent.repeat_interleave(self.width)[:length]
        return LLR(ratios.view(len(samples), -1)[:, :length], header=Header(sent=sent))

    def _interleaved(self, axes: list[list[Tensor]]) -> Tensor:
        return torch.stack([axes[bit % len(axes)][bit // len(axes)] for bit in range(self.width)], 1)

    def _weights(self) -> list[Tensor]:
        """For each independent axis, what turns a symbol's terms into a log probability per label."""
        points: Tensor = self.of.constellation.coordinates
        if self.priors != "uniform":
            priors = self.of.constellation.priors if self.priors == "measured" else points.new_tensor(self.priors)
            return [_scoring(points, priors.to(points).clamp_min(_LEAST_PRIOR).log())]
        axes = [points]
        if isinstance(self.of.constellation, QAMGrid):
            by_bits = points.view(*[2] * self.width, 2)
            own_bits = [tuple(slice(None) if bit % 2 == axis else 0 for bit in range(self.width)) for axis in (0, 1)]
            unit = torch.eye(2, device=points.device)
            axes = [by_bits[own].reshape(-1, 2) * unit[axis] for axis, own in enumerate(own_bits)]
        return [_scoring(each, each.new_zeros(len(each))) for each in axes]

    def _ratios(self, scores: Tensor) -> list[Tensor]:
        """From [labels, symbols] to an LLR per bit. Each bit is summed out once the bits above it are done."""
        ratios = []
        while True:
            sides = scores.unflatten(0, (2, -1))
            while sides.shape[1] > 1:
                sides = self.join(*sides.chunk(2, 1))
            ratios.append(sides[1, 0] - sides[0, 0])
            if len(scores) == 2:
                return ratios
            scores = self.join(*scores.chunk(2))


def _scoring(points: Tensor, log_priors: Tensor) -> Tensor:
    return torch.column_stack([2 * points, -points.square().sum(1), log_priors])


def _any_learns(*tensors: Tensor) -> bool:
    return any(each.requires_grad for each in tensors)


class HardDecision(Block, type="hard_decision"):
    """1 where the LLR is positive. In training, P(1) goes along and carries the gradient."""

    def forward(self, llr: LLR) -> Bits:
        return decided(llr.values)


def decided(ratios: Tensor) -> Bits:
    return Bits((ratios > 0).int(), ratios.sigmoid() if ratios.requires_grad else None)
