"""What the engine puts between the rounds of a hierarchical block that examples can leave early."""

from typing import Any

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.lengths import by_length
from linksim.simulator.protocol.ports import Anything, Bits, Features, changed, describe, lengths_of, tensors_in


class Unfinished(Block):
    """Hands a round the examples that are not done. The others are absent."""

    type_name = "unfinished"
    reads_lengths = stays_finite = True
    ignores = ("done",)

    def length_after(self, length: int) -> int:
        return length

    def forward(self, value: Anything, done: Bits | Features) -> Anything:
        if isinstance(done, Bits) and done.valid is not None:
            finished = done.valid
        elif (verdict := tensors_in(done)[0])[0].numel() == 1:
            finished = verdict.flatten() > 0
        elif not lengths_of(done).any():
            finished = lengths_of(done) == 0
        else:
            raise LinkError(
                f"until takes the bits of a crc_check, or one value per example that is positive when it is done, "
                f"not {describe(done)}."
            )
        kept: Anything = changed(value, lengths=lengths_of(value) * (~finished & (lengths_of(done) > 0)))  # type: ignore[arg-type]
        return kept


class Latest(Block):
    """Gives each example its value from the last round in which it took part."""

    type_name = "latest"
    reads_lengths = stays_finite = True

    def forward(self, value: Anything, earlier: Anything) -> Anything:
        latest: Anything = by_length(_first_present, [value, earlier], optional=(True, True))
        return latest


def _first_present(value: Any, earlier: Any) -> Any:
    return earlier if value is None else value
