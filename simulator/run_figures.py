"""The figures of one run: curves with their closed forms, training curves, and what blocks draw."""

import functools

import numpy as np
from matplotlib.figure import Figure

from linksim.simulator.calibration import calibrate
from linksim.simulator.checked_link import CheckedLink
from linksim.simulator.curves import Reference, curve_figures, x_variable
from linksim.simulator.figure_files import render
from linksim.simulator.node import Node, upstream
from linksim.simulator.results import Results
from linksim.simulator.rows import Row
from linksim.simulator.training import LossRecord
from linksim.simulator.variants import Variant, variant

_SMOOTH_POINTS = 25
_MAX_DRAWINGS = 16


def run_figures(results: Results, checked: CheckedLink) -> dict[str, bytes]:
    swept = list(checked.link.flowgraph.evaluate.sweep)
    files = curve_figures(results.rows, swept, checked.error_rates(), _references(checked, swept))
    drawings = [("training", functools.partial(_draw_training, results.history))] if results.history else []
    shown = checked.variants[-1].link
    for node in [node for node in shown.evaluated if node.block.figure_name][:_MAX_DRAWINGS]:
        drawings.append((f"{node.block.figure_name}", functools.partial(_draw_block, node)))
    for name, draw in drawings:
        free = next(each for each in (name, *(f"{name}-{n}" for n in range(2, 99))) if f"{each}.png" not in files)
        files |= render(free, draw)
    return files


def _draw_block(node: Node, figure: Figure) -> None:
    node.block.draw(figure.add_subplot())


def _draw_training(history: list[LossRecord], figure: Figure) -> None:
    names = list(dict.fromkeys(record.loss for record in history))
    figure.set_size_inches(3.5, 0.5 + 1.1 * len(names))
    for name, axes in zip(names, figure.subplots(len(names), sharex=True, squeeze=False)[:, 0], strict=True):
        own = [record for record in history if record.loss == name]
        for user in dict.fromkeys(record.user for record in own):
            axes.plot(*zip(*((each.step, each.value) for each in own if each.user == user), strict=True))
        axes.set_ylabel(name)
        axes.grid()
    figure.axes[-1].set_xlabel("step")


def _references(checked: CheckedLink, swept: list[str]) -> dict[str, Reference]:
    found = _exact_values(checked.variants)
    x = x_variable([each.point for each in checked.variants], swept)
    if not found or x is None or not _is_an_snr(checked, x):
        return found
    # Between the simulated SNRs too, for a smooth curve.
    places = [each.point[x] for each in checked.variants]
    others = [each.point for each in checked.variants if each.point[x] == places[0]]
    between = np.linspace(min(places), max(places), _SMOOTH_POINTS).tolist()
    variants = [variant(checked.link, point | {x: place}, ("evaluate",)) for point in others for place in between]
    for each in variants:
        modulators = upstream(each.link.nodes, [node for node in each.link.metrics if node.name in found])
        calibrate(each.link, [node for node in each.changed if node in modulators])
    return _exact_values(variants)


def _is_an_snr(checked: CheckedLink, name: str) -> bool:
    specs = [spec for spec in checked.link.flowgraph.blocks.values() if isinstance(spec, dict)]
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
