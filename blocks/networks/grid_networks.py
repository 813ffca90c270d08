"""Residual networks with one latent vector per cell of a 4 x 4 grid, as in Table I of WS-DC."""

import math

from torch import Tensor, nn

from linksim.blocks.base.limits import Width
from linksim.blocks.data.datasets import Dataset
from linksim.blocks.networks.backbones import mixed_precision
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Image, Logits


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_layer(width, width), _layer(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps.add(self.branch(maps))


class GridEncoder(Block, type="grid_encoder"):
    """Two convolutions and a residual block, then four more and another, that shrink an image eightfold.

    A 32 x 32 image gives features of shape [16, dim].

    - `dim`: the length of each cell's vector.
    """

    def __init__(self, dim: Width) -> None:
        super().__init__()
        self.dim = dim

    def build(self, image: Tensor) -> None:
        first = [_layer(image.shape[1], 64), _layer(64, 128, 2), _Residual(128)]
        second = [_layer(128, 256, 2), _layer(256, 512, 2), _layer(512, 512), _layer(512, 128), _Residual(128)]
        self.layers = nn.Sequential(*first, *second, nn.Conv2d(128, self.dim, 1))

    def forward(self, image: Image) -> Features:
        with mixed_precision(self, image.device):
            maps: Tensor = self.layers(image)
        return maps.float().flatten(2).transpose(1, 2)


class GridClassifier(Block, type="grid_classifier"):
    """Lays [cells, dim] features on a square grid: two convolutions, two residual blocks, pooling, a dense layer.

    - `of`: the data set whose classes it tells apart.
    """

    def __init__(self, of: Dataset) -> None:
        super().__init__()
        self.of = of

    def build(self, features: Tensor) -> None:
        if features.dim() != 3 or math.isqrt(features.shape[1]) ** 2 != features.shape[1]:
            raise LinkError(f"this takes [cells, dim] with a square number of cells, not {list(features.shape[1:])}.")
        self.layers = nn.Sequential(_layer(features.shape[2], 256), _layer(256, 64), _Residual(64), _Residual(64))
        self.head = nn.Linear(64, self.of.classes)

    def forward(self, features: Features) -> Logits:
        maps = features.transpose(1, 2).unflatten(2, (math.isqrt(features.shape[1]), -1))
        logits: Tensor = self.head(self.layers(maps).amax((2, 3)))
        return logits
