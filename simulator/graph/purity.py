"""Holds a user's block to being a function of its inputs. Sharing, caching and resuming all rest on that."""

import collections
import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import FEW_EXAMPLES, tensors_in

_OF_TORCH = vars(nn.Module()).keys() - {"_parameters", "_buffers"}
_MOST_ITEMS = 256  # Of a longer container, only the length is watched.


@contextmanager
def unchanged(block: Block, inputs: list[Any]) -> Iterator[None]:
    before, given = attributes(block), [tensor._version for tensor in tensors_in(inputs)]
    # NumPy writes without a new version. To copy every batch would be slow, and the probe's is small.
    copies = [(tensor, tensor.clone()) for tensor in tensors_in(inputs) if tensor.dim() and len(tensor) <= FEW_EXAMPLES]
    yield
    overwritten = any(not torch.allclose(tensor, copy, 0, 0, equal_nan=True) for tensor, copy in copies)
    if overwritten or given != [tensor._version for tensor in tensors_in(inputs)]:
        raise LinkError("forward changes an input in place, which other blocks read too. Work on a copy.")
    after = attributes(block)
    if names := [name for name in before | after if before.get(name) != after.get(name)]:
        raise LinkError(
            f"forward changes the attribute {names[0]} in evaluation, so results would hang on the order of the "
            "batches. Give what another block needs as an output, and set fixed facts in build."
        )


def attributes(block: Block) -> dict[str, object]:
    """For each attribute of the block and its layers, something that is equal until the attribute changes."""
    found: dict[str, object] = {}
    for path, module in block.named_modules():
        for name, value in vars(module).items():
            if name in ("_parameters", "_buffers"):
                found |= {f"{path}.{key}".lstrip("."): _mark(tensor, 0) for key, tensor in value.items()}
            elif name not in _OF_TORCH:
                found[f"{path}.{name}".lstrip(".")] = _mark(value, 3)
    return found


class _Same:
    """Equal for one object alone, which it keeps alive, so that no other can take its address."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


@dataclasses.dataclass(eq=False)
class _Content:
    """A tensor that is made anew in each call, with the same values, is no state."""

    tensor: Tensor
    version: int

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Content) or other.tensor is self.tensor:
            return isinstance(other, _Content) and other.version == self.version
        return other.tensor.dtype == self.tensor.dtype and torch.equal(other.tensor, self.tensor)


def _mark(value: Any, depth: int) -> object:
    if isinstance(value, Tensor):
        return _Content(value, value._version)
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.size <= 2**14 else _Same(value)
    if isinstance(value, int | float | complex | str | bytes | np.generic | None):
        return repr(value)
    if isinstance(value, list | tuple | set | dict | collections.deque):
        items = value.items() if isinstance(value, dict) else value
        return [_mark(item, depth - 1) for item in items] if depth and len(value) <= _MOST_ITEMS else len(value)
    return _Same(value)
