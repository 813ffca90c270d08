"""The roles from which the ledger learns what is sent: transmitters, media and receivers."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Direction, Signal
from linksim.simulator.protocol.signature import RunTime

Decibels = Annotated[float, Field(ge=-100, le=200)]
SNR = Annotated[
    RunTime[Decibels | Literal["noiseless"] | None],
    Field(description="Es/N0, the transmit budget over the noise variance per complex use; or `noiseless`."),
]
EbN0 = Annotated[RunTime[Decibels | None], Field(description="Eb/N0, in place of `snr_db`, for a digital signal.")]


class Transmitter(Block):
    """What it gives is ready to be sent. After a medium it is a relay, and opens a transmission of its own."""

    direction: Direction | None = None  # If set, it opens a transmission wherever it stands.

    def length_after(self, length: int) -> int:
        return length


class Receiver(Block):
    """It works on a signal that has arrived, so no medium can follow without a transmitter between."""


class Declaring(Block):
    """Hands its input on, and tells the ledger how to read the wires."""

    is_broadcast: ClassVar[bool] = False  # All the media after it hear one transmission.
    is_side_information: ClassVar[bool] = False  # The receiver may have this without a channel.

    reads_lengths = stays_finite = True

    def length_after(self, length: int) -> int:
        return length


class Medium(Block):
    """A block that stands for the medium. `tx_power` and `channel_uses` are measured at its input."""

    equalizes: ClassVar[bool] = False  # Whether it ends in a receiver that has used the channel's gains.
    is_hardware: ClassVar[bool] = False  # A part of a radio: without noise, it is no hop by itself.
    regenerates: ClassVar[bool] = False  # A whole hop with its own modem, also in a row with other media.

    @property
    def adds_noise(self) -> bool:
        return True

    def length_after(self, length: int) -> int:
        return length

    def energy_after(self, energy: Tensor, sent: Signal) -> Tensor:
        """The energy that leaves the antennas for each frame."""
        return energy


class Channel(Medium):
    """A medium that carries a Signal and adds noise."""

    def __init__(self, snr_db: SNR = None, ebno_db: EbN0 = None) -> None:
        super().__init__()
        if (snr_db is None) == (ebno_db is None):
            raise LinkError("give either snr_db or ebno_db.")
        self.snr_db, self.ebno_db = snr_db, ebno_db

    @property
    def adds_noise(self) -> bool:
        return self.snr_db != "noiseless"

    def noise_variance(self, signal: Signal) -> float:
        """From the stated budget, never from the samples: noise does not adapt to the signal."""
        if self.ebno_db is None:
            assert self.snr_db is not None
            return 0.0 if self.snr_db == "noiseless" else signal.power * 10 ** (-self.snr_db / 10)
        bits = signal.payload_bits or signal.header.payload
        if bits is None or signal.header.mix:
            raise LinkError("ebno_db needs one user's bits, and this signal is analog or shared. Use snr_db.")
        if isinstance(bits, Tensor):  # Frames of one length that hold more or less.
            bits = float(bits.double().mean())
        return signal.power * self.length_after(signal.uses) / (bits or 1) * 10 ** (-self.ebno_db / 10)
