"""What blocks that make or take indices have in common."""

from linksim.simulator.protocol.block import Block


class HasAlphabet(Block):
    @property
    def size(self) -> int:
        raise NotImplementedError
