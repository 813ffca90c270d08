"""Coherent hard decisions."""

from typing import Literal

import torch
from torch import Tensor

from linksim.blocks.base.limits import limit_values
from linksim.blocks.modulation.joint_detection import joint_decisions
from linksim.blocks.modulation.modulators import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared, inverse
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.ports import Index, Signal


class Demodulator(Block, type="demodulator"):
    """Decides for the nearest point, knowing the channel's gain. It needs no equaliser before it.

    - `of`: the modulator.
    - `posterior`: also give each point's probability, under a uniform prior, for a weighted lookup.
    - `others`: what other users' symbols are to it: `noise`, or `points` of their constellations, over which it then
      sums, as `joint_symbol_error_rate` does.
    """

    def __init__(self, of: Modulator, posterior: bool = False, others: Literal["noise", "points"] = "noise") -> None:
        super().__init__()
        if posterior and others == "points":
            raise LinkError("a posterior takes other users for noise. Give posterior or others: points, not both.")
        self.of, self.posterior, self.others = of, posterior, others
        of.priors_wanted |= others == "points"

    def forward(self, signal: Signal) -> Index:
        symbols = self.of.symbols_in(signal)
        gain, samples = signal.gain * symbols.scale, signal.samples
        with torch.no_grad():
            if self.others == "points":
                values = joint_decisions(signal, symbols)
            else:
                unscaled = isinstance(gain, float) and gain == 1
                values = self.of.constellation.nearest(samples.resolve_conj() if unscaled else samples * inverse(gain))
        wanted = self.posterior or (self.training and samples.requires_grad)
        soft = self._probabilities(signal, gain) if wanted else None
        return Index(values, self.of.size, soft, padding=symbols.padding, header=Header(sent=symbols.sent))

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
