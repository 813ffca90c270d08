"""The one place that touches Sionna, and keeps its global state out of linksim."""

import contextlib
import functools
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics import generators
from linksim.simulator.numerics.randomness import default_generators

_kept = functools.lru_cache(256)  # Building Sionna's objects is slow, and each sweep point asks anew.


@functools.cache
def _phy() -> Any:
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


def _on(device: torch.device) -> dict[str, str]:
    return {"precision": "single", "device": str(device)}


@functools.cache
def _flat_fading(device: torch.device) -> Any:
    class Seeded(_phy().channel.GenerateFlatFadingChannel):  # type: ignore[misc]
        @property
        def torch_rng(self) -> torch.Generator:
            """Sionna would use a generator of its own, which no seed of ours reaches."""
            return default_generators(device)[-1]

    return Seeded(1, 1, **_on(device))


def rayleigh_gains(frames: int, fades: int, device: torch.device) -> Tensor:
    """Independent CN(0, 1) gains of shape [frames, fades]."""
    gains: Tensor = _flat_fading(device)(frames * fades)
    return gains.view(frames, fades)


class Multipath(NamedTuple):
    """A channel model of 3GPP TR 38.901, between single isotropic antennas."""

    family: str  # tdl or cdl
    model: str
    delay_spread: float
    carrier: float
    speed: float

    def paths(self, frames: int, steps: int, period: float, device: torch.device) -> tuple[Tensor, Tensor]:
        """Gains [frames, steps, paths], `period` seconds apart, and delays [frames, paths]."""
        with torch.device(device), _following_torch(device):
            gains, delays = _multipath(self, device)(frames, steps, 1 / period)
        return gains.reshape(frames, -1, steps).mT, delays.reshape(frames, -1)


@_kept
def _multipath(given: Multipath, device: torch.device) -> Any:
    models = _phy().channel.tr38901
    common = {"min_speed": given.speed, "max_speed": given.speed, **_on(device)}
    if given.family == "tdl":
        return models.TDL(given.model, given.delay_spread, given.carrier, **common)
    antenna = models.AntennaArray(1, 1, "single", "V", "omni", given.carrier, **_on(device))
    return models.CDL(given.model, given.delay_spread, given.carrier, antenna, antenna, "downlink", **common)


@contextlib.contextmanager
def _following_torch(device: torch.device) -> Iterator[None]:
    """Seed Sionna's generator from torch's default one, and put it back afterwards."""
    generator = _phy().config.torch_rng(str(device))
    state = generator.get_state()
    generator.manual_seed(int(torch.randint(2**62, (), device="cpu")))
    try:
        yield
    finally:
        generator.set_state(state)


@contextlib.contextmanager
def _building() -> Iterator[None]:
    """Sionna prints advice about its own defaults, and raises where a code does not exist."""
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    except (ValueError, AssertionError) as error:
        raise LinkError(f"Sionna has no such code: {error}") from None


@_kept
def ldpc_encoder(k: int, n: int, device: torch.device) -> Any:
    with _building():
        return _phy().fec.ldpc.LDPC5GEncoder(k, n, **_on(device))


@_kept
def ldpc_decoder(k: int, n: int, iterations: int, schedule: str, device: torch.device) -> Any:
    options = {"hard_out": False, "num_iter": iterations, "cn_schedule": schedule, **_on(device)}
    with _building():
        return _phy().fec.ldpc.LDPC5GDecoder(ldpc_encoder(k, n, device), **options)


@_kept
def polar_encoder(k: int, n: int, device: torch.device) -> Any:
    with _building():
        return _phy().fec.polar.Polar5GEncoder(k, n, **_on(device))


@_kept
def polar_decoder(k: int, n: int, list_size: int, device: torch.device, core: Callable[..., Tensor] | None) -> Any:
    """With a `core`, Sionna only undoes the rate matching."""
    encoder, kind = polar_encoder(k, n, device), "SCL" if list_size > 1 else "SC"
    with _building():
        decoder = _phy().fec.polar.Polar5GDecoder(encoder, kind, list_size, **_on(device))
    if core:
        frozen = np.isin(np.arange(encoder.n_polar), encoder.frozen_pos)
        vars(decoder)["_polar_dec"] = functools.partial(core, frozen, list_size, encoder.enc_crc, k)
    return decoder


def convolutional_polynomials(outputs: int, constraint_length: int) -> tuple[str, ...]:
    """In binary, from the newest bit on."""
    return tuple(_phy().fec.conv.utils.polynomial_selector(1 / outputs, constraint_length))


@_kept
def viterbi_decoder(outputs: int, constraint_length: int, k: int, device: torch.device) -> Any:
    """It keeps the first length that it sees, so `k` is part of the key."""
    polynomials = convolutional_polynomials(outputs, constraint_length)
    with _building():
        return _phy().fec.conv.ViterbiDecoder(gen_poly=polynomials, terminate=True, **_on(device))


@_kept
def crc_encoder(polynomial: str, k: int, device: torch.device) -> Any:
    with _building():
        return _phy().fec.crc.CRCEncoder(polynomial, k=k, **_on(device))
