"""Blocks that change nothing, and say how the wires are to be read."""

from linksim.simulator.protocol.medium import Declaring, Transmitter
from linksim.simulator.protocol.ports import Anything, Direction


class Transmit(Declaring, Transmitter, type="transmit"):
    """Opens a transmission in a time slot of its own, with its own channel uses and energy.

    - `direction`: `feedback` is counted apart, as `feedback_uses` and `feedback_power`.
    """

    def __init__(self, direction: Direction = "forward") -> None:
        super().__init__()
        self.direction = direction

    def forward(self, value: Anything) -> Anything:
        return value


class Broadcast(Declaring, type="broadcast"):
    """Says that all the channels after it hear one transmission, as the antennas of one receiver do."""

    is_broadcast = True

    def forward(self, value: Anything) -> Anything:
        return value


class SideInformation(Declaring, type="side_information"):
    """Declares that what passes here may reach a receiver around the channel, without noise or channel uses."""

    is_side_information = True

    def forward(self, value: Anything) -> Anything:
        return value
