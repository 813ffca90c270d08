"""The link at other values of its variables, sharing everything that those do not touch."""

import itertools
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.layout import lay_out
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, downstream
from linksim.simulator.graph.probe import MAX_IN_ALL, example_sizes, probe
from linksim.simulator.language.settings import Span
from linksim.simulator.protocol.ports import describe


@dataclass
class Variant:
    point: dict[str, Any]
    link: Link
    changed: list[Node]  # The nodes whose outputs depend on the point.
    candidate: dict[str, Any] = field(default_factory=dict)  # Its values of what `evaluate.choose` chooses.


def sweep_variants(link: Link) -> list[Variant]:
    """For each point, a variant for each candidate."""
    flowgraph = link.flowgraph
    for path, names in ((("sweep",), flowgraph.points[0]), (("choose", "among"), flowgraph.candidates[0])):
        for name in names:
            _check_variable(link, name, ("evaluate", *path, name), link.evaluated, "metric")
    variants, count = [], len(flowgraph.points) * len(flowgraph.candidates)
    for point, candidate in itertools.product(flowgraph.points, flowgraph.candidates):
        made = variant(link, point | candidate, ("evaluate", "sweep"))
        variants.append(replace(made, point=point, candidate=candidate))
        if count * sum(example_sizes(made.link, made.changed)) > MAX_IN_ALL:
            where = flowgraph.describe("evaluate", "sweep")
            raise LinkError(where.that(f"passes the limit of {MAX_IN_ALL:,} values per example, over all its points."))
    return variants


def check_training_variables(link: Link) -> None:
    for name, values in link.flowgraph.varied.items():
        path = ("train", "vary", name)
        _check_variable(link, name, path, link.trained, "loss")
        between = [(values.start * 2 + values.to) / 3 + 1e-9] if isinstance(values, Span) else []
        for value in [values.start, *between, values.to] if isinstance(values, Span) else values:
            if len(variant(link, {name: value}, path[:2]).link.nodes) != len(link.nodes):
                raise LinkError(link.flowgraph.describe(*path).that("cannot vary: it sets a number of copies."))


def affected_by(link: Link, variables: Set[str]) -> set[Node]:
    """The nodes that read the variables, follow one that does, or are tied to such a node."""
    stale = set(downstream(link.nodes, [node for node in link.nodes if node.declaration.reads & variables]))
    while tied := {node for node in link.nodes if not stale.isdisjoint([node.of, *node.looks_at])} - stale:
        stale = set(downstream(link.nodes, stale | tied))
    return stale


def variant(link: Link, point: Mapping[str, Any], path: tuple[str, ...]) -> Variant:
    if not point:
        return Variant({}, link, [])
    stale = affected_by(link, point.keys())
    kept = {node.key: node.block for node in link.nodes if node not in stale or node.block.learned}
    try:
        layout = lay_out(link.flowgraph, link.flowgraph.vars | dict(point))
        other = Link(link.flowgraph, link.seed, link.device, layout, kept)
        originals = {node.key: node for node in link.nodes}
        changed = [node for node in other.nodes if node.key not in originals or originals[node.key] in stale]
        other.sample, other.watch = dict(link.sample), link.watch
        for node in other.nodes:
            node.random = node.key in originals and originals[node.key].random
        for node in changed:
            if node.key in kept:
                _check_same_inputs(originals[node.key], link, node, other)
            probe(other, [node])
        if {n.key for n in link.nodes if n.block.learned} != {n.key for n in other.nodes if n.block.learned}:
            raise LinkError("it would add or remove a block that learns. Use grid, which trains anew.")
    except LinkError as error:
        shown = ", ".join(f"{name} = {value}" for name, value in point.items())
        raise LinkError(link.flowgraph.describe(*path).that(f"fails at {shown}:\n{error}")) from None
    return Variant(dict(point), other, changed)


def _check_variable(link: Link, name: str, path: tuple[str, ...], used: list[Node], end: str) -> None:
    where = link.flowgraph.describe(*path)
    readers = [node for node in link.nodes if name in node.declaration.reads]
    if not readers:
        raise LinkError(where.that(f"changes nothing: no block reads ${name}. Give it to one, or remove it here."))
    for node in link.nodes:
        if node.block.learned and (node in readers or node.of in readers):
            raise LinkError(
                where.cause(
                    f"${name} shapes what {node.name} learns, so it cannot change on a trained link. "
                    "Put it under grid, which trains once for each value."
                )
            )
    if not any(node in used or any(each.of is node for each in used) for node in readers):
        raise LinkError(where.that(f"changes nothing: {readers[0].name} reads ${name}, but no {end} depends on it."))


def _check_same_inputs(trained: Node, link: Link, node: Node, other: Link) -> None:
    if node.block.needs_calibration():
        raise LinkError(node.where.that("learns and is calibrated, so its input cannot change. Use grid instead."))
    before = ", ".join(map(describe, trained.read_inputs(link.sample)))
    after = ", ".join(map(describe, node.read_inputs(other.sample)))
    if before != after:
        raise LinkError(node.where.that(f"learns on inputs {before}, and would get {after}. Use grid instead."))
