"""The exact values that metrics know, for their figures."""

import numpy as np

from linksim.simulator.evaluation.calibration import calibrate
from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import upstream
from linksim.simulator.graph.variants import Variant, variant
from linksim.simulator.results.rows import Reference, Row

_SMOOTH_POINTS = 25


def closed_forms(sweep: Sweep, points: list[Point], x: str | None) -> dict[str, Reference]:
    """By metric. `x` is the variable along the figures' axis."""
    variants = [point.variant for point in points]
    if not _exact_values(variants):
        return {}
    for each in variants:
        sweep.calibrate(each)
    found = _exact_values(variants)
    if x is None or variants[0].candidate or not _is_an_snr(sweep.link, x):
        return found
    # Between the simulated SNRs too, for a smooth curve.
    places = [each.point[x] for each in variants]
    others = [each.point for each in variants if each.point[x] == places[0]]
    between = np.linspace(min(places), max(places), _SMOOTH_POINTS).tolist()
    variants = [variant(sweep.link, point | {x: place}, ("evaluate",)) for point in others for place in between]
    for each in variants:
        modulators = upstream(each.link.nodes, [node for node in each.link.metrics if node.name in found])
        calibrate(each.link, [node for node in each.changed if node in modulators])
    return _exact_values(variants)


def _is_an_snr(link: Link, name: str) -> bool:
    specs = [spec for spec in link.flowgraph.blocks.values() if isinstance(spec, dict)]
    readers = {key for spec in specs for key, value in spec.items() if f"${name}" in str(value)}
    return bool(readers) and readers <= {"snr_db", "ebno_db"}


def _exact_values(variants: list[Variant]) -> dict[str, Reference]:
    found: dict[str, Reference] = {}
    for each in variants:
        for node in each.link.metrics:
            if node.user is None and (value := node.block.closed_form(node, each.link.sample)) is not None:
                row = Row(each.point, node.name, None, None, value, value, value, 0)
                found.setdefault(node.name, (node.block.closed_form_name, []))[1].append(row)
    return found
