"""What a run cost."""

from typing import NamedTuple

from linksim.simulator.results.tables import Table


class Cost(NamedTuple):
    run: str
    weights: int
    steps: int
    training_seconds: float
    trials: int
    sweep_seconds: float


def cost_table(costs: list[Cost]) -> Table:
    lines = [
        [run, f"{weights:,}", f"{steps:,}", f"{training:.1f} s", f"{trials:,}", f"{sweep:.1f} s"]
        for run, weights, steps, training, trials, sweep in costs
    ]
    return Table(["run", "weights", "training steps", "training time", "trials of all points", "sweep time"], lines)
