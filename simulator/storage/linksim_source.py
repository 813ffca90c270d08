"""Digests of linksim's own source, which can change while its version does not."""

import functools
import hashlib
import importlib.util
from collections.abc import Iterable
from pathlib import Path

from linksim.simulator.graph.node import Node
from linksim.simulator.protocol import registry
from linksim.simulator.storage.user_code import imported_by

_BLOCKS = "linksim.blocks."
_RUN_IN_TRAINING = tuple(
    f"linksim.simulator.{layer}." for layer in ("common", "language", "numerics", "protocol", "graph", "training")
)


@functools.cache
def sources() -> dict[str, str]:
    """By module. Read once, since a later edit does not change the code that this process runs."""
    texts = {}
    for package in ("linksim.simulator", "linksim.blocks"):
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin  # noqa: PT018
        for path in (folder := Path(spec.origin).parent).rglob("*.py"):
            texts[".".join([package, *path.relative_to(folder).with_suffix("").parts])] = path.read_text("utf-8")
    return texts


def source_digest() -> str:
    """Of all of it: counts from before a change must not be added to those from after."""
    return _digest(sources())


def training_source_digest(nodes: list[Node]) -> str:
    """Of what a training of these nodes runs, so that an edit to a figure or another block costs no training."""
    found = {name for name in sources() if name.startswith(_RUN_IN_TRAINING)}
    classes = {type(module) for node in nodes for module in node.block.modules()}
    waiting = [base.__module__ for cls in classes for base in cls.__mro__]
    if not all(registry.is_built_in(type(node.block)) for node in nodes):  # A user's block may call any other.
        waiting = list(sources())
    while waiting:
        if (name := waiting.pop()).startswith(_BLOCKS) and name in sources() and name not in found:
            found.add(name)
            waiting += _imports(name)
    return _digest(found)


@functools.cache
def _imports(name: str) -> list[str]:
    return imported_by(sources()[name], name.rpartition(".")[0])


def _digest(names: Iterable[str]) -> str:
    return hashlib.sha256("".join(sources()[name] for name in sorted(names)).encode()).hexdigest()
