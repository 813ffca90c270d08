"""Neural encoders."""

import math
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from linksim.blocks.base.limits import Length, limit_weights
from linksim.blocks.networks.network import Backbone, Frozen, Hidden, Network, Weights, Widths
from linksim.simulator.protocol.ports import Features, Gaussian, Image

Shape = Annotated[
    list[Length],
    Field(min_length=1, max_length=3),
    Field(description="the shape of one example's features, such as `[symbols, 2]` for an analog link."),
]
Dropout = Annotated[
    float, Field(ge=0, lt=1), Field(description="the share of the backbone's features that training drops.")
]


class Encoder(Network, type="encoder"):
    """A backbone and a head that give features of a stated shape."""

    values_per_feature = 1

    def __init__(
        self,
        shape: Shape,
        dropout: Dropout = 0.0,
        backbone: Backbone = "auto",
        hidden: Hidden = 256,
        widths: Widths = None,
        weights: Weights = None,
        frozen: Frozen = None,
    ) -> None:
        super().__init__(backbone, hidden, widths, weights, frozen)
        self.shape, self.dropout = shape, dropout
        limit_weights(math.prod(shape) * hidden)

    def build(self, inputs: Tensor) -> None:
        width = self.build_backbone(inputs)
        layers: list[nn.Module] = [nn.Dropout(self.dropout)]
        if self.kind not in ("mlp", "small_conv"):  # Those end in a hidden layer of their own.
            layers += [nn.Linear(width, self.hidden), nn.LayerNorm(self.hidden), nn.GELU()]
        self.head = nn.Sequential(*layers, nn.Linear(self.hidden, self.values_per_feature * math.prod(self.shape)))

    def forward(self, image: Image | Features) -> Features:
        return torch.unflatten(self.head(self.extract(image)), 1, self.shape)


class Encoding(NamedTuple):
    features: Features
    posterior: Gaussian


class GaussianEncoder(Encoder, type="gaussian_encoder"):
    """An encoder that gives a diagonal Gaussian, and in training a sample of it.

    - `sample`: whether evaluation sends a sample too. By default it sends the mean.
    """

    values_per_feature = 2

    def __init__(
        self,
        shape: Shape,
        sample: bool = False,
        dropout: Dropout = 0.0,
        backbone: Backbone = "auto",
        hidden: Hidden = 256,
        widths: Widths = None,
        weights: Weights = None,
        frozen: Frozen = None,
    ) -> None:
        super().__init__(shape, dropout, backbone, hidden, widths, weights, frozen)
        self.sample = sample

    def forward(self, image: Image | Features) -> Encoding:  # type: ignore[override]
        mean, raw = self.head(self.extract(image)).unflatten(1, (2, *self.shape)).unbind(1)
        log_variance = 10 * torch.tanh((raw - 2) / 10)  # Bounded, and small enough at first to learn through.
        features = mean
        if self.training or self.sample:
            features = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return Encoding(features, Gaussian(mean, log_variance))
