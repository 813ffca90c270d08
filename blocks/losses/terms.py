"""Task losses and rate terms."""

import torch
from torch import Tensor, nn

from linksim.blocks.base.limits import Fraction, Weight
from linksim.blocks.source_coding.quantizers import SampledQuantizer, VectorQuantizer
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import LLR, Bits, Features, Gaussian, Index, Label, Logits, Loss


def require_same_classes(logits: Tensor, label: Label) -> None:
    if logits.dim() != 2 or label.classes not in (None, logits.shape[1]):
        raise LinkError(f"the logits have shape {list(logits.shape[1:])}, but the labels have {label.classes} classes.")


class CrossEntropy(Block, type="cross_entropy"):
    """The mean of -log q(label), in nats.

    - `weight`: its factor in the total loss.
    - `smoothing`: the share of each label that is spread over all classes.
    """

    def __init__(self, weight: Weight = 1.0, smoothing: Fraction = 0.0) -> None:
        super().__init__()
        self.weight, self.smoothing = weight, smoothing

    def forward(self, logits: Logits, label: Label) -> Loss:
        require_same_classes(logits, label)
        return Loss(nn.functional.cross_entropy(logits, label.values, label_smoothing=self.smoothing), self.weight)


class BinaryCrossEntropy(Block, type="binary_cross_entropy"):
    """The mean of -log q(bit), in nats. It trains a constellation for bitwise decoding.

    - `weight`: its factor in the total loss.
    """

    def __init__(self, weight: Weight = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, received: LLR | Bits, sent: Bits) -> Loss:
        if received.values.shape != sent.values.shape:
            raise LinkError(f"{received.describe()} bits cannot be compared with {sent.describe()}.")
        if isinstance(received, LLR):
            logits = received.values
        else:
            logits = (received.values.float() if received.soft is None else received.soft).logit(1e-6)
        kept = slice(None) if received.header.sent is None else received.header.sent
        return Loss(
            nn.functional.binary_cross_entropy_with_logits(logits[:, kept], sent.values[:, kept].float()), self.weight
        )


class GaussianKL(Block, type="gaussian_kl"):
    """KL(posterior || N(0, I)) in nats, summed over the features and averaged over the examples.

    - `weight`: its factor in the total loss; beta in TOIB.
    """

    def __init__(self, weight: Weight = 0.01) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, posterior: Gaussian) -> Loss:
        terms = posterior.mean.square() + posterior.log_variance.exp() - posterior.log_variance - 1
        return Loss(terms.sum() / (2 * len(terms)), self.weight)


class Commitment(Block, type="commitment"):
    """The VQ-VAE terms: mean squared distance, which pulls codewords to features and features to codewords.

    - `of`: the quantizer.
    - `weight`: its factor in the total loss.
    - `beta`: the pull on the features, relative to that on the codewords.
    """

    def __init__(self, of: VectorQuantizer, weight: Weight = 1.0, beta: Weight = 0.25) -> None:
        super().__init__()
        self.of, self.weight, self.beta = of, weight, beta

    def forward(self, features: Features, index: Index) -> Loss:
        chosen = nn.functional.embedding(index.values, self.of.codebook).view(features.shape)
        distance = nn.functional.mse_loss
        return Loss(distance(chosen, features.detach()) + self.beta * distance(features, chosen.detach()), self.weight)


class IndexRate(Block, type="index_rate"):
    """KL(q(index | example) || q(index)) in nats, summed over the symbols: the rate term of a discrete VIB.

    The prior of each symbol is the batch's marginal, which makes the bound on I(example; index) tightest.

    - `of`: the sampled quantizer whose input this gets.
    - `weight`: its factor in the total loss.
    """

    def __init__(self, of: SampledQuantizer, weight: Weight = 1e-3) -> None:
        super().__init__()
        self.of, self.weight = of, weight

    def forward(self, features: Features) -> Loss:
        logs = self.of.logits(features).log_softmax(2)
        shares = logs.exp()
        prior = shares.mean(0).clamp_min(1e-30).log()
        return Loss((shares * (logs - prior)).sum() / len(logs), self.weight)


class IndexEntropy(Block, type="index_entropy"):
    """Minus the entropy of q(index | example) in nats, summed over the symbols: the robust bottleneck of DT-JSCC.

    - `of`: the sampled quantizer whose input this gets.
    - `weight`: its factor in the total loss; lambda in DT-JSCC.
    """

    def __init__(self, of: SampledQuantizer, weight: Weight = 1e-3) -> None:
        super().__init__()
        self.of, self.weight = of, weight

    def forward(self, features: Features) -> Loss:
        logs = self.of.logits(features).log_softmax(2)
        return Loss(torch.sum(logs.exp() * logs) / len(logs), self.weight)
