"""The block protocol."""

import functools
import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch

from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.common.user_files import content_digest, noting_paths
from linksim.simulator.common.validation import validate
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.inheritance import inherited
from linksim.simulator.protocol.lengths import by_length, is_uneven, partly_absent
from linksim.simulator.protocol.ports import FEW_EXAMPLES, Batch, Split, header_of, tensors_in
from linksim.simulator.protocol.signature import Port, parameters_of, ports_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
    annotations on `forward` are its ports, and the docstring is its reference page. In evaluation, `forward` is a
    function of its inputs and its random draws. What else a block can do is in `abilities`.
    """

    type_name: ClassVar[str]
    opened_paths: dict[str, Path]  # What it asked `user_path` for, in its constructor and in `build`.
    figure_name: ClassVar[str | None] = None
    closed_form_name: ClassVar[str] = "closed form"
    reads_lengths: ClassVar[bool] = False  # If not, `forward` runs for each length in a batch, and sees no padding.
    skips_absent: ClassVar[bool] = False  # Whether a metric may leave out examples that only some inputs have.
    ignores: ClassVar[tuple[str, ...]] = ()  # Inputs of which no data reaches the outputs.
    in_identity: ClassVar[tuple[str, ...]] = ()  # Parameters that matter only by their effect on `identity`.
    distorts = False  # Whether it changes a Signal's samples in a way that the receiver is not told.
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
        if all(port.optional for port in ports[len(inputs) :]):
            inputs += (None,) * (len(ports) - len(inputs))
            inputs = (*(port.coerce(value) for port, value in zip(ports, inputs, strict=False)), *inputs[len(ports) :])
        if self.reads_lengths or not is_uneven(inputs):
            return _called(self, *inputs)
        if not self.skips_absent and all("Tally" in port.kinds for port in ports_of(type(self)).outputs):
            _require_same_examples(ports, inputs)
        optional = [port.optional for port in ports]
        return by_length(functools.partial(_called, self), inputs, optional, _FIRST_RESULTS.get(self))

    def noted(self, note: Any) -> Header:
        """A header for an output, with something that a counterpart needs to know of this batch."""
        return Header(notes={id(self): note})

    def note_on(self, value: Any, default: Any = None) -> Any:
        """What this block noted for the batch that a later value stems from."""
        return header_of(value).notes.get(id(self), default)

    def build(self, *inputs: Any) -> None:
        """Make what depends on the inputs' shapes. It is called once, before the first `forward`."""

    def draw(self, axes: "Axes") -> None:
        """Draw the figure that `figure_name` names."""

    def files(self, name: str, points: Sequence[Showing]) -> Mapping[str, Exhibit]:
        """Figures and files for the run's folder, by their names, which start with the block's `name`."""
        return {self.figure_name: lambda figure: self.draw(figure.add_subplot())} if self.figure_name else {}

    def settled(self) -> dict[str, Any]:
        """The parameters that it worked out for itself."""
        return {}

    def summary(self) -> str:
        """A line about the block, for `linksim show`."""
        return ""

    def identity(self) -> str:
        """A digest of whatever affects training besides parameters and code, such as data."""
        return content_digest(self.opened_paths.values()) if self.opened_paths else ""

    def evaluation_identity(self) -> str:
        """The same for a sweep, which also reads the held-out splits."""
        return self.identity()


# Where all examples are absent, inputs need not fit one another, and stand-ins would reach a network's statistics.
_FIRST_RESULTS: weakref.WeakKeyDictionary[Block, Any] = weakref.WeakKeyDictionary()


def _require_same_examples(ports: Sequence[Port], inputs: Sequence[Any]) -> None:
    required = [None if port.optional else value for port, value in zip(ports, inputs, strict=False)]
    if (place := partly_absent(required)) is not None:
        raise LinkError(
            f"its input {ports[place].name} lacks examples that another input has, and to leave them out would "
            "flatter the score. block_error_rate and throughput count a lost frame. To score one round alone, put "
            "the metric inside the rounds."
        )


def _called(block: Block, *inputs: Any) -> Any:
    if is_first := not block.built:
        with noting_paths() as paths:
            block.build(*inputs)
        block.opened_paths |= paths
        block.train(block.training)  # Layers that `build` made start in training mode.
        if tensors := tensors_in(inputs):
            block.to(tensors[0].device)
        block.built = True
    ports = ports_of(type(block)).inputs
    heeded = [value for port, value in zip(ports, inputs, strict=False) if port.name not in block.ignores]
    result = inherited(torch.nn.Module.__call__(block, *inputs), heeded, id(block))
    if is_first and tensors and tensors[0].shape[:1] <= (FEW_EXAMPLES,) and tensors_in(result):
        _FIRST_RESULTS[block] = result
    return result


class Source(Block):
    """A block without inputs. Its `forward` takes a `Batch`; by hand, a batch size will do."""

    def __call__(self, batch: Batch | int) -> Any:
        return super().__call__(Batch(batch) if isinstance(batch, int) else batch)

    def examples(self, split: Split) -> int | None:
        """How many examples the split holds, or None if the source never repeats."""
        return None
