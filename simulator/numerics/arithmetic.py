"""Small steps on tensors that many blocks share."""

import torch
from torch import Tensor

from linksim.simulator.numerics.devices import has_kernels


def look_up(table: Tensor, indices: Tensor) -> Tensor:
    """table[indices], by the fastest route."""
    if table.dim() == 1 and has_kernels(table.device) and not table.requires_grad:
        from linksim.simulator.numerics.kernels import take

        taken = table.new_empty(indices.shape)
        flat = (each.view(-1).numpy() for each in (table, indices.int().contiguous(), taken))
        if take(*flat):
            return taken
    return table.index_select(0, indices.flatten().int()).view(*indices.shape, *table.shape[1:])


def spread(number: Tensor | float, samples: Tensor) -> Tensor:
    return torch.as_tensor(number, device=samples.device).expand(samples.shape)


def abs_squared(number: Tensor | float) -> Tensor | float:
    if isinstance(number, Tensor) and number.is_complex():
        return number.real.square() + number.imag.square()
    return number * number


def inverse(gain: Tensor | float, regulariser: Tensor | float = 0.0) -> Tensor | float:
    """conj(gain) / (|gain|^2 + regulariser), which stays finite in a perfect fade."""
    return (gain.conj() if isinstance(gain, Tensor) else gain) * (1 / (abs_squared(gain) + regulariser + 1e-30))
