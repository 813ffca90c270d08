"""The figures and files that blocks add to a run's folder."""

import functools
from typing import TYPE_CHECKING

from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.graph.link import blamed_on
from linksim.simulator.graph.node import Node
from linksim.simulator.protocol.block import Block, Exhibit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DRAWINGS = 16


def exhibits(sweep: Sweep, points: list[Point]) -> dict[str, Exhibit]:
    files: dict[str, Exhibit] = {}
    for node in points[0].link.evaluated:
        if type(node.block).files is not Block.files:
            own = [(point, each) for point in points for each in point.link.nodes if each.key == node.key]
            showings = [(point.variant.point, sweep.inputs_of(each, point)) for point, each in own]
            with blamed_on(node.declaration):
                files |= node.block.files(f"{node.name}-user{node.user}" if node.user else node.name, showings)
    drawing = [node for node in points[-1].link.evaluated if node.block.figure_name][:_MAX_DRAWINGS]
    for node in drawing:
        names = (f"{node.block.figure_name}{end}" for end in ("", *(f"-{n}" for n in range(2, 99))))
        files[next(name for name in names if name not in files)] = functools.partial(_draw_block, node)
    return files


def _draw_block(node: Node, figure: "Figure") -> None:
    node.block.draw(figure.add_subplot())
