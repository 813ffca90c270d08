"""What the engine puts between the rounds of a hierarchical block that examples can leave early."""

from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Anything, Bits, Features


class Unfinished(Block):
    """Hands a round the examples that are not done. The others are absent."""

    type_name = "unfinished"

    def forward(self, value: Anything, done: Bits | Features) -> Anything:
        raise NotImplementedError


class Latest(Block):
    """Gives each example its value from the last round in which it took part."""

    type_name = "latest"

    def forward(self, value: Anything, earlier: Anything) -> Anything:
        raise NotImplementedError
