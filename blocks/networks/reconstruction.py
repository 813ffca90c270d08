"""Networks that send an image to get the image back, after Bourtsoulatze, Kurka and Gunduz (arXiv 1809.01733)."""

import math

from torch import Tensor, nn

from linksim.blocks.base.limits import Width, limit_weights
from linksim.blocks.data.datasets import Dataset
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Image

_KERNEL, _PADDING = 5, 2


class JSCCEncoder(Block, type="jscc_encoder"):
    """DeepJSCC's encoder: five convolutions with PReLU, which shrink each side of the image fourfold.

    Its features have shape [channels, height / 4, width / 4]. On 32 x 32 images each channel takes 32 channel uses.

    - `channels`: of the last layer.
    - `hidden`: channels of the inner layers.
    """

    def __init__(self, channels: Width, hidden: Width = 32) -> None:
        super().__init__()
        limit_weights(_KERNEL**2 * hidden * max(hidden, channels))
        self.widths = [math.ceil(hidden / 2), hidden, hidden, hidden, channels]

    def build(self, image: Tensor) -> None:
        layers: list[nn.Module] = []
        for depth, (inputs, outputs) in enumerate(zip([image.shape[1], *self.widths], self.widths, strict=False)):
            layers += [nn.Conv2d(inputs, outputs, _KERNEL, 2 if depth < 2 else 1, _PADDING), nn.PReLU()]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, image: Image) -> Features:
        features: Tensor = self.layers(2 * image - 1)
        return features


class JSCCDecoder(Block, type="jscc_decoder"):
    """DeepJSCC's decoder: five transposed convolutions with PReLU, and a sigmoid.

    Features of any other shape than `jscc_encoder` gives pass a linear layer first, so it also rebuilds images from
    a classifying link.

    - `of`: the data set whose images it rebuilds.
    - `hidden`: channels of the inner layers.
    """

    def __init__(self, of: Dataset, hidden: Width = 32) -> None:
        super().__init__()
        limit_weights(_KERNEL**2 * hidden**2)
        self.hidden, self.shape = hidden, of.splits["train"].images.shape[1:]

    def build(self, features: Tensor) -> None:
        grid, layers = [math.ceil(side / 4) for side in self.shape[1:]], list[nn.Module]()
        channels = features.shape[1]
        if list(features.shape[2:]) != grid:
            channels, inputs = self.hidden, features[0].numel()
            limit_weights(inputs * channels * math.prod(grid))
            layers += [nn.Flatten(), nn.Linear(inputs, channels * math.prod(grid)), nn.Unflatten(1, (channels, *grid))]
        widths = [self.hidden, self.hidden, self.hidden, math.ceil(self.hidden / 2), self.shape[0]]
        for depth, (inputs, outputs) in enumerate(zip([channels, *widths], widths, strict=False)):
            stride = 1 if depth < 3 else 2
            layers += [nn.ConvTranspose2d(inputs, outputs, _KERNEL, stride, _PADDING, stride - 1), nn.PReLU()]
        self.layers = nn.Sequential(*layers[:-1], nn.Sigmoid())

    def forward(self, features: Features) -> Image:
        images: Tensor = self.layers(features)
        return images[:, :, : self.shape[1], : self.shape[2]]
