"""How far a received image is from the sent one, as a loss."""

from torch import Tensor

from linksim.blocks.base.limits import Weight
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Image, Loss


def squared_errors(received: Tensor, sent: Tensor) -> Tensor:
    require_alike(received, sent)
    return (received - sent).square().flatten(1).mean(1)


def require_alike(received: Tensor, sent: Tensor) -> None:
    if received.shape != sent.shape:
        raise LinkError(f"images of shape {list(received.shape[1:])} cannot be compared with {list(sent.shape[1:])}.")


class MeanSquaredError(Block, type="mean_squared_error"):
    """The mean squared difference of the pixels, which run from 0 to 1.

    - `weight`: its factor in the total loss.
    """

    def __init__(self, weight: Weight = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, received: Image, sent: Image) -> Loss:
        return Loss(squared_errors(received, sent).mean(), self.weight)
