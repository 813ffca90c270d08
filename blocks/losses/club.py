"""The orthogonality term of TOIB."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from linksim.blocks.base.limits import Positive, Weight, Width, limit_weights
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Label, Loss

_LOG_VARIANCE_BOUND = 3.0  # The estimate divides by the critic's variance, and would overflow without one.
_ON_A_CPU = 2**17  # Values of a group of pairs.


class CLUB(Block, type="club"):
    """The class-conditional CLUB estimate of I(Zi; Zj | W), summed over ordered pairs of users (TOIB, eq. 10).

    W is the label of user i. Each pair has a Gaussian critic q(zj | zi, w), which a private optimiser steps on
    detached features (phase A) before the estimate goes into the loss (phase B). Each feature is standardised over the
    batch, so neither its scale nor its offset changes the estimate.

    - `weight`: its factor in the total loss; alpha in TOIB.
    - `critic`: what phase A raises: the critic's `likelihood`, or the `estimate` itself, as Algorithm 1 of TOIB
      says. The second has no upper bound.
    - `critic_steps`: steps of phase A per batch, M.
    - `critic_lr`: their learning rate.
    - `hidden`: the width of each critic's hidden layer.
    """

    def __init__(
        self,
        weight: Weight = 0.01,
        critic: Literal["likelihood", "estimate"] = "likelihood",
        critic_steps: Annotated[int, Field(ge=1, le=1000)] = 1,
        critic_lr: Positive = 3e-3,
        hidden: Width = 64,
    ) -> None:
        super().__init__()
        self.weight, self.critic, self.hidden = weight, critic, hidden
        self.critic_steps, self.critic_lr = critic_steps, critic_lr
        self._optimizer: torch.optim.Optimizer | None = None

    def build(self, features: list[Tensor], labels: list[Label]) -> None:
        if len(sizes := {each[0].numel() for each in features}) > 1:
            raise LinkError(f"all users need equally many features, not {sorted(sizes)}.")
        if not all(label.classes for label in labels):
            raise LinkError("the labels need their number of classes: pass Label(values, classes).")
        users, (size,) = len(features), sizes
        self.classes = max(label.classes or 0 for label in labels)
        pairs = (~torch.eye(users, dtype=torch.bool)).nonzero()
        self.given, self.target = (nn.Buffer(each.clone(), persistent=False) for each in pairs.T)
        limit_weights(len(pairs) * self.hidden * 2 * size)
        # All critics in one stack, so that a step is a few batched products however many users there are.
        # They need no gradient outside `fit`, so the main backward pass leaves them alone.
        inputs = size + self.classes
        self.first = nn.Parameter(torch.randn(len(pairs), inputs, self.hidden) / inputs**0.5, False)
        self.second = nn.Parameter(torch.randn(len(pairs), self.hidden, 2 * size) / (10 * self.hidden**0.5), False)
        self.bias = nn.Parameter(torch.zeros(len(pairs), 1, 2 * size), False)

    def _groups(self, features: list[Tensor], labels: list[Label]) -> Iterator["_Group"]:
        """On a CPU, a few pairs at a time, whose values stay in the cache."""
        latents = _standardised(torch.stack([user.flatten(1) for user in features]))
        classes = nn.functional.one_hot(torch.stack([each.values for each in labels]), self.classes).to(latents.dtype)
        inputs, count = (
            torch.cat([latents, classes], 2),
            max(1, (_ON_A_CPU if latents.is_cpu else 2**28) // latents[0].numel()),
        )
        stacks = self.given, self.target, self.first, self.second, self.bias
        for given, target, *critics in zip(*(torch.split(each, count) for each in stacks), strict=True):
            mean, log_precision = _predict(inputs.index_select(0, given), *critics)
            yield _Group(mean, log_precision, latents.index_select(0, target), classes.index_select(0, given))

    def _total(self, term: Callable[["_Group"], Tensor], features: list[Tensor], labels: list[Label]) -> Tensor:
        return torch.stack([term(group) for group in self._groups(features, labels)]).sum() / (2 * len(features[0]))

    def fit(self, features: list[Tensor], labels: list[Label]) -> None:
        if not self.built:
            self(features, labels)
        if len(features) < 2:
            return
        self._optimizer = self._optimizer or torch.optim.Adam(self.parameters(), self.critic_lr, fused=True)
        features = [each.detach() for each in features]
        self.requires_grad_(True)
        for _ in range(self.critic_steps):
            (-self._total(_estimate if self.critic == "estimate" else _likelihood, features, labels)).backward()
            self._optimizer.step()
            self._optimizer.zero_grad()
        self.requires_grad_(False)

    def forward(self, features: list[Features], labels: list[Label]) -> Loss:
        return Loss(self._total(_estimate, features, labels), self.weight)


class _Group(NamedTuple):
    """Some pairs' predictions, the features that they predict, and the one-hot classes: [pairs, batch, ...]."""

    mean: Tensor
    log_precision: Tensor
    targets: Tensor
    classes: Tensor


def _standardised(latents: Tensor) -> Tensor:
    """Over the batch. Gradients pass the statistics too, or shrinking the features would seem to lower the estimate."""
    mean = latents.mean(1, keepdim=True)
    centred = latents - mean
    rounding = 1e-10 * mean.detach().square() + 1e-20  # All that a constant feature varies by.
    return centred * (centred.square().mean(1, keepdim=True) + rounding).rsqrt()


def _predict(inputs: Tensor, first: Tensor, second: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    hidden, weights, offsets = (inputs @ first).relu_(), second.chunk(2, 2), bias.chunk(2, 2)
    scale = 1 / _LOG_VARIANCE_BOUND
    bounded = offsets[1].baddbmm(hidden, weights[1], beta=scale, alpha=scale).tanh_()
    return offsets[0].baddbmm(hidden, weights[0]), -_LOG_VARIANCE_BOUND * bounded


def _likelihood(group: _Group) -> Tensor:
    errors = nn.functional.mse_loss(group.mean, group.targets, reduction="none")
    return group.log_precision.sum() - errors.flatten() @ group.log_precision.exp().flatten()


def _estimate(group: _Group) -> Tensor:
    # For a Gaussian critic, the mean over the other samples of a class needs only the class's sums.
    classes = group.classes
    counts = classes @ classes.sum(1)[..., None]
    share = (counts > 1) / (counts - 1).clamp_min(1)  # A class with one sample is skipped.
    first, second = (
        (each * (-counts * share)).baddbmm_(classes * share, classes.mT @ each)
        for each in (group.targets, group.targets * group.targets)
    )
    return second.addcmul(group.mean, first, value=-2).flatten() @ group.log_precision.exp().flatten()
