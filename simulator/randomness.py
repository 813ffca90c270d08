"""Keyed random streams: any batch of any block can be drawn alone, whatever else the run does."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def derive_seed(*key: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=7).digest())


def default_generators(device: torch.device) -> list[torch.Generator]:
    if device.type == "cuda":
        return [torch.default_generator, torch.cuda.default_generators[device.index]]
    return [torch.default_generator]


def reseed(device: torch.device, *key: object) -> None:
    """Seed torch's default generators, which dropout and users' modules draw from too."""
    seed = derive_seed(*key)
    for generator in default_generators(device):
        generator.manual_seed(seed)


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Leave the caller's random state as it was, and ask CUDA for repeatable kernels meanwhile."""
    if device.type != "cuda":
        with torch.random.fork_rng(devices=[]):
            yield
        return
    with (
        torch.random.fork_rng(devices=[device.index]),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
    ):
        enabled = torch.are_deterministic_algorithms_enabled()
        warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
        torch.use_deterministic_algorithms(True, warn_only=warn_only or not enabled)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
