"""Reads a block's parameters from its constructor, and its ports from the annotations on `forward`."""

import functools
import inspect
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import pydantic
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.validation import Model
from linksim.simulator.protocol.ports import Anything, Batch, Ledger, TensorKind, Value
from linksim.simulator.protocol.registry import is_built_in

_IN_PLACE = object()
_Kind = TypeVar("_Kind")
RunTime = Annotated[_Kind, _IN_PLACE]  # A parameter that is kept under its own name, and that a sweep may set there.


@dataclass(frozen=True)
class Port:
    name: str
    kinds: dict[str, type]  # The name of each kind that the port carries, with the class of its values.
    per_user: bool  # A list: an input gathers all copies, and an output gives each user an item.
    optional: bool = False  # An input that may be left without a wire, and then gets None.

    @property
    def generic(self) -> bool:
        """An input that takes any kind, or an output of the kind that the block's first such input gets."""
        return "Anything" in self.kinds

    @property
    def kind(self) -> str:
        return " or ".join(self.kinds)

    def coerce(self, value: Any) -> Any:
        """Let a bare tensor stand for a richer value, so that a block works alone."""
        if self.per_user and isinstance(value, list | tuple):
            return [self.coerce(item) for item in value]
        first = next(iter(self.kinds.values()))
        if isinstance(value, Tensor) and issubclass(first, Value):
            is_its_own_kind = Tensor in self.kinds.values() and value.is_floating_point()
            return value if is_its_own_kind else first.from_tensor(value)
        return value


@dataclass(frozen=True)
class Ports:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    takes_batch: bool  # Whether `forward` ends in a `Batch`, as a source's does.
    takes_ledger: bool  # Whether it gets the `Ledger` after its wires.

    def gives(self, kind: str) -> bool:
        return any(kind in port.kinds for port in self.outputs)

    def takes(self, kind: str) -> bool:
        return any(kind in port.kinds for port in self.inputs)


@functools.cache
def ports_of(block_class: type) -> Ports:
    forward = block_class.forward  # type: ignore[attr-defined]
    hints = typing.get_type_hints(forward, include_extras=True)
    names = list(inspect.signature(forward).parameters)[1:]
    inputs = [_port(block_class, name, hints.get(name)) for name in names if hints.get(name) not in (Batch, Ledger)]
    taken, result = [hints.get(name) for name in names], hints.get("return")
    named = isinstance(result, type) and issubclass(result, tuple)
    outputs = typing.get_type_hints(result, include_extras=True) if named else {"out": result}
    given = [_port(block_class, name, hint) for name, hint in outputs.items()]
    return Ports(tuple(inputs), tuple(given), Batch in taken, Ledger in taken)


def _port(block_class: type, name: str, hint: Any) -> Port:
    if per_user := typing.get_origin(hint) is list:
        (hint,) = typing.get_args(hint)
    kinds: dict[str, type] = {}
    options = [option for option in alternatives(hint) if option is not types.NoneType] or [hint]
    for option in options:
        if option is Anything:
            kinds["Anything"] = object
        elif typing.get_origin(option) is Annotated and isinstance(option.__metadata__[0], TensorKind):
            kinds[option.__metadata__[0].name] = Tensor
        elif isinstance(option, type) and issubclass(option, Value):
            family = next(base for base in option.__mro__ if Value in base.__bases__)
            kinds[family.__name__] = family
        else:
            raise LinkError(
                f"{block_class.__name__}.forward: annotate {'the result' if name == 'out' else name} "
                "with a port type, such as Features, Index or Signal."
            )
    return Port(name, kinds, per_user, len(options) < len(alternatives(hint)))


def alternatives(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


@functools.cache
def parameters_of(block_class: type, without: str = "") -> type[Model]:
    """A pydantic model of the constructor's arguments."""
    constructor = block_class.__init__  # type: ignore[misc]
    hints = typing.get_type_hints(constructor, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if argument.default is argument.empty else argument.default)
        for name, argument in list(inspect.signature(constructor).parameters.items())[1:]
        if name != without and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    }
    return pydantic.create_model(block_class.__name__, __base__=Model, **fields)


@functools.cache
def run_time_parameters(block_class: type) -> frozenset[str]:
    """A subclass of the user's that has no constructor may work something out from any of them, so it has none."""
    if "__init__" not in vars(block_class) and not is_built_in(block_class):
        return frozenset()
    hints = typing.get_type_hints(block_class.__init__, include_extras=True)  # type: ignore[misc]
    return frozenset(
        name
        for name, hint in hints.items()
        if any(_IN_PLACE in getattr(option, "__metadata__", ()) for option in alternatives(hint))
    )
