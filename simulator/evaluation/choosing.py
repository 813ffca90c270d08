"""`evaluate.choose`: for each sweep point, the best of some settings, judged on the validation split."""

import math
import statistics
from typing import Any

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.link import Link


def check_choice(link: Link) -> None:
    if link.flowgraph.evaluate.choose:
        _better(link)


def _better(link: Link) -> str:
    """Which end of the metric wins."""
    choice, where = link.flowgraph.evaluate.choose, link.flowgraph.describe("evaluate", "choose", "by")
    assert choice is not None
    tallies = {name: tally for (name, _), tally in link.tallies(link.sample)}
    if choice.by not in tallies:
        raise LinkError(where.cause(f"{choice.by} is not a metric. {suggest(choice.by, tallies)}"))
    if better := choice.best or tallies[choice.by].better:
        return better
    raise LinkError(where.cause(f"{choice.by} does not say which end is better. Add best: lowest or best: highest."))


def _score(point: Point, metric: str) -> float | None:
    """None if the metric has no value there, as a ratio that had no chances."""
    values = [row.value for row in point.rows() if row.metric == metric]
    return statistics.fmean(values) if values and not any(map(math.isnan, values)) else None


def choose(candidates: list[Point]) -> tuple[list[int], list[dict[str, Any]]]:
    """The place of each point's winner among all candidates, and a record of every one. A tie goes to the first."""
    link = candidates[0].link
    choice, count = link.flowgraph.evaluate.choose, len(link.flowgraph.candidates)
    assert choice is not None
    scores = [_score(point, choice.by) for point in candidates]
    sign = 1 if _better(link) == "lowest" else -1
    ranks = [(score is None, sign * (score or 0)) for score in scores]
    winners = [min(range(first, first + count), key=ranks.__getitem__) for first in range(0, len(ranks), count)]
    records = [
        point.variant.point | point.variant.candidate | {formats.VALIDATION: score, formats.IS_CHOSEN: place in winners}
        for place, (point, score) in enumerate(zip(candidates, scores, strict=True))
    ]
    return winners, records
