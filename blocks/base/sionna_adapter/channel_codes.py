"""Sionna's LDPC and convolutional codes, and its CRCs."""

from typing import Any

import torch

from linksim.blocks.base.sionna_adapter.library import building, kept, on, phy


@kept
def ldpc_encoder(k: int, n: int, device: torch.device) -> Any:
    with building():
        return phy().fec.ldpc.LDPC5GEncoder(k, n, **on(device))


@kept
def ldpc_decoder(k: int, n: int, iterations: int, schedule: str, device: torch.device) -> Any:
    options = {"hard_out": False, "num_iter": iterations, "cn_schedule": schedule, **on(device)}
    with building():
        return phy().fec.ldpc.LDPC5GDecoder(ldpc_encoder(k, n, device), **options)


def convolutional_polynomials(outputs: int, constraint_length: int) -> tuple[str, ...]:
    """In binary, from the newest bit on."""
    return tuple(phy().fec.conv.utils.polynomial_selector(1 / outputs, constraint_length))


@kept
def viterbi_decoder(outputs: int, constraint_length: int, k: int, device: torch.device) -> Any:
    """It keeps the first length that it sees, so `k` is part of the key."""
    polynomials = convolutional_polynomials(outputs, constraint_length)
    with building():
        return phy().fec.conv.ViterbiDecoder(gen_poly=polynomials, terminate=True, **on(device))


@kept
def crc_encoder(polynomial: str, k: int, device: torch.device) -> Any:
    with building():
        return phy().fec.crc.CRCEncoder(polynomial, k=k, **on(device))
