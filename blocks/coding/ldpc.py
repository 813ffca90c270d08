"""The LDPC code of 5G NR."""

import bisect
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from linksim.blocks.coding import ldpc_tensor_decoder
from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, Decoder, PayloadBits
from linksim.blocks.coding.crc import CRC
from linksim.blocks.coding.interleaving import Interleaver
from linksim.blocks.coding.ldpc_graph import TannerGraph, graph_of, is_decodable
from linksim.blocks.coding.scrambling import Scrambler
from linksim.blocks.modulation.bit_packing import BitsToIndex
from linksim.blocks.modulation.modulators import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.devices import has_kernels
from linksim.simulator.protocol.site import Site

_ITERATIONS = 20


class LDPC(Code, type="ldpc"):
    """5G LDPC (3GPP TS 38.212), decoded by sum-product until a codeword's checks hold.

    k runs from 12 to 8448, and to 3840 at rates up to 1/4. The rate runs up to 0.95, and less far for short codes.
    Low rates repeat the circular buffer. The base graph follows from the rate and from k, less the bits of a `crc`
    just before. In training, gradients pass the decoder, which then floods, but not the encoder.

    - `iterations`: the most iterations of the decoder.
    - `schedule`: `layered` needs about half the iterations of `flooding`, Sionna's default.
    - `bits_per_symbol`: for the standard's bit interleaver, which gives the payload the best protected bits of QAM.
      By default it is the modulator's, if `bits_to_index` takes the codewords straight there, or through a
      `scrambler`, and no other code's LLRs are added to theirs. 1 switches it off.
    """

    least_k = 12

    def __init__(
        self,
        k: PayloadBits = None,
        n: CodedBits = None,
        rate: CodeRate = None,
        iterations: Annotated[int, Field(ge=1, le=1000)] = _ITERATIONS,
        schedule: Literal["layered", "flooding"] = "layered",
        bits_per_symbol: Annotated[int, Field(ge=1, le=64)] | None = None,
    ) -> None:
        self.iterations, self.flooding, self.crc_bits = iterations, schedule == "flooding", 0  # `check` reads them.
        super().__init__(k, n, rate)
        self.given_bits_per_symbol, self.bits_per_symbol = bits_per_symbol, bits_per_symbol or 1

    def attach(self, node: Site) -> None:
        takers = list(_takers(node))
        modulators = {
            modulator: taker.block
            for taker in takers
            if isinstance(taker.block, BitsToIndex)
            for modulator in _takers(taker)
            if isinstance(modulator.block, Modulator)
        }
        node.looks_at = [*node.producers, *takers, *modulators]
        self.crc_bits = sum(producer.block.bits for producer in node.producers if isinstance(producer.block, CRC))
        interleavers = [taker.name for taker in takers if isinstance(taker.block, Interleaver) and taker.of]
        if interleavers and self.bits_per_symbol > 1:
            raise LinkError(f"bits_per_symbol and {interleavers[0]} would both interleave. Leave one of them out.")
        if not self.given_bits_per_symbol and not interleavers and _order_is_undone(node, modulators):
            self.bits_per_symbol = max((pack.width for pack in modulators.values()), default=1)

    def settled(self) -> dict[str, Any]:
        return {"bits_per_symbol": self.bits_per_symbol} if self.bits_per_symbol > 1 else {}

    def most_k(self) -> int:
        return 8448 if self.rate > Fraction(1, 4) else 3840

    def graph(self, k: int, n: int) -> TannerGraph:
        payload = k - self.crc_bits  # The base graph is that of TS 38.212, 7.2.2.
        is_small = payload <= 292 or (payload <= 3824 and k <= 3840 and self.rate <= Fraction(67, 100))
        return graph_of(k, n, 2 if is_small or self.rate <= Fraction(1, 4) else 1)

    def check(self, k: int, n: int) -> None:
        if self.rate > Fraction(19, 20):
            raise LinkError(f"5G LDPC has rates up to 0.95, not {float(self.rate):.3g}.")
        if not self.least_k <= k <= self.most_k():
            raise LinkError(f"5G LDPC has k from 12 to {self.most_k()} at this rate, not {k}. Longer payloads are cut.")

        def suffices(sent: int) -> bool:  # Fewer iterations than the default are the user's choice.
            return is_decodable(self.graph(k, sent), max(self.iterations, _ITERATIONS), self.flooding)

        if not suffices(n):
            least = bisect.bisect_left(range(2 * n), True, n, key=suffices)
            raise LinkError(f"with k = {k}, 5G LDPC needs n of at least {least} to decode even without noise, not {n}.")

    def stays_uniform(self, k: int) -> bool:
        _, n = self.sizes(k)
        return k >= 64 and len(self.graph(k, n).sent) == n  # Copies of a bit can meet in a symbol.

    def encode(self, bits: Tensor, n: int) -> Tensor:
        return self.graph(bits.shape[1], n).encode(bits)

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        graph = self.graph(k, ratios.shape[1])
        ratios = graph.combined(ratios.float())
        if ratios.requires_grad or not has_kernels(ratios.device):
            # Where decoding fails, the gradient grows with each step, and flooding has fewer in a row.
            return ldpc_tensor_decoder.decode(graph, ratios, self.iterations, self.flooding or ratios.requires_grad)
        from linksim.blocks.coding import ldpc_decoder

        return ldpc_decoder.decode(graph, ratios, self.iterations, self.flooding)

    def soft_decode(self, ratios: Tensor, k: int) -> Tensor:
        return self.decode(ratios, k)


def _takers(node: Site) -> Iterator[Site]:
    """The blocks that get a node's bits in their order."""
    for consumer in node.consumers:
        yield from _takers(consumer) if consumer.hands_on or isinstance(consumer.block, Scrambler) else [consumer]


def _order_is_undone(code: Site, modulators: Iterable[Site]) -> bool:
    """A user's own decoder knows of no interleaver, and LLRs that meet another code's must be in the same order."""
    seen, newest = set[Site](), {code}
    while (
        newest := {after for node in newest if not isinstance(node.block, Decoder) for after in node.consumers} - seen
    ):
        seen |= newest
    decoders = [
        node for node in seen if isinstance(node.block, Decoder) and node.of and isinstance(node.of.block, LDPC)
    ]
    own = {code.name, *(modulator.name for modulator in modulators)}
    undoing = [*decoders, *(origin for decoder in decoders for origin in _origins(decoder))]
    return bool(decoders) and all(node.of is None or node.of.name in own for node in undoing)


def _origins(node: Site) -> Iterator[Site]:
    """The demodulators whose LLRs reach a node."""
    for tap in node.taps:
        if "LLR" in tap.port.kinds:
            yield from list(_origins(tap.node)) or [tap.node]
