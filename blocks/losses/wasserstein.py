"""The Wasserstein term of WS-DC."""

from typing import Literal

import torch
from torch import Tensor, nn

from linksim.blocks.base.limits import Fraction, Length, Weight
from linksim.blocks.losses import transport
from linksim.blocks.modulation.modulators import Modulator, modulator_after
from linksim.blocks.source_coding.quantizers import VectorQuantizer
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Loss
from linksim.simulator.protocol.site import Site

_PACE = 10.0  # pi = softmax(_PACE * beta): it has further to go than a network's weights.


class Wasserstein(Block, type="wasserstein"):
    """Shapes codeword use (WS-DC). Each position q has learned weights pi_q over the codewords, uniform at first.

    The loss is the mean over positions of two W1 distances. One, exact and Euclidean, is from the encoder's outputs
    to the codewords weighted by pi_q (eq. 25). The other is from pi_q to the target
    alpha * uniform + (1 - alpha) * Gaussian (eq. 30), whose standard deviation is a sixth of the axis.

    - `of`: the quantizer whose input this gets.
    - `alpha`: the share of the uniform distribution in the target.
    - `weight`: its factor in the total loss; lambda in WS-DC.
    - `target`: where the Gaussian lies. `constellation` is over the points of the modulator that the quantizer
      feeds, with the sliced W1 of the plane. `index` is along the index axis, with its exact W1.
    - `positions`: how many positions, drawn anew each step, estimate the mean of eq. 25.
    """

    def __init__(
        self,
        of: VectorQuantizer,
        alpha: Fraction = 0.5,
        weight: Weight = 0.1,
        target: Literal["constellation", "index"] = "constellation",
        positions: Length = 2,
    ) -> None:
        super().__init__()
        self.of, self.alpha, self.weight, self.target, self.positions = of, alpha, weight, target, positions
        if target == "index":
            axis = torch.arange(of.size) - (of.size - 1) / 2
            self._aim(axis.square() / of.size**2, axis[None])

    def attach(self, node: Site) -> None:
        assert node.of is not None
        if self.target == "constellation" and (modulator := modulator_after(node.of, self.of.size)):
            self.shape_for(modulator)

    def shape_for(self, modulator: Modulator) -> None:
        """Lay the target over this modulator's points. In a flowgraph, the wires say which one it is."""
        steps = modulator.constellation.points.detach() / modulator.constellation.spacing
        span = 2 * steps.real.abs().max() + 1
        self._aim(steps.abs().square() / span**2, transport.projections(steps))

    def _aim(self, squared_offsets: Tensor, places: Tensor) -> None:
        gaussian = (squared_offsets * (-(6**2) / 2)).softmax(0)
        self.hybrid = nn.Buffer(self.alpha / len(gaussian) + (1 - self.alpha) * gaussian, persistent=False)
        self.places = nn.Buffer(places, persistent=False)

    def build(self, features: Tensor) -> None:
        if not hasattr(self, "hybrid") or len(self.hybrid) != self.of.size:
            raise LinkError(
                "target: constellation needs the quantizer to feed a modulator with one point per codeword. "
                "Otherwise use target: index."
            )
        if features.shape[1:] != self.of.shape:
            raise LinkError(f"this takes the quantizer's input, {list(self.of.shape)}, not {list(features.shape[1:])}.")
        self.beta = nn.Parameter(torch.zeros(features.shape[1:-1].numel(), self.of.size))

    @property
    def pi(self) -> Tensor:
        return (_PACE * self.beta).softmax(1)

    def distance_to_target(self, weights: Tensor) -> Tensor:
        return transport.line_cost(weights, self.hybrid.to(weights), self.places.to(weights))

    def forward(self, features: Features) -> Loss:
        vectors, pi = features.flatten(1, -2), self.pi
        chosen = torch.randperm(len(pi), device="cpu")[: self.positions].tolist()
        pairs = zip(vectors[:, chosen].unbind(1), pi[chosen], strict=True)
        costs = [transport.exact_cost(outputs, self.of.codebook, weights) for outputs, weights in pairs]
        return Loss(torch.stack(costs).mean() + self.distance_to_target(pi).mean(), self.weight)
