"""The LDPC code of 5G NR."""

from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from linksim.blocks.base.sionna_adapter import channel_codes
from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, PayloadBits
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.devices import has_kernels


class LDPC(Code, type="ldpc"):
    """5G LDPC (3GPP TS 38.212), decoded by belief propagation.

    k runs from 12 to 8448, and to 3824 below rate 1/3. The rate runs from 1/5 to 0.95, and less far for short
    codes. In training, gradients pass the decoder, which then floods, but not the encoder.

    - `iterations`: the most iterations of the decoder.
    - `schedule`: `layered` needs about half the iterations of `flooding`, Sionna's default. On a CPU it runs in
      linksim's own fast decoder, which stops a codeword once its checks hold.
    """

    least_k = 12

    def __init__(
        self,
        k: PayloadBits = None,
        n: CodedBits = None,
        rate: CodeRate = None,
        iterations: Annotated[int, Field(ge=1, le=1000)] = 20,
        schedule: Literal["layered", "flooding"] = "layered",
    ) -> None:
        super().__init__(k, n, rate)
        self.iterations, self.schedule = iterations, schedule

    def most_k(self) -> int:
        return 8448 if self.rate >= Fraction(1, 3) else 3824

    def check(self, k: int, n: int) -> None:
        if not Fraction(1, 5) <= self.rate <= Fraction(19, 20):
            raise LinkError(f"5G LDPC has rates from 0.2 to 0.95, not {float(self.rate):.3g}.")
        if not self.least_k <= k <= self.most_k():
            raise LinkError(f"5G LDPC has k from 12 to {self.most_k()} at this rate, not {k}. Longer payloads are cut.")

    def stays_uniform(self, k: int) -> bool:
        return k >= 64

    def encode(self, bits: Tensor, n: int) -> Tensor:
        from linksim.blocks.coding.ldpc_graph import graph_of

        graph = graph_of(bits.shape[1], n)  # It also refuses a code that cannot be decoded.
        if has_kernels(bits.device):
            return graph.encode(bits)
        coded: Tensor = channel_codes.ldpc_encoder(bits.shape[1], n, bits.device)(bits.float())
        return coded

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        n, schedule = ratios.shape[1], "flooding" if ratios.requires_grad else self.schedule
        if has_kernels(ratios.device) and schedule == "layered":
            from linksim.blocks.coding.ldpc_graph import graph_of

            return graph_of(k, n).decode(ratios, self.iterations)
        decoded: Tensor = channel_codes.ldpc_decoder(k, n, self.iterations, schedule, ratios.device)(ratios)
        return decoded
