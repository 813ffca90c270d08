"""The geometry and Gray labels of QAM and PSK, each of unit mean power."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import look_up
from linksim.simulator.numerics.devices import has_kernels


class Constellation(nn.Module):
    """`points[i]` is the point with label i."""

    def __init__(self, points: Tensor) -> None:
        super().__init__()
        self.order = len(points)
        self.coordinates = nn.Buffer(torch.view_as_real(points).float(), persistent=False)
        # The points' shares on the validation split, if a receiver asked the modulator for them.
        self.priors = torch.full((self.order,), 1 / self.order, dtype=torch.float64, device="cpu")

    @property
    def points(self) -> Tensor:
        return torch.view_as_complex(self.coordinates)

    spacing: float  # The distance between nearest points.

    def nearest(self, samples: Tensor) -> Tensor:
        """The label of the point nearest to each sample."""
        points = self.coordinates.detach()
        parts = torch.split(torch.view_as_real(samples).reshape(-1, 2), 2**22 // self.order)
        offsets = points.square().sum(1) / -2
        return torch.cat([nn.functional.linear(part, points, offsets).argmax(1) for part in parts]).view(samples.shape)


def gray_code(count: int) -> Tensor:
    positions = torch.arange(count)
    return positions ^ (positions >> 1)


class QAMGrid(Constellation):
    """As in 3GPP TS 38.211, the even bits of a label, from the top, choose I and the odd bits choose Q."""

    def __init__(self, order: int) -> None:
        bits = order.bit_length() - 1
        columns, rows = 2 ** ((bits + 1) // 2), 2 ** (bits // 2)
        labels = torch.zeros(columns, rows, dtype=torch.int64)
        for bit in range(bits):
            levels = rows if bit % 2 else columns
            # Along an axis, from the most negative level up, the 3GPP labels are these.
            axis_labels = gray_code(levels) ^ (levels - 1)
            value = (axis_labels >> (levels.bit_length() - 2 - bit // 2)) & 1
            labels += (value[None, :] if bit % 2 else value[:, None]) << (bits - 1 - bit)
        spacing = math.sqrt(12 / (columns**2 + rows**2 - 2))
        real, imaginary = ((torch.arange(n, dtype=torch.float64) - (n - 1) / 2) * spacing for n in labels.shape)
        grid = torch.complex(*torch.meshgrid(real, imaginary, indexing="ij"))
        super().__init__(grid.flatten()[labels.flatten().argsort()])
        self.spacing = spacing
        self.labels = nn.Buffer(labels.int(), persistent=False)

    def levels(self, axis: int) -> Tensor:
        """Along I or Q, from the most negative up."""
        count = self.labels.shape[axis]
        return (torch.arange(count, device=self.labels.device) - (count - 1) / 2) * self.spacing

    def nearest(self, samples: Tensor) -> Tensor:
        columns, rows = self.labels.shape
        pairs = torch.view_as_real(samples.detach()).float().contiguous()
        if has_kernels(pairs.device):
            from linksim.blocks.modulation.grid_kernel import grid_cells

            cells = self.labels.new_empty(samples.shape)
            grid_cells(pairs.view(-1).numpy(), np.float32(1 / self.spacing), columns, rows, cells.view(-1).numpy())
        else:
            column, row = (pairs / self.spacing).floor_().nan_to_num_().unbind(-1)
            cells = (column + columns // 2).clamp_(0, columns - 1) * rows + (row + rows // 2).clamp_(0, rows - 1)
        return look_up(self.labels.flatten(), cells)


class PSKRing(Constellation):
    """Label 0 lies at phase 0, and the labels follow the Gray code anticlockwise."""

    def __init__(self, order: int) -> None:
        labels = gray_code(order)
        phases = labels.argsort().double() * (2 * math.pi / order)
        super().__init__(torch.polar(torch.ones_like(phases), phases))
        self.spacing = 2 * math.sin(math.pi / order)
        self.labels = nn.Buffer(labels.int(), persistent=False)

    def nearest(self, samples: Tensor) -> Tensor:
        phases = torch.atan2(samples.imag.contiguous(), samples.real.contiguous())
        places = phases.mul_(self.order / (2 * math.pi)).round_().int().bitwise_and_(self.order - 1)
        return look_up(self.labels, places)


class LearnedPoints(Constellation):
    """Points that training moves, from those of another constellation."""

    def __init__(self, start: Constellation) -> None:
        super().__init__(start.points)
        self.spacing = start.spacing
        del self.coordinates
        self.coordinates = nn.Parameter(start.coordinates.clone())  # type: ignore[assignment]


class GivenPoints(Constellation):
    """Any points, in the order of their labels."""

    def __init__(self, coordinates: list[tuple[float, float]]) -> None:
        given = torch.tensor(coordinates, dtype=torch.float64)
        if len(given.unique(dim=0)) < len(given):
            raise LinkError("points holds one point twice, and no receiver could tell the two apart.")
        given /= given.square().sum(1).mean().sqrt()
        super().__init__(torch.view_as_complex(given))
        self.spacing = float(torch.pdist(given).min())
