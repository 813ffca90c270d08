"""Joins what was heard of one frame in several ways."""

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import LLR


class LLRSum(Block, type="llr_sum"):
    """Adds the LLRs of the same bits from two antennas or rounds: Chase combining. `earlier` may have no wire."""

    def forward(self, llr: LLR, earlier: LLR | None = None) -> LLR:
        if earlier is not None and earlier.values.shape != llr.values.shape:
            raise LinkError(f"{llr.describe()} LLRs cannot be added to {earlier.describe()}.")
        return LLR(llr.values if earlier is None else llr.values + earlier.values)
