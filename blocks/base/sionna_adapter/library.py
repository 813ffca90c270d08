"""Loads Sionna, and keeps its global state out of linksim."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics import generators

kept = functools.lru_cache(256)  # Building Sionna's objects is slow, and each sweep point asks anew.


@functools.cache
def phy() -> Any:
    # The import is slow, and reseeds torch's generators at random.
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        import sionna.phy
    return sionna.phy


def _generators() -> list[Any]:
    """For users' blocks that call Sionna themselves."""
    if (config := getattr(sys.modules.get("sionna.phy"), "config", None)) is None:
        return []
    return [config.py_rng, config.np_rng, *map(config.torch_rng, config.available_devices)]


generators.libraries.append(_generators)


def on(device: torch.device) -> dict[str, str]:
    return {"precision": "single", "device": str(device)}


@contextlib.contextmanager
def following_torch(device: torch.device) -> Iterator[None]:
    """Seed Sionna's generator from torch's default one, and put it back afterwards."""
    generator = phy().config.torch_rng(str(device))
    state = generator.get_state()
    generator.manual_seed(int(torch.randint(2**62, (), device="cpu")))
    try:
        yield
    finally:
        generator.set_state(state)


@contextlib.contextmanager
def building() -> Iterator[None]:
    """Sionna raises where a code does not exist."""
    try:
        yield
    except (ValueError, AssertionError) as error:
        raise LinkError(f"Sionna has no such code: {error}") from None
