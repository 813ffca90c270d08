"""All the random generators from which a user's block may draw, so that its draws are keyed like any others."""

import pickle
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from linksim.simulator.numerics.precision import single_precision
from linksim.simulator.numerics.randomness import default_generators, derive_seed, repeatable_kernels, reseed

# Each gives the generators of a library, if that is loaded.
libraries: list[Callable[[], Iterable[Any]]] = []

_KINDS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def _shared() -> list[Any]:
    return [np.random, random, *(generator for library in libraries for generator in library())]


class Generators:
    """torch's default ones. With a user's block, also NumPy's, Python's, the libraries' and the block's own."""

    def __init__(self, device: torch.device, block: nn.Module | None) -> None:
        self.device, self.others = device, list[Any]()
        if block is not None:
            held = (value for module in block.modules() for value in vars(module).values() if isinstance(value, _KINDS))
            self.others = [*held, *_shared()]  # The last are there only once their library is loaded.
        self.others = [other for other in self.others if other not in default_generators(device)]

    def reseed(self, *key: object) -> None:
        reseed(self.device, *key)
        for number, generator in enumerate(self.others):
            seed = derive_seed(*key, "generator", number)
            if isinstance(generator, torch.Generator):
                generator.manual_seed(seed)
            elif isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            else:
                generator.seed(
                    seed if isinstance(generator, random.Random) or generator is random else divmod(seed, 2**32)
                )

    def states(self) -> list[bytes]:
        states = map(_state, [*default_generators(self.device), *self.others])
        return [state.numpy().tobytes() if isinstance(state, torch.Tensor) else pickle.dumps(state) for state in states]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Leave the caller's random state as it was, and meanwhile compute repeatably in single precision."""
    states = [(generator, _state(generator)) for generator in [*default_generators(device), *_shared()]]
    try:
        with single_precision(), repeatable_kernels(device):
            yield
    finally:
        for generator, state in states:
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            else:
                (generator.setstate if hasattr(generator, "setstate") else generator.set_state)(state)
