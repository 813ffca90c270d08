"""Orders in which a frame's bits are sent."""

import functools
from typing import NamedTuple, Self

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError


class Order(NamedTuple):
    sources: Tensor  # For each place, the bit that goes there.
    places: Tensor  # For each bit, its place.

    @classmethod
    def of(cls, sources: Tensor, device: torch.device) -> Self:
        return cls(sources.to(device), sources.argsort().to(device))

    def inverse(self) -> "Order":
        return Order(self.places, self.sources)

    def apply(self, values: Tensor) -> Tensor:
        if values.shape[-1] != len(self.sources):
            raise LinkError(f"the interleaver has frames of {len(self.sources)} bits, not {values.shape[-1]}.")
        if values.dim() == 2 and values.T.is_contiguous():  # As the LDPC encoder leaves them. Whole rows then move.
            return values.T.index_select(0, self.sources).T
        return values.gather(-1, self.sources.expand(values.shape))


@functools.lru_cache(64)
def shuffled(length: int, device: torch.device) -> Order:
    return Order.of(torch.randperm(length, generator=torch.Generator().manual_seed(length), device="cpu"), device)


@functools.lru_cache(64)
def by_columns(length: int, rows: int, device: torch.device) -> Order:
    return Order.of((torch.arange(length, device="cpu") % -(-length // rows)).argsort(stable=True), device)


@functools.lru_cache(64)
def by_protection(length: int, word_length: int, bits_per_symbol: int, device: torch.device) -> Order:
    """Each codeword fills the first bits of its symbols, then the second ones, and so on (TS 38.212, 5.4.2.2).

    The standard's codewords are whole symbols. One that starts within a symbol is sorted by the same rule.
    """
    places = torch.arange(length, device="cpu")
    ranks = places // word_length * bits_per_symbol + places % bits_per_symbol
    return Order.of(ranks.argsort(stable=True), device).inverse()
