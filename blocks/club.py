"""The orthogonality term of TOIB."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from linksim.blocks.sizes import Positive, Weight, Width, limit_weights
from linksim.simulator.block import Block
from linksim.simulator.errors import LinkError
from linksim.simulator.ports import Features, Label, Loss

_LOG_VARIANCE_BOUND = 3.0  # The estimate divides by the critic's variance, and would overflow without one.


class CLUB(Block, type="club"):
    """The class-conditional CLUB estimate of I(Zi; Zj | W), summed over ordered pairs of users (TOIB, eq. 10).

    W is the label of user i. Each pair has a Gaussian critic q(zj | zi, w), which a private optimiser steps on
    detached features (phase A) before the estimate goes into the loss (phase B).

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

    def _stacked(self, features: list[Tensor], labels: list[Label]) -> tuple[Tensor, Tensor, Tensor]:
        """For each pair: the critic's input, the features that it predicts, and the one-hot classes."""
        latents = torch.stack([each.flatten(1) for each in features])
        classes = nn.functional.one_hot(torch.stack([each.values for each in labels]), self.classes).to(latents.dtype)
        inputs = torch.cat([latents, classes], 2).index_select(0, self.given)
        return inputs, latents.index_select(0, self.target), classes.index_select(0, self.given)

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log variance of each critic, from [pairs, batch, features + classes]."""
        mean, raw = self.bias.baddbmm((inputs @ self.first).relu(), self.second).chunk(2, 2)
        return mean, _LOG_VARIANCE_BOUND * (raw / _LOG_VARIANCE_BOUND).tanh()

    def _estimate(self, inputs: Tensor, targets: Tensor, classes: Tensor) -> Tensor:
        mean, log_variance = self.predict(inputs)
        # For a Gaussian critic, the mean over the other samples of a class needs only the class's sums.
        counts = classes @ classes.sum(1)[..., None]
        share = (counts > 1) / (counts - 1).clamp_min(1)  # A class with one sample is skipped.
        powers = torch.cat([targets, targets.square()], 2)
        first, second = ((classes @ (classes.mT @ powers) - counts * powers) * share).chunk(2, 2)
        return ((second - 2 * mean * first) * (-log_variance).exp()).sum() / (2 * inputs.shape[1])

    def fit(self, features: list[Tensor], labels: list[Label]) -> None:
        if not self.built:
            self(features, labels)
        if len(features) < 2:
            return
        self._optimizer = self._optimizer or torch.optim.Adam(self.parameters(), self.critic_lr, fused=True)
        inputs, targets, classes = (each.detach() for each in self._stacked(features, labels))
        self.requires_grad_(True)
        for _ in range(self.critic_steps):
            if self.critic == "estimate":
                loss = -self._estimate(inputs, targets, classes)
            else:
                mean, log_variance = self.predict(inputs)
                loss = ((targets - mean).square() * (-log_variance).exp() + log_variance).sum() / (2 * inputs.shape[1])
            loss.backward()
            self._optimizer.step()
            self._optimizer.zero_grad()
        self.requires_grad_(False)

    def forward(self, features: list[Features], labels: list[Label]) -> Loss:
        return Loss(self._estimate(*self._stacked(features, labels)), self.weight)
