"""Keyed random streams: any batch of any block can be drawn alone, whatever else the run does."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from linksim.simulator.numerics.devices import has_kernels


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


def random_words(count: int, device: torch.device | str) -> Tensor:
    """int64 words whose low 63 bits are random, following torch's default generator."""
    if not has_kernels(device):
        return torch.empty(count, dtype=torch.int64, device=device).random_()
    from linksim.simulator.numerics.kernels import split_mix

    words = np.empty(count, np.uint64)
    split_mix(np.uint64(torch.empty((), dtype=torch.int64, device="cpu").random_().item()), words)
    return torch.from_numpy(words.view(np.int64))


def complex_normal(shape: torch.Size, variance: float, device: torch.device) -> Tensor:
    # Box-Muller. torch.randn spends 24 bits on the radius and so never passes 5.8 deviations, which would bend
    # error rates below 1e-7. Here the angle takes the low 24 bits of a word, and the radius has the other 39.
    words = random_words(shape.numel(), device)
    if has_kernels(device):
        from linksim.simulator.numerics.kernels import box_muller

        noise = torch.empty(shape, dtype=torch.complex64, device=device)
        box_muller(words.numpy().view(np.uint32), np.float32(variance), noise.view(-1).numpy().view(np.float32))
        return noise
    radius = words.float().add_(1).mul_(2.0**-63).log_().mul_(-variance).sqrt_()
    return torch.polar(radius, words.bitwise_and_(2**24 - 1).mul(2 * math.pi / 2**24)).view(shape)


@contextmanager
def repeatable_kernels(device: torch.device) -> Iterator[None]:
    if device.type != "cuda":
        yield
        return
    # `cudnn.flags` would reset the switches that it is not given, and so turn TF32 on.
    cudnn = torch.backends.cudnn
    earlier = cudnn.benchmark, cudnn.deterministic
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    cudnn.benchmark, cudnn.deterministic = False, True
    torch.use_deterministic_algorithms(True, warn_only=warn_only or not enabled)
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic = earlier
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
