"""Any torch module as a block."""

import copy
import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics import tensor_files
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Image

Maker = Callable[..., Any]


def module_block(type: str, make: nn.Module | Maker, takes: Any = Image | Features, gives: Any = Features) -> Any:
    """Register a block type that runs a torch module on one tensor, and return its class.

    `make` is a class or a function that gives the module, whose arguments become the block's parameters, or a
    module, of which each user gets a copy. `takes` and `gives` are `Image`, `Features` or `Logits`.
    """
    if isinstance(make, nn.Module):
        return block_around(type, lambda: None, lambda _: copy.deepcopy(make), takes, gives, make)
    return block_around(type, make, lambda made: made(), takes, gives, make)


def block_around(
    name: str, make: Maker, wrap: Callable[[Callable[[], Any]], nn.Module], takes: Any, gives: Any, origin: object
) -> type[Block]:
    """`wrap` turns a call of `make` into a torch module. The class belongs to the file that asked for it."""

    def construct(self: Any, **arguments: Any) -> None:
        Block.__init__(self)
        self.arguments = arguments
        self.module = self.make()
        if not isinstance(self.module, nn.Module):
            raise LinkError(f"{name} should make a torch module, not {type(self.module).__name__}.")

    def forward(self: Any, input: Tensor) -> Any:
        return self.module(input)

    signature = inspect.signature(make)
    itself = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    construct.__signature__ = signature.replace(parameters=[itself, *signature.parameters.values()])  # type: ignore[attr-defined]
    construct.__annotations__ = typing.get_type_hints(make.__init__ if inspect.isclass(make) else make)
    forward.__annotations__ = {"input": takes, "return": gives}
    members = {
        "__module__": sys._getframe(2).f_globals["__name__"],
        "__doc__": inspect.getdoc(origin),
        "__init__": construct,
        "forward": forward,
        "make": lambda self: wrap(functools.partial(make, **self.arguments)),
        "__reduce_ex__": _reduced,
        "identity": _identity,
        "also_runs": (getattr(origin, "__module__", None) or "builtins",),
    }
    return types.new_class(name, (Block,), {"type": name}, lambda namespace: namespace.update(members))


def _identity(block: Any) -> str:
    """Of the weights that it starts with under a fixed seed: those may come from a file that has changed."""
    if not hasattr(block, "digest"):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            state = block.make().state_dict()
        block.digest = tensor_files.digest(
            {name: each for name, each in state.items() if not nn.parameter.is_lazy(each)}
        )
    return str(block.digest)


def _reduced(block: Any, protocol: int) -> Any:
    """No module has the class under its name, so pickle finds it by its type."""
    if type(block) is not registry.block_types().get(block.type_name):
        return object.__reduce_ex__(block, protocol)
    return _blank, (block.type_name,), block.__getstate__()


def _blank(name: str) -> Any:
    return object.__new__(registry.block_type(name))
