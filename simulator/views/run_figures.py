"""The figures of one run: curves with their closed forms, training curves, and what blocks draw."""

import functools

import numpy as np
from matplotlib.figure import Figure

from linksim.simulator.evaluation.closed_forms import closed_forms
from linksim.simulator.evaluation.exhibits import exhibits
from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.results.axes import link_axes
from linksim.simulator.results.rows import LossRecord, Row
from linksim.simulator.views.curves import curve_figures, x_variable
from linksim.simulator.views.figure_files import literal, render


def run_figures(rows: list[Row], history: list[LossRecord], sweep: Sweep, points: list[Point]) -> dict[str, bytes]:
    swept, variants = list(sweep.link.flowgraph.evaluate.sweep), [point.variant for point in points]
    quantities = link_axes(sweep.link.flowgraph)
    references = closed_forms(sweep, points, x_variable([variant.point for variant in variants], swept, quantities))
    files = curve_figures(rows, swept, sweep.link.error_rates(), quantities, references)
    drawings = [("training", functools.partial(_draw_training, history))] if history else []
    crossed = [row for row in rows if row.target_user and row.point == variants[-1].point]
    for metric in dict.fromkeys(row.metric for row in crossed):
        own = [row for row in crossed if row.metric == metric]
        drawings.append((f"{metric}-matrix", functools.partial(_draw_matrix, own)))
    for name, draw in drawings:
        free = next(each for each in (name, *(f"{name}-{n}" for n in range(2, 99))) if f"{each}.png" not in files)
        files |= render(free, draw)
    return files


def _draw_matrix(rows: list[Row], figure: Figure) -> None:
    users, axes = max(row.user or 1 for row in rows), figure.add_subplot()
    values = np.full((users, max(row.target_user or 1 for row in rows)), np.nan)  # A cell may have no row.
    for row in rows:
        values[(row.user or 1) - 1, (row.target_user or 1) - 1] = row.value
    extent = 0.5, values.shape[1] + 0.5, users + 0.5, 0.5
    figure.colorbar(axes.imshow(values, vmin=min(0, np.nanmin(values)), extent=extent), label=literal(rows[0].metric))
    for row in rows if users <= 8 else []:
        colour = "black" if row.value > 0.6 * np.nanmax(values) else "white"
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


def block_files(sweep: Sweep, points: list[Point], figures: bool) -> dict[str, bytes]:
    """The data files that blocks add, and their figures if those are wanted."""
    files: dict[str, bytes] = {}
    for name, exhibit in exhibits(sweep, points).items():
        if not callable(exhibit):
            files[name] = exhibit
        elif figures:
            files |= render(name, exhibit)
    return files
