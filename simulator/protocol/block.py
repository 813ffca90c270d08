"""The block protocol."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.common.user_files import content_digest, noting_paths
from linksim.simulator.common.validation import validate
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.ports import Batch, Signal, Split, tensors_in
from linksim.simulator.protocol.signature import parameters_of, ports_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from linksim.simulator.common.events import Events
    from linksim.simulator.graph.node import Node, Values

Decibels = Annotated[float, Field(ge=-100, le=200)]
SNR = Decibels | Literal["noiseless"]
Showing = tuple[dict[str, Any], Iterator[list[Any]]]  # A sweep point, and a block's inputs there, batch by batch.
Exhibit = bytes | Callable[["Figure"], object]  # A file's content, or what draws a figure.


class _ChecksArguments(type):
    """Python callers get the same checks on parameters as a flowgraph does."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = parameters_of(cls)
        names = list(model.model_fields)
        if len(args) > len(names) or set(names[: len(args)]) & set(kwargs):
            raise TypeError(f"{cls.__name__} takes these arguments, once each: {', '.join(names)}")
        given = dict(zip(names, args, strict=False)) | kwargs
        checked = validate(model, given, lambda path: Place(None, subject=".".join(map(str, (cls.__name__, *path)))))
        with noting_paths() as paths:
            block = super().__call__(**dict(checked))
        block.opened_paths = paths
        return block


class Block(torch.nn.Module, metaclass=_ChecksArguments):
    """A torch module that a flowgraph can wire.

    `class Name(Block, type="name")` registers it. The constructor's arguments are its parameters, the
    annotations on `forward` are its ports, and the docstring is its reference page. Draw random numbers
    from torch's default generator: a run seeds it for each block and batch. All other methods are optional.
    """

    type_name: ClassVar[str]
    opened_paths: dict[str, Path]  # What it asked `user_path` for, in its constructor and in `build`.
    figure_name: ClassVar[str | None] = None
    closed_form_name: ClassVar[str] = "closed form"
    stays_finite = False  # Whether finite inputs surely give finite outputs. Believed of built-in blocks only.

    def __init_subclass__(cls, type: str | None = None) -> None:
        super().__init_subclass__()
        if type is not None:
            cls.type_name = type
            registry.register(cls)

    def __init__(self) -> None:
        super().__init__()
        self.built = False

    def __setattr__(self, name: str, value: Any) -> None:
        # A counterpart is not a submodule: its weights are trained and stored once, under its own name.
        if name == "of":
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if named:
            inputs = inspect.signature(self.forward).bind(*inputs, **named).args
        ports = ports_of(type(self)).inputs
        if len(inputs) == len(ports):
            inputs = tuple(port.coerce(value) for port, value in zip(ports, inputs, strict=True))
        if not self.built:
            with noting_paths() as paths:
                self.build(*inputs)
            self.opened_paths |= paths
            self.train(self.training)  # Layers that `build` made start in training mode.
            if tensors := tensors_in(inputs):
                self.to(tensors[0].device)
            self.built = True
        return super().__call__(*inputs)

    def build(self, *inputs: Any) -> None:
        """Make what depends on the inputs' shapes. It is called once, before the first `forward`."""

    def attach(self, node: "Node") -> None:
        """Look at the surrounding graph, before `build`."""

    def prepare(self, events: "Events") -> None:
        """Do slow work that a run needs and a check does not, such as filling a cache."""

    def fit(self, *inputs: Any) -> None:
        """Step a private optimiser. Training calls it with detached inputs before each `forward`."""

    def needs_calibration(self) -> bool:
        return False

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        """Measure the inputs that this block gets on the validation split, after training."""

    def closed_form(self, node: "Node", sample: "Values") -> float | None:
        """For a metric: its exact value on this link, if one is known. `sample` holds a tiny batch."""
        return None

    def draw(self, axes: "Axes") -> None:
        """Draw the figure that `figure_name` names."""

    def files(self, name: str, points: Sequence[Showing]) -> Mapping[str, Exhibit]:
        """Files for the run's folder, by their names, which start with the block's `name`."""
        return {}

    def length_after(self, length: int) -> int:
        """How many bits, symbols or channel uses a frame of this length becomes."""
        raise LinkError(f"{self.type_name} does not say how it changes the length of a frame.")

    def summary(self) -> str:
        """What the block chose for itself, for `linksim show`."""
        return ""

    def identity(self) -> str:
        """A digest of whatever affects training besides parameters and code, such as data."""
        return content_digest(self.opened_paths.values()) if self.opened_paths else ""

    def evaluation_identity(self) -> str:
        """The same for a sweep, which also reads the held-out splits."""
        return self.identity()

    @property
    def learned(self) -> bool:
        return bool(self.state_dict())


class Source(Block):
    """A block without inputs. Its `forward` takes a `Batch`; by hand, a batch size will do."""

    def __call__(self, batch: Batch | int) -> Any:
        return super().__call__(Batch(batch) if isinstance(batch, int) else batch)

    def examples(self, split: Split) -> int | None:
        """How many examples the split holds, or None if the source never repeats."""
        return None


class Medium(Block):
    """A block that stands for the medium. `tx_power` and `channel_uses` are measured at its input."""

    def length_after(self, length: int) -> int:
        return length

    def energy_after(self, energy: Tensor, sent: Signal) -> Tensor:
        """The energy that leaves the antennas for each frame."""
        return energy


class Channel(Medium):
    """A medium that carries a Signal and adds noise."""

    equalizes: ClassVar[bool] = False  # Whether it ends in a receiver that has used the channel's gains.

    def __init__(self, snr_db: SNR | None = None, ebno_db: Decibels | None = None) -> None:
        super().__init__()
        if (snr_db is None) == (ebno_db is None):
            raise LinkError("give either snr_db or ebno_db.")
        self.snr_db, self.ebno_db = snr_db, ebno_db

    def noise_variance(self, signal: Signal) -> float:
        """From the stated budget, never from the samples: noise does not adapt to the signal."""
        if self.ebno_db is None:
            assert self.snr_db is not None
            return 0.0 if self.snr_db == "noiseless" else signal.power * 10 ** (-self.snr_db / 10)
        if signal.payload_bits is None:
            raise LinkError("ebno_db needs one user's bits, and this signal is analog or shared. Use snr_db.")
        return signal.power * self.length_after(signal.uses) / signal.payload_bits * 10 ** (-self.ebno_db / 10)
