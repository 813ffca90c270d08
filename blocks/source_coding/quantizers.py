"""From features to codeword indices, and back."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from linksim.blocks.base.alphabet import HasAlphabet
from linksim.blocks.base.limits import Alphabet, Positive, limit_values, limit_weights
from linksim.blocks.modulation.modulators import modulator_after
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block, Exhibit, Showing
from linksim.simulator.protocol.header import BLANK
from linksim.simulator.protocol.ports import Features, Index, lengths_of
from linksim.simulator.protocol.site import Site

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Codewords = Annotated[Alphabet, Field(description="the number of codewords, K.")]
Estimator = Annotated[
    Literal["chain", "classic"],
    Field(
        description="how gradients cross the link in training. `chain` sends soft weights beside the hard indices, "
        "through the real modulator, channel and demodulator. `classic` copies the gradient at the "
        "lookup's output to this block's input."
    ),
]
Temperature = Annotated[Positive, Field(description="how soft those weights are.")]
Start = Annotated[
    Literal["constellation", "random"],
    Field(
        description="`constellation` starts the codewords as a noisy image of the points of the modulator that this "
        "block feeds, so that a symbol error between neighbours is a small error in the features. "
        "`random` starts them as noise alone, and applies also where no modulator of this size follows "
        "directly."
    ),
]


class VectorQuantizer(HasAlphabet, type="vector_quantizer"):
    """Replaces each vector along the last axis by the index of the nearest codeword."""

    def __init__(
        self,
        size: Codewords,
        estimator: Estimator = "chain",
        temperature: Temperature = 1.0,
        init: Start = "constellation",
    ) -> None:
        super().__init__()
        self._size, self.estimator, self.temperature, self.init = size, estimator, temperature, init
        self._points: Tensor | None = None

    @property
    def size(self) -> int:
        return self._size

    def attach(self, node: Site) -> None:
        if self.init == "constellation" and (modulator := modulator_after(node, self.size)):
            self._points = modulator.constellation.coordinates.detach().cpu()

    def summary(self) -> str:
        return "codebook starts " + ("at random" if self._points is None else "from the constellation")

    def build(self, features: Tensor) -> None:
        if features.dim() < 3:
            raise LinkError(f"this takes features of shape [symbols, dim], not {list(features.shape[1:])}.")
        self.shape = features.shape[1:]
        self.spread = math.sqrt(self.shape[-1])  # Of a product of two random vectors.
        limit_weights(self.size * self.shape[-1])
        limit_values(self.shape[:-1].numel() * self.size)
        start = torch.randn(self.size, self.shape[-1]) / 10
        if self._points is not None:
            start += self._points @ torch.randn(2, self.shape[-1]) / 2
        self.codebook = nn.Parameter(start)

    def forward(self, features: Features) -> Index:
        vectors = features.flatten(1, -2)
        # Minus half the squared distance, but for a term that all codewords share.
        scores = nn.functional.linear(vectors, self.codebook, self.codebook.square().sum(1) / -2)
        classic = self.training and self.estimator == "classic"
        soft = (scores / (self.temperature * self.spread)).softmax(2) if self.training and not classic else None
        return Index(scores.argmax(2), self.size, soft, header=self.noted(vectors) if classic else BLANK)

    @torch.no_grad()
    def files(self, name: str, points: Sequence[Showing]) -> dict[str, Exhibit]:
        (features,) = next(points[-1][1])
        index = self(features)
        counts = index.values[lengths_of(index) > 0].flatten().bincount(minlength=self.size)

        def draw(figure: "Figure") -> None:
            axes = figure.add_subplot()
            axes.stairs((100 * counts / counts.sum()).tolist(), [n - 0.5 for n in range(self.size + 1)], fill=True)
            title = f"{int((counts > 0).sum())} of {self.size} in use, over {int(counts.sum()):,} symbols"
            axes.set(xlabel="codeword", ylabel="share of symbols (%)", title=title)
            axes.locator_params("x", integer=True)

        return {f"{name}-codewords": draw}


class SampledQuantizer(VectorQuantizer, type="sampled_quantizer"):
    """Draws each index from a softmax of the vector's products with the codewords (Gumbel-softmax).

    Evaluation sends the most likely index.
    """

    def logits(self, features: Tensor) -> Tensor:
        return features.flatten(1, -2) @ (self.codebook.T / self.spread)

    def forward(self, features: Features) -> Index:
        logits = self.logits(features)
        if not self.training:
            return Index(logits.argmax(2), self.size)
        logits = logits - torch.rand_like(logits).clamp_min_(1e-20).log_().neg_().log_()
        soft = (logits / self.temperature).softmax(2)
        if self.estimator == "classic":
            return Index(logits.argmax(2), self.size, header=self.noted(soft @ self.codebook.detach()))
        return Index(logits.argmax(2), self.size, soft)


class CodebookLookup(Block, type="codebook_lookup"):
    """Replaces each index by its codeword.

    - `of`: the quantizer whose codebook it shares.
    - `weighted`: take the mean of the codewords under the demodulator's posterior instead.
      The demodulator needs `posterior: true`.
    """

    def __init__(self, of: VectorQuantizer, weighted: bool = False) -> None:
        super().__init__()
        self.of, self.weighted = of, weighted

    def forward(self, index: Index) -> Features:
        symbols = self.of.shape[:-1].numel()
        if index.size not in (None, self.of.size) or index.values.shape[1] != symbols:
            raise LinkError(
                f"the quantizer gave {symbols} indices of {self.of.size}, but this gets {index.values.shape[1]} "
                f"of {index.size}. Undo each index_to_bits and bits_to_index, with of on both."
            )
        if not self.weighted:
            vectors = index.select(self.of.codebook)
        elif index.soft is not None:
            vectors = index.soft @ self.of.codebook
        else:
            raise LinkError("weighted needs a posterior. Give the demodulator posterior: true.")
        # Under the classic estimator, the quantizer notes what takes this gradient.
        if self.training and (stand_in := self.of.note_on(index)) is not None:
            vectors = vectors + (stand_in - stand_in.detach())
        if index.header.sent is not None:
            vectors = vectors * index.header.sent[:, None]
        return vectors.view(len(vectors), *self.of.shape)
