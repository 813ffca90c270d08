"""The variants that a run will need, and whether its variables can change on one trained link."""

import itertools
from dataclasses import replace
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node
from linksim.simulator.graph.probe import MAX_IN_ALL, PROBE, alike, example_sizes
from linksim.simulator.graph.variants import Variant, is_run_time, variant
from linksim.simulator.graph.weights import jostle, restored
from linksim.simulator.language.settings import Span
from linksim.simulator.numerics.randomness import reseed


def sweep_variants(link: Link) -> list[Variant]:
    """For each point, a variant for each candidate."""
    flowgraph = link.flowgraph
    for path, points in ((("sweep",), flowgraph.points), (("choose", "among"), flowgraph.candidates)):
        for name in points[0]:
            where = ("evaluate", *path, name)
            _check_variable(link, name, where, link.evaluated, "metric")
            _require_an_effect(link, name, [point[name] for point in points], where)
    variants, count = [], len(flowgraph.points) * len(flowgraph.candidates)
    for point, candidate in itertools.product(flowgraph.points, flowgraph.candidates):
        made = variant(link, point | candidate, ("evaluate", "sweep"))
        variants.append(replace(made, point=point, candidate=candidate))
        if count * sum(example_sizes(made.link, made.changed)) > MAX_IN_ALL:
            limit = f"passes the limit of {MAX_IN_ALL:,} values per example, over all its points."
            raise LinkError(flowgraph.describe("evaluate", "sweep").that(limit))
    return variants


def check_training_variables(link: Link) -> None:
    for name, values in link.flowgraph.varied.items():
        path = ("train", "vary", name)
        _check_variable(link, name, path, link.trained, "loss")
        between = [(values.start * 2 + values.to) / 3 + 1e-9] if isinstance(values, Span) else []
        for value in [values.start, *between, values.to] if isinstance(values, Span) else values:
            other = variant(link, {name: value}, path[:2], training=True).link
            if {node.key for node in other.losses} != {node.key for node in link.losses}:
                raise LinkError(link.flowgraph.describe(*path).that("cannot vary: it sets the number of losses."))


def _check_variable(link: Link, name: str, path: tuple[str, ...], used: list[Node], end: str) -> None:
    where = link.flowgraph.describe(*path)
    readers = [node for node in link.nodes if name in node.declaration.reads]
    remade = [node for node in readers if not is_run_time(node, {name})]
    for node in link.nodes:
        # A user's block is tried, by `variant`. One with an optimiser of its own would lose that.
        if node.learns and (node.of in remade or (node in remade and (node.is_built_in or node.fits))):
            raise LinkError(
                where.cause(
                    f"${name} shapes what {node.name} learns, so it cannot change on a trained link. "
                    "Put it under grid, which trains once for each value."
                )
            )
    if name in link.flowgraph.structural:
        return
    if not readers:
        raise LinkError(where.that(f"changes nothing: no block reads ${name}. Give it to one, or remove it here."))
    if not any(node in used or any(other.of is node for other in used) for node in readers):
        raise LinkError(where.that(f"changes nothing: {readers[0].name} reads ${name}, but no {end} depends on it."))


@torch.no_grad()
def _require_an_effect(link: Link, name: str, values: list[Any], path: tuple[str, ...]) -> None:
    """A parameter such as a dropout rate acts in training alone, and its sweep would pass for several trainings."""
    unmarked = [
        node
        for node in link.evaluated
        if node.learns and name in node.declaration.reads and not is_run_time(node, {name})
    ]
    others = [value for value in values if value != link.flowgraph.vars[name]]
    if not unmarked or not others:
        return
    links = [variant(link, {name: value}, path[:-1]).link for value in (others[0], others[-1])]
    with restored(unmarked):
        reseed(link.device, link.seed, "effect")
        jostle(unmarked, 0.1)
        for node in unmarked:
            first, *rest = (
                own.execute([own.by_key[node.key]], PROBE, dict(link.sample))[node.key] for own in (link, *links)
            )
            if all(alike(first, outputs) for outputs in rest):
                raise LinkError(
                    link.flowgraph.describe(*path).cause(
                        f"${name} shapes what {node.name} learns, and changes nothing after that. Put it under grid, "
                        "which trains once for each value. If forward does read it, annotate it with RunTime."
                    )
                )
