"""The link at other values of its variables, for a sweep point or a draw in training."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.builder import build_link
from linksim.simulator.graph.layout import arguments, declare, lay_out
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, blamed_on, downstream
from linksim.simulator.graph.probe import probe
from linksim.simulator.graph.weights import share
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import describe
from linksim.simulator.protocol.signature import run_time_parameters

Setting = tuple[Block, str, Any]


@dataclass
class Variant:
    point: dict[str, Any]
    link: Link  # The link itself, if only run-time parameters differ. Else it shares the blocks that stay.
    changed: list[Node]  # The nodes whose outputs depend on the point.
    settings: list[Setting] = field(default_factory=list)
    candidate: dict[str, Any] = field(default_factory=dict)  # Its values of what `evaluate.choose` chooses.

    @contextmanager
    def applied(self) -> Iterator[Link]:
        """Its link, with the run-time parameters set."""
        before = [getattr(block, name) for block, name, _ in self.settings]
        for block, name, value in self.settings:
            setattr(block, name, value)
        try:
            yield self.link
        finally:
            for (block, name, _), value in zip(self.settings, before, strict=True):
                setattr(block, name, value)


def parameters_reading(node: Node, variables: Set[str]) -> set[str]:
    """With `type`, `of` and `copies`, which no block can mark."""
    reads = node.declaration.parameter_reads
    return {name for name in reads if reads[name] & variables}


def is_run_time(node: Node, variables: Set[str]) -> bool:
    return parameters_reading(node, variables) <= run_time_parameters(type(node.block))


def affected_by(link: Link, variables: Set[str]) -> set[Node]:
    """The nodes whose outputs can change with the variables."""
    if variables & link.flowgraph.structural:
        return set(link.nodes)
    readers = [node for node in link.nodes if node.declaration.reads & variables]
    # No built-in block's run-time parameter changes what another block sees when it looks at it.
    return _spread(link, readers, {node for node in readers if node.is_built_in and is_run_time(node, variables)})


def _spread(link: Link, starts: list[Node], unseen: Set[Node] = frozenset(), onward: bool = True) -> set[Node]:
    """With the nodes that are tied to one of them or look at one, and with all that follows."""
    seen, found = set(starts) - unseen, set(starts)
    while True:
        if onward:
            found, seen = set(downstream(link.nodes, found)), set(downstream(link.nodes, seen))
        more = {node for node in link.nodes if node.of in seen or not seen.isdisjoint(node.looks_at)} - seen
        tied = {node for node in link.nodes if node.of in found} - found
        if not more and not tied:
            return found
        found, seen = found | more | tied, seen | more


def variant(link: Link, point: Mapping[str, Any], path: tuple[str, ...], training: bool = False) -> Variant:
    """`path` is the part of the flowgraph that asks for it."""
    try:
        return _variant(link, dict(point), training)
    except LinkError as error:
        shown = ", ".join(f"{name} = {value}" for name, value in point.items())
        raise LinkError(link.flowgraph.describe(*path).that(f"fails at {shown}:"), *error.mistakes) from None


def _variant(link: Link, point: dict[str, Any], training: bool) -> Variant:
    variables, structural = link.flowgraph.vars | point, bool(point.keys() & link.flowgraph.structural)
    readers = [node for node in link.nodes if node.declaration.reads & point.keys()]
    in_place = (
        {} if structural else {node: found for node in readers if (found := _settings(link, node, variables, point))}
    )
    remade = [node for node in readers if node not in in_place]
    stale = set(link.nodes) if structural else _spread(link, remade)
    changed = affected_by(link, point.keys()) | stale
    if not training:  # What measures its inputs needs a state of its own at each point.
        stale |= _spread(link, [node for node in changed if node.calibrates or node.scales_power], onward=False)
    if not stale:
        settings = [setting for found in in_place.values() for setting in found]
        return Variant(point, link, [node for node in link.nodes if node in changed], settings)

    def stays(node: Node) -> bool:
        measures = not training and (node.calibrates or node.scales_power)
        return node not in stale or (node.learns and node not in remade and not measures and not structural)

    flowgraph = link.flowgraph.at(variables) if structural else link.flowgraph
    kept = {node.key: node.block for node in link.nodes if stays(node)}
    other = build_link(flowgraph, lay_out(flowgraph, variables), link.executor, kept)
    settings = [setting for node, found in in_place.items() if node.key in kept for setting in found]
    unchanged = {node.key for node in link.nodes if node not in changed | stale}
    made = Variant(point, other, [node for node in other.nodes if node.key not in unchanged], settings)
    with made.applied():
        _probe_changes(link, made)
    return made


def _settings(link: Link, node: Node, variables: Mapping[str, Any], point: Mapping[str, Any]) -> list[Setting]:
    """Empty if the block must be made anew. Anything but another number, such as no noise, can change the ledger."""
    if not is_run_time(node, point.keys()):
        return []
    given = arguments(link.flowgraph, declare(link.flowgraph, node.name, variables), node.copy)
    settings = [(node.block, name, given[name]) for name in parameters_reading(node, point.keys())]
    values = [value for block, name, new in settings for value in (new, getattr(block, name))]
    return settings if node.learns or all(isinstance(value, int | float) for value in values) else []


def _probe_changes(link: Link, made: Variant) -> None:
    other = made.link
    other.sample = dict(link.sample)
    for node in other.nodes:
        if original := link.by_key.get(node.key):
            node.random, node.learns = original.random, original.learns
    for node in made.changed:
        original = link.by_key.get(node.key)
        if original and original.learns:
            before, after = (
                ", ".join(map(describe, n.read_inputs(own.sample))) for n, own in ((original, link), (node, other))
            )
            if before != after:
                raise LinkError(node.where.that(f"learns on inputs {before}, and would get {after}. Use grid instead."))
        probe(other, [node])
        if original and original.learns and original.block is not node.block and not node.weights_from:
            _take_over(node, original, link)
            probe(other, [node])
    leaders = [{node.key for node in own.nodes if node.learns and not node.weights_from} for own in (link, other)]
    if leaders[0] != leaders[1]:
        raise LinkError("it would add or remove a block that learns. Use grid, which trains anew.")


def _take_over(node: Node, original: Node, link: Link) -> None:
    """A block that learns and is made anew gets the original's weights, if it would have started from the same."""
    ours, theirs = node.block.state_dict(), original.block.state_dict()
    alike = type(node.block) is type(original.block) and ours.keys() == theirs.keys()
    if not alike or not all(
        ours[name].shape == theirs[name].shape and (link.has_trained or torch.equal(ours[name], theirs[name]))
        for name in ours
    ):
        raise LinkError(
            node.where.cause("this shapes what it learns. Put it under grid, which trains once for each value.")
        )
    with blamed_on(node.declaration):
        share(node.block, original.block)
