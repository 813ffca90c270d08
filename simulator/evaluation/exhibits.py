"""The figures and files that blocks add to a run's folder."""

from pathlib import PurePath

from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.graph.node import blamed_on
from linksim.simulator.protocol.block import Exhibit

_MOST_ALIKE = 16  # Figures of one name, as from a block's copies.


def exhibits(sweep: Sweep, points: list[Point]) -> dict[str, Exhibit]:
    files: dict[str, Exhibit] = {}
    sweep.calibrate(points[-1])
    for node in points[-1].link.evaluated:
        showings = [
            (point.variant.point, sweep.inputs_of(point.link.by_key[node.key], point))
            for point in points
            if node.key in point.link.by_key
        ]
        with blamed_on(node.declaration):
            made = node.block.files(f"{node.name}-user{node.user}" if node.user else node.name, showings)
        for name, exhibit in made.items():
            path = PurePath(name)
            names = (name, *(f"{path.stem}-{number}{path.suffix}" for number in range(2, _MOST_ALIKE + 1)))
            if free := next((name for name in names if name not in files), None):
                files[free] = exhibit
    return files
