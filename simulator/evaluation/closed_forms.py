"""The exact values that metrics know, for their figures."""

from collections import defaultdict

import numpy as np

from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.graph.variants import Variant, is_run_time, variant
from linksim.simulator.protocol.abilities import KnowsClosedForm
from linksim.simulator.results.rows import Reference, Row

_SMOOTH_POINTS = 25


def closed_forms(sweep: Sweep, points: list[Point], x: str | None) -> dict[str, Reference]:
    """By metric. `x` is the variable along the figures' axis."""
    known = [point for point in points if _exact_values([point.variant])]
    for point in known:
        sweep.calibrate(point)
    readers = [node for node in sweep.link.nodes if x in node.declaration.reads]
    if x is None or not readers or not all(is_run_time(node, {x}) for node in readers) or points[0].variant.candidate:
        return _exact_values([point.variant for point in known])
    # Between the simulated values too, for a smooth curve.
    curves = defaultdict(list)
    for point in known:
        curves[repr(point.variant.point | {x: None})].append(point.variant)
    return _exact_values([made for curve in curves.values() for made in _between(curve, x)])


def _between(curve: list[Variant], x: str) -> list[Variant]:
    places, first = [made.point[x] for made in curve], curve[0]
    smooth = []
    for place in np.linspace(min(places), max(places), _SMOOTH_POINTS).tolist():
        # As for training, since a closed form needs nothing measured anew.
        moved = variant(first.link, {x: place}, ("evaluate",), training=True).settings
        names = {(block, name) for block, name, _ in moved}
        settings = [setting for setting in first.settings if setting[:2] not in names] + moved
        smooth.append(Variant(first.point | {x: place}, first.link, [], settings))
    return smooth


def _exact_values(variants: list[Variant]) -> dict[str, Reference]:
    found: dict[str, Reference] = {}
    for made in variants:
        with made.applied() as link:
            for node in link.metrics:
                known = node.user is None and isinstance(node.block, KnowsClosedForm)
                if known and (value := node.block.closed_form(node, link.sample)) is not None:  # type: ignore[operator]
                    row = Row(made.point, node.name, None, None, value, value, value, 0)
                    found.setdefault(node.name, (node.block.closed_form_name, []))[1].append(row)
    return found
