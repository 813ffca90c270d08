"""Optimisers that blocks bring along for some of the weights."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from torch.optim import Optimizer


class Offer(NamedTuple):
    make: Callable[[list[Tensor], float], Optimizer]
    suits: Callable[[Tensor], bool]


offers: dict[str, Offer] = {}  # By the key of `train` that has its learning rate.


def offer_optimizer(
    key: str, make: Callable[[list[Tensor], float], Optimizer], suits: Callable[[Tensor], bool]
) -> None:
    offers[key] = Offer(make, suits)
