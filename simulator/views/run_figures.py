"""The figures of one run: curves with their closed forms, training curves, and what blocks draw."""

import functools

import numpy as np
from matplotlib.figure import Figure

from linksim.simulator.evaluation.calibration import calibrate
from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.graph.link import Link, blamed_on
from linksim.simulator.graph.node import Node, upstream
from linksim.simulator.graph.variants import Variant, variant
from linksim.simulator.protocol.block import Block
from linksim.simulator.results.rows import Row
from linksim.simulator.runs.results import Results
from linksim.simulator.training.trainer import LossRecord
from linksim.simulator.views.curves import Reference, curve_figures, x_variable
from linksim.simulator.views.figure_files import literal, render

_SMOOTH_POINTS = 25
_MAX_DRAWINGS = 16


def block_files(sweep: Sweep, points: list[Point]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for node in points[0].link.evaluated:
        if type(node.block).files is not Block.files:
            own = [(point, each) for point in points for each in point.link.nodes if each.key == node.key]
            showings = [(point.variant.point, sweep.inputs_of(each, point)) for point, each in own]
            with blamed_on(node.declaration):
                files |= node.block.files(f"{node.name}-user{node.user}" if node.user else node.name, showings)
    return files


def run_figures(results: Results, sweep: Sweep, points: list[Point]) -> dict[str, bytes]:
    swept, variants = list(sweep.link.flowgraph.evaluate.sweep), [point.variant for point in points]
    files = curve_figures(results.rows, swept, sweep.link.error_rates(), _references(sweep, variants, swept))
    drawings = [("training", functools.partial(_draw_training, results.history))] if results.history else []
    crossed = [row for row in results.rows if row.target_user and row.point == variants[-1].point]
    for metric in dict.fromkeys(row.metric for row in crossed):
        own = [row for row in crossed if row.metric == metric]
        drawings.append((f"{metric}-matrix", functools.partial(_draw_matrix, own)))
    shown = variants[-1].link
    for node in [node for node in shown.evaluated if node.block.figure_name][:_MAX_DRAWINGS]:
        drawings.append((f"{node.block.figure_name}", functools.partial(_draw_block, node)))
    for name, draw in drawings:
        free = next(each for each in (name, *(f"{name}-{n}" for n in range(2, 99))) if f"{each}.png" not in files)
        files |= render(free, draw)
    return files


def _draw_block(node: Node, figure: Figure) -> None:
    node.block.draw(figure.add_subplot())


def _draw_matrix(rows: list[Row], figure: Figure) -> None:
    users, axes = max(row.user or 1 for row in rows), figure.add_subplot()
    values = np.reshape([row.value for row in rows], (users, -1))
    extent = 0.5, values.shape[1] + 0.5, users + 0.5, 0.5
    figure.colorbar(axes.imshow(values, vmin=min(0, values.min()), extent=extent), label=literal(rows[0].metric))
    for row in rows if users <= 8 else []:
        colour = "black" if row.value > 0.6 * values.max() else "white"
        axes.text(row.target_user or 1, row.user or 1, f"{row.value:.2f}", ha="center", va="center", color=colour)
    point = ", ".join(f"{name} = {value}" for name, value in rows[0].point.items())
    axes.set(xlabel="labels of user", ylabel="decisions of user", title=literal(point))
    axes.locator_params(integer=True)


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


def _references(sweep: Sweep, variants: list[Variant], swept: list[str]) -> dict[str, Reference]:
    if not _exact_values(variants):
        return {}
    for each in variants:
        sweep.calibrate(each)
    found = _exact_values(variants)
    x = x_variable([each.point for each in variants], swept)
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
