"""What travels on a wire. The first axis of every tensor counts examples."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared, look_up
from linksim.simulator.numerics.randomness import complex_normal
from linksim.simulator.protocol.header import BLANK, Header

FEW_EXAMPLES = 3  # In the batch that builds a link.

Split = Literal["train", "validation", "test"]
Direction = Literal["forward", "feedback"]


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

    is_sequence: ClassVar[bool] = False  # Whether the second axis can be shorter for some examples.

    lengths: Tensor | None = field(default=None, kw_only=True)  # [batch]; 0 for an example that is absent
    header: Header = field(default=BLANK, kw_only=True, repr=False, compare=False)

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Self:
        """Wrap a bare tensor, for a block that is called by hand."""
        return cls(tensor)  # type: ignore[call-arg]

    def describe(self) -> str:
        return str(list(tensors_in(self)[0].shape[1:]))

    def flaw(self) -> str | None:
        """What is wrong with this value, if anything. The probe asks, so the answer may be slow."""
        if self.lengths is None:
            return None
        if self.lengths.shape != tensors_in(self)[0].shape[:1] or self.lengths.is_floating_point():
            return "lengths that are not one whole number for each example"
        return None if 0 <= self.lengths.min() <= self.lengths.max() <= width_of(self) else "lengths that do not fit"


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

    is_sequence = True

    values: Tensor  # [batch, symbols], integers
    size: int | None = None
    soft: Tensor | None = None  # [batch, symbols, size]: probabilities that carry gradients in training
    uniform: bool = False  # Whether all symbols are known to be equally likely.
    payload_bits: float | None = None  # Per example, for Eb/N0. By default it follows from the block's inputs.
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
        return super().flaw()

    def room(self) -> float | Tensor | None:
        """The bits that each example could hold."""
        if self.size is None:
            return None
        return (self.values.shape[-1] if self.lengths is None else self.lengths.double()) * math.log2(self.size)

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
    is_sequence = True

    values: Tensor  # [batch, bits], 0 or 1
    soft: Tensor | None = None  # [batch, bits]: P(1), which carries gradients in training
    uniform: bool = False
    payload_bits: float | None = None
    valid: Tensor | None = None  # [batch]: false for a frame that the receiver knows to be damaged

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Self:
        return cls(tensor, uniform=True)

    def room(self) -> float | Tensor:
        return self.values.shape[-1] if self.lengths is None else self.lengths.double()

    def flaw(self) -> str | None:
        binary = self.values.dim() == 2 and bool(((self.values == 0) | (self.values == 1)).all())
        return super().flaw() if binary else "Bits that are not zeros and ones of shape [batch, bits]"


@dataclass(frozen=True)
class LLR(Value):
    is_sequence = True

    values: Tensor  # [batch, bits]: log P(1) / P(0)


@dataclass(frozen=True)
class Signal(Value):
    """Complex baseband: samples = gain * x + noise, where x is what the modulator sent, at power 1.

    `gain` and `noise_variance` are what the receiver knows. They broadcast against `samples`.
    """

    is_sequence = True

    samples: Tensor  # [batch, channel uses], complex
    gain: Tensor | float = 1.0
    noise_variance: Tensor | float = 0.0  # Per complex use. Other users' signals count as noise.
    power: float = 1.0  # The transmit budget, to which a channel's SNR refers.
    payload_bits: float | None = None  # As for an Index.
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
        samples = self.samples.resolve_conj()
        if self.lengths is not None:
            samples = samples * (torch.arange(self.uses, device=samples.device) < self.lengths[:, None])
        reals = torch.view_as_real(samples).flatten(1)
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


@dataclass(frozen=True)
class Ledger(Value):
    """A column for each transmission. Users whose signals add up in the air have one together."""

    uses: Tensor  # [batch, transmissions]
    energy: Tensor
    payload: Tensor  # Information bits; 0 for analog data.
    names: tuple[str, ...]
    directions: tuple[Direction, ...]
    powered: tuple[bool, ...]  # A channel on bits has uses and no power.

    def total(self, column: Tensor, direction: Direction = "forward", powered_only: bool = False) -> Tensor:
        """For each example, the sum of `uses`, `energy` or `payload` over the transmissions."""
        kinds = zip(self.directions, self.powered, strict=True)
        wanted = [own == direction and (powered or not powered_only) for own, powered in kinds]
        return (column if all(wanted) else column[:, wanted]).sum(1)


# A bare tensor has no fields for its header, nor for the examples that are absent.
_tags: Any = WeakTensorKeyDictionary()


def header_of(value: Any) -> Header:
    if isinstance(value, Value):
        return value.header
    header: Header = _tags.get(value, (BLANK,))[0] if isinstance(value, Tensor) else BLANK
    return header


def stated_lengths(value: Value | Tensor) -> Tensor | None:
    return value.lengths if isinstance(value, Value) else _tags.get(value, (BLANK, None))[1]


def width_of(value: Value | Tensor) -> int:
    """The length of an example that has all of its items. What is no sequence is one item."""
    return tensors_in(value)[0].shape[1] if isinstance(value, Value) and value.is_sequence else 1


def lengths_of(value: Value | Tensor) -> Tensor:
    """The length of each example, which is 0 if it is absent."""
    if (lengths := stated_lengths(value)) is not None:
        return lengths
    main = tensors_in(value)[0]
    return torch.full(main.shape[:1], width_of(value), device=main.device)


def changed(value: Any, **fields: Any) -> Any:
    """A copy with other fields. A bare tensor takes `header` and `lengths`."""
    if isinstance(value, Tensor):
        tags = fields.get("header", header_of(value)), fields.get("lengths", stated_lengths(value))
        _tags[view := value.view_as(value)] = tags
        return view
    other = object.__new__(type(value))
    vars(other).update(vars(value), **fields)
    return other


def tensors_in(value: Any) -> list[Tensor]:
    """Every tensor in a port's value, or in a list of them, with the main one first."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, Value):
        return [field for name, field in vars(value).items() if isinstance(field, Tensor) and name != "lengths"]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, list | tuple) else []


def detached(value: Any) -> Any:
    if isinstance(value, Value):
        return changed(value, **{name: detached(field) for name, field in vars(value).items() if name != "lengths"})
    if isinstance(value, list):
        return [detached(item) for item in value]
    return (
        changed(value.detach(), lengths=stated_lengths(value))
        if isinstance(value, Tensor) and value.requires_grad
        else value
    )


def describe(value: Any) -> str:
    """The shape of one example, and its alphabet if it has one."""
    if isinstance(value, list):
        return f"{len(value)} x {describe(value[0])}"
    if isinstance(value, Tensor):
        return str(list(value.shape[1:]))
    return value.describe() if isinstance(value, Value) else ""
