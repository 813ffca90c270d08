"""The baseline "classify, then send the label"."""

import math

import torch
from torch import Tensor

from linksim.blocks.base.limits import Width
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Logits, Signal


class LabelModulator(Block, type="label_modulator"):
    """Sends the most likely class as a corner of a regular simplex, the code with the greatest least distance.

    - `symbols`: channel uses per example, at least half of one less than the number of classes.
    """

    def __init__(self, symbols: Width) -> None:
        super().__init__()
        self.symbols = symbols

    def build(self, logits: Tensor) -> None:
        classes, reals = logits.shape[1], 2 * self.symbols
        if reals < classes - 1:
            raise LinkError(f"{classes} classes need at least {classes // 2} symbols, not {self.symbols}.")
        # Cosines without the constant one form the simplex; another set spreads it over all the uses.
        words = _cosines(classes, classes)[1:].T @ _cosines(classes - 1, reals)
        words *= math.sqrt(self.symbols) / words.norm(dim=1, keepdim=True)
        self.words = torch.nn.Buffer(words.view(classes, -1, 2), persistent=False)

    def forward(self, logits: Logits) -> Signal:
        return Signal(torch.view_as_complex(self.words[logits.argmax(1)]), payload_bits=math.log2(len(self.words)))


class LabelDemodulator(Block, type="label_demodulator"):
    """Scores each class by the log-likelihood of its codeword, knowing the channel's gain.

    - `of`: the label modulator.
    """

    def __init__(self, of: LabelModulator) -> None:
        super().__init__()
        self.of = of

    def forward(self, signal: Signal) -> Logits:
        words, device = torch.view_as_complex(self.of.words), signal.samples.device
        variance = torch.as_tensor(signal.noise_variance, device=device).clamp_min(1e-12)
        gain = torch.as_tensor(signal.gain, device=device)
        matched = signal.samples * gain.conj() / variance
        strength = (gain.abs().square() / variance).expand(matched.shape)
        return 2 * (matched @ words.conj().T).real - strength @ words.abs().square().T


def _cosines(rows: int, count: int) -> Tensor:
    """The first rows of the orthonormal DCT-II matrix."""
    waves = torch.cos(math.pi / count * torch.arange(rows)[:, None] * (torch.arange(count) + 0.5))
    return torch.nn.functional.normalize(waves)
