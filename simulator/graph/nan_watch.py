"""Finds the first block that gives a NaN or an infinity, without making a GPU wait at every step."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node
from linksim.simulator.protocol.ports import tensors_in

_MOST_WAITING = 2000


class NanWatch:
    def __init__(self) -> None:
        self._sums: list[Tensor] = []
        self._origins: list[tuple[Node, tuple[object, ...]]] = []
        self._depth = 0

    def note(self, node: Node, outputs: object, key: tuple[object, ...]) -> None:
        if node.block.stays_finite and node.is_built_in:
            return
        for tensor in tensors_in(outputs):
            if tensor.is_floating_point() or tensor.is_complex():
                tensor = tensor.detach()
                reals = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
                self._sums.append(reals.sum(dtype=torch.float32))
                self._origins.append((node, key))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Looks when the outermost such context ends, and now and then within it."""
        self._depth += 1
        try:
            yield
        except Exception:
            self._look()  # A NaN outranks the error that it caused further on.
            raise
        finally:
            self._depth -= 1
        # A CPU has nothing to wait for, and sums that are kept there would fragment the heap.
        if not self._depth or len(self._sums) > _MOST_WAITING or (self._sums and self._sums[0].is_cpu):
            self._look()

    def _look(self) -> None:
        sums, origins, self._sums, self._origins = self._sums, self._origins, [], []
        if sums and not (finite := torch.stack(sums).isfinite()).all():
            node, key = origins[finite.tolist().index(False)]
            message = f"{node.where} is the first block to give a NaN or an infinity."
            match key:
                case ("train", int(step), *_):
                    message += f" Training was at step {step + 1}. A lower train.lr may help."
            raise LinkError(message)
