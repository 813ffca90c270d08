"""What the features hold, and how the users' features lie to each other."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Label
from linksim.simulator.protocol.tallies import Mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWN = 1000


class LatentOverlap(Block, type="latent_overlap"):
    """The mean |cosine| between the features of two different users: 0 if they are orthogonal.

    It also draws a t-SNE map of the validation split's features, with a colour per class and a marker per user.
    """

    figure_name = "tsne"

    def forward(self, features: list[Features], labels: list[Label]) -> Mean:
        if len(sizes := {each[0].numel() for each in features}) > 1:
            raise LinkError(f"all users need equally many features, not {sorted(sizes)}.")
        units = nn.functional.normalize(torch.stack([each.flatten(1) for each in features], 1), dim=2)
        pairs = max(1, math.comb(len(features), 2))
        return Mean((units @ units.mT).triu(1).abs().sum((1, 2)) / pairs, best="lowest")

    def needs_calibration(self) -> bool:
        return self.built

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        per_user = max(2, _DRAWN // len(batches[0][0]))
        self.latents = torch.cat([torch.stack(each).flatten(2) for each, _ in batches], 1)[:, :per_user].cpu()
        labels = [torch.stack([label.values for label in each]) for _, each in batches]
        self.labels = torch.cat(labels, 1)[:, :per_user].cpu()

    def draw(self, axes: "Axes") -> None:
        from sklearn.manifold import TSNE

        places = TSNE(random_state=0).fit_transform(self.latents.flatten(0, 1).numpy())
        for user, (own, labels) in enumerate(zip(places.reshape(*self.labels.shape, 2), self.labels, strict=True)):
            marker = "ox^s+Dv*"[user % 8]
            axes.scatter(
                own[:, 0], own[:, 1], 7, labels % 10, marker=marker, cmap="tab10", vmin=0, vmax=9, linewidths=0.5
            )
            axes.scatter([], [], 12, "0.3", marker=marker, label=f"user {user + 1}")
        axes.set(xticks=[], yticks=[], title="t-SNE; a colour per class")
        axes.figure.legend(loc="outside lower center", ncols=4, frameon=False)


class InformationChange(Block, type="information_change"):
    """Estimates I(received; label) - I(sent; label) in bits: the delta MI of WS-DC.

    Each term is the lower bound H(label) - cross-entropy of a linear classifier, fitted on the validation split
    at each sweep point. The true difference is at most 0; a difference of two bounds need not be.
    """

    def needs_calibration(self) -> bool:
        return True

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        sent, received, labels = zip(*batches, strict=True)
        truths = torch.cat([label.values for label in labels])
        classes = labels[0].classes or int(truths.max()) + 1
        self.probes = [_LinearProbe(torch.cat(each).flatten(1), truths, classes) for each in (sent, received)]

    def forward(self, sent: Features, received: Features, label: Label) -> Mean:
        if not hasattr(self, "probes"):
            raise LinkError("call calibrate first, with a list of (sent, received, label).")
        before, after = (
            nn.functional.cross_entropy(probe.logits(each.flatten(1)), label.values, reduction="none")
            for probe, each in zip(self.probes, (sent, received), strict=True)
        )
        return Mean((before - after) / math.log(2), best="highest")


class _LinearProbe:
    """Logistic regression with a ridge, on features of unit total variance."""

    RIDGE = 1e-4

    def __init__(self, features: Tensor, labels: Tensor, classes: int) -> None:
        self.centre = features.mean(0)
        self.scale = (features - self.centre).square().sum(1).mean().clamp_min(1e-20).rsqrt()
        inputs = (features - self.centre) * self.scale
        self.weight = features.new_zeros(classes, features.shape[1], requires_grad=True)
        self.bias = features.new_zeros(classes, requires_grad=True)
        optimizer = torch.optim.LBFGS([self.weight, self.bias], max_iter=40, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            fit = nn.functional.cross_entropy(nn.functional.linear(inputs, self.weight, self.bias), labels)
            total = fit + self.RIDGE * self.weight.square().sum()
            total.backward()
            return total

        optimizer.step(loss)

    def logits(self, features: Tensor) -> Tensor:
        return nn.functional.linear((features - self.centre) * self.scale, self.weight.detach(), self.bias.detach())
