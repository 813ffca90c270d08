"""Runs a block that knows nothing of lengths once for each length in a batch, and pads what it gives."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import spread
from linksim.simulator.protocol.header import Header, Varied
from linksim.simulator.protocol.ports import (
    Loss,
    Signal,
    Value,
    changed,
    header_of,
    lengths_of,
    stated_lengths,
    tensors_in,
    width_of,
)
from linksim.simulator.protocol.tallies import Tally

_BROADCAST = ("gain", "noise_variance")  # These fields need not have an axis of examples.
_STAND_INS = 2  # Batch normalisation needs two.

Parts = list[tuple[Tensor, Any]]  # Some rows of the batch, and what there is for them.


def is_uneven(inputs: Sequence[Any]) -> bool:
    return any(stated_lengths(value) is not None for value in _values_in(inputs))


def by_length(
    function: Callable[..., Any], inputs: Sequence[Any], optional: Sequence[bool] = (), like: Any = None
) -> Any:
    """An example is absent from the result if it is from an input. For an optional one, the function gets None.

    `like` is an earlier result, whose form the result takes if all examples are absent.
    """
    if not is_uneven(inputs):
        return function(*inputs)
    first = tensors_in(list(inputs))[0]
    groups = list(even_groups(inputs, optional))
    if not groups:  # Nothing is counted, but later blocks need the shapes.
        if like is None or tensors_in(like)[0].device != first.device:
            like = _on_stand_ins(function, inputs, optional)
        return _joined([(torch.arange(0, device=first.device), like)], len(first), [0])
    sizes = [len(rows) * width_of(next(_values_in(given))) for rows, given in groups]
    return _joined([(rows, function(*given)) for rows, given in groups], len(first), sizes)


def _on_stand_ins(function: Callable[..., Any], inputs: Sequence[Any], optional: Sequence[bool]) -> Any:
    first = tensors_in(list(inputs))[0]
    given = [
        _taken(value, torch.arange(min(len(first), _STAND_INS), device=first.device), whole=True) for value in inputs
    ]
    if any(optional):
        with contextlib.suppress(LinkError):  # The widest frames of two inputs need not be the same example's.
            return function(*given)
    return function(*(None if skipped else value for value, skipped in itertools.zip_longest(given, optional)))


def even_groups(inputs: Sequence[Any], optional: Sequence[bool] = ()) -> Iterator[tuple[Tensor, list[Any]]]:
    """The rows that are alike in all their lengths, the longest first, with the inputs for them."""
    present = [_present(given) for given in inputs]
    known = [mask for mask in present if mask is not None]
    wanted = torch.stack(known).any(0)
    for place, mask in enumerate(present):
        if mask is not None and not (place < len(optional) and optional[place]):
            wanted = wanted & mask
    values = list(_values_in(inputs))
    columns = [*map(lengths_of, values), *(number.values for value in values for number in _varied_in(value))]
    if not len(rows := wanted.nonzero()[:, 0]):
        return
    _, kinds = torch.stack([column[rows].double() for column in columns], 1).unique(dim=0, return_inverse=True)
    for group in reversed(rows[kinds.argsort(stable=True)].split(kinds.bincount().tolist())):
        here = [mask is None or bool(mask[group[0]]) for mask in present]
        yield group, [_taken(given, group) if there else None for given, there in zip(inputs, here, strict=True)]


def partly_absent(inputs: Sequence[Any]) -> int | None:
    """The place of an input that lacks an example which another input has."""
    masks = {place: mask for place, given in enumerate(inputs) if (mask := _present(given)) is not None}
    pairs = itertools.product(masks.items(), masks.values())
    return next((place for (place, mask), other in pairs if (other & ~mask).any()), None)


def _values_in(inputs: Sequence[Any]) -> Iterator[Any]:
    for given in inputs:
        if isinstance(given, list):
            yield from given
        elif isinstance(given, Value | Tensor):
            yield given


def _present(given: Any) -> Tensor | None:
    if not (masks := [lengths_of(value) > 0 for value in _values_in([given])]):
        return None
    stacked = torch.stack(masks)
    if isinstance(given, list) and isinstance(given[0], Signal) and (stacked != stacked[0]).any():
        raise LinkError("all users must send equally many symbols, and for some examples only some users send.")
    return stacked.all(0)


def _fields(tree: Any) -> Mapping[Any, Any] | None:
    if isinstance(tree, Value | Header):
        return vars(tree)
    return dict(enumerate(tree)) if isinstance(tree, tuple | list) else tree if isinstance(tree, dict) else None


def _like(tree: Any, fields: dict[Any, Any]) -> Any:
    if isinstance(tree, Header):
        return Header(**fields)
    if isinstance(tree, dict):
        return fields
    return type(tree)(*fields.values()) if hasattr(tree, "_fields") else type(tree)(fields.values())


def _varied_in(tree: Any) -> Iterator[Varied]:
    if isinstance(tree, Varied):
        yield tree
    elif isinstance(tree, Tensor):
        if tree.dim() and (header := header_of(tree)).payloads | header.notes:  # type: ignore[operator]
            yield from _varied_in(header)
    else:
        for inner in (_fields(tree) or {}).values():
            yield from _varied_in(inner)


def _taken(value: Any, rows: Tensor, whole: bool = False) -> Any:
    """The rows, cut to their length. With `whole` they stand in for the longest frames."""
    if isinstance(value, list):
        return [_taken(item, rows, whole) for item in value]
    if not isinstance(value, Value | Tensor):
        return value
    is_sequence = isinstance(value, Value) and value.is_sequence
    length = int(lengths_of(value)[rows[0]]) if is_sequence and not whole else None
    # A frame's format is one example's. The widest holds the most.
    model = next((number.values.argmax() for number in _varied_in(header_of(value))), 0) if whole else rows[0]

    def shared(tree: Any, length: int | None) -> Any:
        """In a header, only a tensor of two axes or more has one for examples."""
        if isinstance(tree, Varied):
            return tree.values[model].item()
        if isinstance(tree, Tensor):
            if tree.dim() < 2:
                return tree[:length] if tree.dim() else tree
            return (tree[rows] if len(tree) > 1 else tree)[:, :length]
        if (fields := _fields(tree)) is None:
            return tree
        return _like(tree, {name: shared(inner, None if name == "notes" else length) for name, inner in fields.items()})

    if isinstance(value, Tensor):
        return changed(value[rows], header=shared(header_of(value), None))
    fields = {}
    for name, field in vars(value).items():
        if isinstance(field, Tensor) and name not in _BROADCAST:
            fields[name] = field[rows, :length] if field.dim() > 1 else field[rows]
        elif name in _BROADCAST or isinstance(field, Varied | Header):
            fields[name] = shared(field, length)
    return changed(value, **fields | {"lengths": None})


def _joined(parts: Parts, batch: int, sizes: list[int]) -> Any:
    first = parts[0][1]
    if isinstance(first, tuple | list):
        places = range(len(first))
        return _like(first, {n: _joined([(rows, part[n]) for rows, part in parts], batch, sizes) for n in places})
    if isinstance(first, Loss):  # Each item counts the same, whichever frame it is in.
        values = [part.value * size / sum(sizes) for (_, part), size in zip(parts, sizes, strict=True) if size]
        nothing = torch.zeros_like(first.value, requires_grad=torch.is_grad_enabled())
        return dataclasses.replace(first, value=torch.stack(values).sum() if values else nothing)
    if not isinstance(first, Value | Tensor):
        return first
    if len(parts[0][0]) == batch:
        return first
    lengths = _padded([(rows, lengths_of(part)) for rows, part in parts], batch)
    header = _shared([(rows, header_of(part)) for rows, part in parts], batch)
    if isinstance(first, Tensor):
        return changed(_padded(parts, batch), header=header, lengths=lengths)
    fields = {"header": header, "lengths": lengths}
    for name in vars(first).keys() - fields.keys():
        column = [(rows, getattr(part, name)) for rows, part in parts]
        if name not in _BROADCAST and all(isinstance(field, Tensor) for _, field in column):
            fields[name] = _padded(column, batch)
        elif name in _BROADCAST and any(isinstance(field, Tensor) and field.dim() for _, field in column):
            fields[name] = _padded([(rows, spread(getattr(part, name), part.samples)) for rows, part in parts], batch)
        else:
            field = _shared(column, batch)
            fields[name] = field.values if isinstance(field, Varied) and isinstance(first, Tally) else field
    return changed(first, **fields)


def _shared(parts: Parts, batch: int) -> Any:
    """A header's content, or a field that has no axis of examples."""
    parts = [(rows, part) for rows, part in parts if part is not None] or parts
    first, device = parts[0][1], parts[0][0].device
    if _fields(first) is not None:
        inner = [(rows, _fields(part) or {}) for rows, part in parts]
        names = dict.fromkeys(name for _, fields in inner for name in fields)
        return _like(first, {name: _shared([(rows, own.get(name)) for rows, own in inner], batch) for name in names})
    if any(isinstance(part, Tensor) for _, part in parts):
        tensors = [torch.as_tensor(part, device=device) for _, part in parts]
        if all(tensor.dim() == 1 for tensor in tensors):
            return max(tensors, key=len)
        if not tensors[0].dim() and all(part is first for _, part in parts):
            return first
        grids = [torch.atleast_2d(tensor) for tensor in tensors]
        rows = [rows for rows, _ in parts]
        return _padded(
            [
                (own, grid[:1].expand(len(own), -1) if len(grid) == 1 and grid.dim() == 2 else grid)
                for own, grid in zip(rows, grids, strict=True)
            ],
            batch,
        )
    if isinstance(first, bool):
        return all(part for _, part in parts)
    if not isinstance(first, int | float | Varied) or (
        not isinstance(first, Varied) and len({part for _, part in parts}) == 1
    ):
        return first
    dtype = torch.int64 if all(isinstance(part, int) for _, part in parts) else torch.float64
    numbers = [
        (rows, part.values if isinstance(part, Varied) else torch.full(rows.shape, part, dtype=dtype, device=device))
        for rows, part in parts
    ]
    return Varied(_padded(numbers, batch))


def _padded(parts: Parts, batch: int) -> Tensor:
    tensors = [tensor[: len(rows)] for rows, tensor in parts]
    if tensors[0].dim() > 1:
        width = max(tensor.shape[1] for tensor in tensors)
        after = [0, 0] * (tensors[0].dim() - 2)
        tensors = [torch.nn.functional.pad(tensor, (*after, 0, width - tensor.shape[1])) for tensor in tensors]
    stacked = torch.cat(tensors)
    return stacked.new_zeros(batch, *stacked.shape[1:]).index_put((torch.cat([rows for rows, _ in parts]),), stacked)
