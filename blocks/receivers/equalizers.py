"""Single-tap equalisers."""

from typing import Literal

from linksim.simulator.numerics.arithmetic import inverse
from linksim.simulator.protocol.medium import Receiver
from linksim.simulator.protocol.ports import Signal


class Equalizer(Receiver, type="equalizer"):
    """Undoes the known gain g, and hands on the gain and the noise variance that remain.

    - `method`: `zf` multiplies by 1 / g, and `mmse` by conj(g) / (|g|^2 + noise variance).
    """

    def __init__(self, method: Literal["mmse", "zf"] = "mmse") -> None:
        super().__init__()
        self.method = method

    def forward(self, signal: Signal) -> Signal:
        return signal.scaled(inverse(signal.gain, signal.noise_variance if self.method == "mmse" else 0.0))
