"""The optimiser that `train.filter_lr` asks for."""

import torch
from torch import Tensor

from linksim.simulator.protocol.optimizers import offer_optimizer


class OrthogonalMomentum(torch.optim.Optimizer):
    """Muon for convolutions that batch normalisation follows, with filters held at unit mean norm.

    torch.optim.Muon takes matrices only, and works in bfloat16, which most CPUs emulate.
    """

    MOMENTUM = 0.6

    def __init__(self, filters: list[Tensor], lr: float) -> None:
        super().__init__(filters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            velocity.mul_(self.MOMENTUM).add_(weight.grad)
            direction = _orthogonalised(weight.grad.add(velocity, alpha=self.MOMENTUM).flatten(1))
            weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(direction.view(weight.shape), alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Three Newton-Schulz steps, with Muon's coefficients, push the singular values towards 1."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


offer_optimizer("filter_lr", OrthogonalMomentum, suits=lambda weight: weight.dim() == 4)
