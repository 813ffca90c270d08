"""The optimisers that the trainer steps."""

import torch
from torch import Tensor

from linksim.simulator.language.settings import Training


def make_optimizers(parameters: list[Tensor], settings: Training) -> list[torch.optim.Optimizer]:
    filters = [each for each in parameters if each.dim() == 4 and settings.filter_lr]
    others = [each for each in parameters if not (each.dim() == 4 and settings.filter_lr)]
    optimizers: list[torch.optim.Optimizer] = []
    if others:
        fused = not any(each.is_complex() for each in others)
        optimizers.append(torch.optim.AdamW(others, settings.lr, weight_decay=settings.weight_decay, fused=fused))
    if filters and settings.filter_lr:
        optimizers.append(OrthogonalMomentum(filters, settings.filter_lr))
    return optimizers


def optimizer_state(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """By `parameter number/name`."""
    states = optimizer.state_dict()["state"]
    return {
        f"{number}/{name}": each
        for number in states
        for name, each in states[number].items()
        if isinstance(each, Tensor)
    }


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [each for group in optimizer.param_groups for each in group["params"]]
    states: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        number, _, name = key.partition("/")
        # Fused kernels expect the memory layout of the parameter.
        like = parameter if (parameter := parameters[int(number)]).shape == tensor.shape else tensor
        states.setdefault(int(number), {})[name] = torch.empty_like(like).copy_(tensor)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})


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
