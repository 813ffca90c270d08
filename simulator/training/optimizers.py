"""The optimisers that the trainer steps."""

import torch
from torch import Tensor

from linksim.simulator.language.settings import Training
from linksim.simulator.protocol.optimizers import offers


def make_optimizers(parameters: list[Tensor], settings: Training) -> list[torch.optim.Optimizer]:
    optimizers = []
    for key, offer in offers.items():
        if (rate := getattr(settings, key)) and (suited := list(filter(offer.suits, parameters))):
            optimizers.append(offer.make(suited, rate))
            parameters = [weight for weight in parameters if not offer.suits(weight)]
    if parameters:
        fused = not any(weight.is_complex() for weight in parameters)
        optimizers.insert(
            0, torch.optim.AdamW(parameters, settings.lr, weight_decay=settings.weight_decay, fused=fused)
        )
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
