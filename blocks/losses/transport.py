"""Optimal transport between discrete distributions."""

import math
import os
import sys

import torch
from torch import Tensor

_DIRECTIONS = 16


def exact_cost(sources: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """W1 from equally weighted vectors to weighted points, with gradients to all three."""
    if "tensorflow" not in sys.modules:  # POT would import it just because it is installed, which takes seconds.
        os.environ.setdefault("POT_BACKEND_DISABLE_TENSORFLOW", "1")
    import ot

    distances = torch.cdist(sources, points).double().cpu()
    target = weights.double().cpu()
    mass = torch.full((len(sources),), 1 / len(sources), dtype=torch.float64, device="cpu")
    cost: Tensor = ot.emd2(mass, target / target.sum(), distances, numItermax=10**8)
    return cost.to(sources)


def line_cost(first: Tensor, second: Tensor, places: Tensor) -> Tensor:
    """W1 between weights [..., K] at `places` [lines, K], averaged over the lines."""
    places, order = places.sort(1)
    surplus = (first - second)[..., order].cumsum(-1)[..., :-1]
    return (surplus.abs() * places.diff(dim=1)).sum(-1).mean(-1)


def projections(points: Tensor) -> Tensor:
    """Complex points along evenly spread directions, for `line_cost`: that gives the sliced W1 of the plane.

    They are scaled so that two point masses one unit apart cost 1. No direction is an axis or a diagonal,
    along which the points of a grid would hide behind each other.
    """
    angles = (torch.arange(_DIRECTIONS, device=points.device)[:, None] + 0.2113) * (math.pi / _DIRECTIONS)
    return (points.real * angles.cos() + points.imag * angles.sin()) * (math.pi / 2)
