"""What travels on a wire. The first axis of every tensor counts examples."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared, look_up
from linksim.simulator.numerics.randomness import complex_normal

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class TensorKind:
    """Gives a meaning to a port that carries a bare real tensor."""

    name: str


Image = Annotated[Tensor, TensorKind("Image")]  # [batch, channels, height, width], from 0 to 1
Features = Annotated[Tensor, TensorKind("Features")]  # [batch, ...]
Logits = Annotated[Tensor, TensorKind("Logits")]  # [batch, classes]
Anything = TypeVar("Anything")  # For a block that hands on whatever kind it gets.


@dataclass(frozen=True)
class Batch:
    """What a source is asked for: `size` examples of a split, from position `start` on."""

    size: int
    split: Split = "train"
    start: int = 0
    seed: int = 0  # The same for every batch and every copy of one source.
    copy: int = 0
    device: torch.device | str = "cpu"
    trial: int | None = None  # In a sweep: how many examples came before, over all passes.


@dataclass(frozen=True)
class Value:
    """The base of the port types that carry more than one tensor. The main tensor is the first field."""

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Self:
        """Wrap a bare tensor, for a block that is called by hand."""
        return cls(tensor)  # type: ignore[call-arg]

    def describe(self) -> str:
        return str(list(tensors_in(self)[0].shape[1:]))

    def flaw(self) -> str | None:
        """What is wrong with this value, if anything. The probe asks, so the answer may be slow."""
        return None


@dataclass(frozen=True)
class Label(Value):
    values: Tensor  # [batch], integers
    classes: int | None = None

    def describe(self) -> str:
        return f"of {self.classes} classes"


@dataclass(frozen=True)
class Gaussian(Value):
    mean: Tensor
    log_variance: Tensor


@dataclass(frozen=True)
class Index(Value):
    """Symbols from an alphabet of `size`."""

    values: Tensor  # [batch, symbols], integers
    size: int | None = None
    soft: Tensor | None = None  # [batch, symbols, size]: probabilities that carry gradients in training
    uniform: bool = False  # Whether all symbols are known to be equally likely.
    payload_bits: float | None = None  # Per example, if padding makes it less than the symbols could hold.
    padding: int = 0  # Bits at the end of the last symbol that only fill it up.

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Self:
        return cls(tensor, uniform=True)

    def describe(self) -> str:
        return f"{super().describe()} of {self.size}"

    def flaw(self) -> str | None:
        if self.values.dim() != 2 or self.values.is_floating_point() or self.size is None:
            return "an Index that lacks its size, or integer values of shape [batch, symbols]"
        if not 0 <= self.values.min() <= self.values.max() < self.size:
            return f"indices outside 0 to {self.size - 1}"
        return None

    def select(self, table: Tensor) -> Tensor:
        """The rows of `table` that the symbols name, with a straight-through gradient to `soft`."""
        if self.size is None and not 0 <= self.values.min() <= self.values.max() < len(table):
            found = f"{self.values.min()} to {self.values.max()}"
            raise LinkError(f"indices run from 0 to {len(table) - 1}, but these run from {found}.")
        rows = look_up(table, self.values)
        if self.soft is None:
            return rows
        # The difference is exactly zero, so the forward value stays hard.
        blend = self.soft @ (torch.view_as_real(table) if table.is_complex() else table).detach()
        nothing = blend - blend.detach()
        return rows + (torch.view_as_complex(nothing) if table.is_complex() else nothing)


@dataclass(frozen=True)
class Bits(Value):
    values: Tensor  # [batch, bits], 0 or 1
    soft: Tensor | None = None  # [batch, bits]: P(1), which carries gradients in training
    uniform: bool = False
    payload_bits: float | None = None
    valid: Tensor | None = None  # [batch]: false for a frame that the receiver knows to be damaged

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Self:
        return cls(tensor, uniform=True)

    @property
    def payload(self) -> float:
        return self.payload_bits or self.values.shape[1]

    def flaw(self) -> str | None:
        binary = self.values.dim() == 2 and bool(((self.values == 0) | (self.values == 1)).all())
        return None if binary else "Bits that are not zeros and ones of shape [batch, bits]"


@dataclass(frozen=True)
class LLR(Value):
    values: Tensor  # [batch, bits]: log P(1) / P(0)


@dataclass(frozen=True)
class Signal(Value):
    """Complex baseband: samples = gain * x + noise, where x is what the modulator sent, at power 1.

    `gain` and `noise_variance` are what the receiver knows. They broadcast against `samples`.
    """

    samples: Tensor  # [batch, channel uses], complex
    gain: Tensor | float = 1.0
    noise_variance: Tensor | float = 0.0  # Per complex use. Other users' signals count as noise.
    power: float = 1.0  # The transmit budget, to which a channel's SNR refers.
    payload_bits: float | None = None  # Per example, for Eb/N0. An analog signal has none.
    stretch: int | None = None  # The gain jumps after every so many uses, as between fades or OFDM symbols.

    def __post_init__(self) -> None:
        if not self.samples.is_complex() or self.samples.dim() != 2:
            raise LinkError(
                "a Signal is a complex tensor of shape [batch, channel uses], "
                f"not {self.samples.dtype} of shape {list(self.samples.shape)}."
            )

    @property
    def uses(self) -> int:
        return self.samples.shape[1]

    def energy(self) -> Tensor:
        """The energy of each example."""
        reals = torch.view_as_real(self.samples.resolve_conj()).flatten(1)
        if reals.requires_grad or self.uses > 4096:  # The norm is twice as fast, but its long sums lose digits.
            return reals.square().sum(1)
        return reals.norm(dim=1).square()  # type: ignore[no-any-return]

    def scaled(self, factor: Tensor | float) -> Self:
        """The signal times a factor that the receiver knows."""
        return dataclasses.replace(
            self,
            samples=self.samples * factor,
            gain=self.gain * factor,
            noise_variance=self.noise_variance * abs_squared(factor),
        )

    def faded(self, gains: Tensor, stretch: int | None = None) -> Self:
        """The signal through known gains, which are smooth within each `stretch` of uses."""
        return dataclasses.replace(self.scaled(gains), stretch=math.gcd(self.stretch or 0, stretch or 0) or None)

    def with_noise(self, variance: float) -> Self:
        """The signal plus white, circular Gaussian noise of this variance per complex use."""
        if not variance:
            return self
        noise = complex_normal(self.samples.shape, variance, self.samples.device)
        return dataclasses.replace(
            self, samples=noise.add_(self.samples), noise_variance=self.noise_variance + variance
        )


@dataclass(frozen=True)
class Loss(Value):
    """A scalar. Training minimises the sum of weight * value, and records each value."""

    value: Tensor
    weight: float = 1.0

    def describe(self) -> str:
        return f"x {self.weight:g}"

    def flaw(self) -> str | None:
        return f"a Loss of shape {list(self.value.shape)}, not a scalar" if self.value.dim() else None


def tensors_in(value: Any) -> list[Tensor]:
    """Every tensor in a port's value, or in a list of them."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, Value):
        return [field for field in vars(value).values() if isinstance(field, Tensor)]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, list | tuple) else []


def detached(value: Any) -> Any:
    if isinstance(value, Value):
        return dataclasses.replace(value, **{name: detached(field) for name, field in vars(value).items()})
    if isinstance(value, list):
        return [detached(item) for item in value]
    return value.detach() if isinstance(value, Tensor) else value


def describe(value: Any) -> str:
    """The shape of one example, and its alphabet if it has one."""
    if isinstance(value, list):
        return f"{len(value)} x {describe(value[0])}"
    if isinstance(value, Tensor):
        return str(list(value.shape[1:]))
    return value.describe() if isinstance(value, Value) else ""
