"""The feature extractors inside encoders and classifiers."""

from contextlib import AbstractContextManager, nullcontext
from typing import Self

import torch
from torch import Tensor, nn


def mixed_precision(network: nn.Module, device: torch.device) -> AbstractContextManager[object]:
    """Convolutions train in bfloat16 where the processor has it. Evaluation is always in single precision."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16) if network.training and native else nullcontext()


class Perceptron(nn.Sequential):
    """Two hidden layers, for inputs without spatial structure."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(
            nn.Flatten(), nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, width), nn.GELU()
        )


class SmallConv(nn.Sequential):
    """Two convolutions and a hidden layer, for images of up to 16 pixels a side."""

    def __init__(self, channels: int, height: int, breadth: int, width: int) -> None:
        super().__init__(
            nn.Conv2d(channels, 16, 3, padding=1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(32 * ((height + 1) // 2) * ((breadth + 1) // 2), width),
            nn.GELU(),
        )


class StagedConv(nn.Module):
    """A fixed whitening layer and stages of two convolutions, after the ideas of airbench (arXiv 2404.00498)."""

    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        patch = 4 * channels
        self.whitening = nn.Buffer(torch.eye(patch).repeat(2, 1).view(2 * patch, channels, 2, 2))
        self.offset = nn.Buffer(torch.zeros(2 * patch))
        self.whitened = nn.Buffer(torch.tensor(False))
        self._starting = True
        layers: list[nn.Module] = [nn.GELU()]
        for inputs, outputs in zip([2 * patch, *widths], widths, strict=False):
            layers += [_convolution(inputs, outputs), nn.MaxPool2d(2), _Normalisation(outputs), nn.GELU()]
            layers += [_convolution(outputs, outputs), _Normalisation(outputs), nn.GELU()]
        self.stages = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> Self:
        self._starting = mode
        return super().train(mode)

    @torch.no_grad()
    def whiten(self, images: Tensor) -> None:
        """Set the first layer to decorrelate the 2 x 2 patches of these images, in both signs."""
        patches = nn.functional.unfold(images, 2).transpose(0, 1).flatten(1).double()
        variances, directions = torch.linalg.eigh(patches.cov())
        filters = (directions / (variances + 3e-5).sqrt()).T
        filters = torch.cat([filters, -filters])
        self.whitening.copy_(filters.view(self.whitening.shape))
        self.offset.copy_(-filters @ patches.mean(1))
        self.whitened.fill_(True)

    def forward(self, images: Tensor) -> Tensor:
        if self._starting and not self.whitened:
            self.whiten(images)
        self._starting = False  # Asking the buffer at every step would make a GPU wait.
        images = images.contiguous(memory_format=torch.channels_last)
        maps: Tensor = nn.functional.conv2d(images, self.whitening, self.offset)
        with mixed_precision(self, images.device):
            maps = self.stages(maps)
        return torch.amax(maps, (2, 3)).float() / 4  # Keeps Adam's first steps on the next layer small.


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    """Starts as the identity on the channels that it can pass through."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight[:inputs])
    return layer


class _Normalisation(nn.BatchNorm2d):
    """Batch normalisation with a bias only. The bias is scaled, since it wants larger steps than the rest."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, momentum=0.2, affine=False)
        self.shift = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        bias = 4 * self.shift
        return nn.functional.batch_norm(
            maps, self.running_mean, self.running_var, torch.ones_like(bias), bias, self.training, 0.2, self.eps
        )
