"""`evaluate.choose`: for each sweep point, the best of some settings, judged on the validation split."""

import statistics
from typing import Any

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.link import Link


def check_choice(link: Link) -> None:
    if choice := link.flowgraph.evaluate.choose:
        metrics = list(dict.fromkeys(name for (name, _), _ in link.tallies(link.sample)))
        if choice.by not in metrics:
            where = link.flowgraph.describe("evaluate", "choose", "by")
            raise LinkError(where.cause(f"{choice.by} is not a metric. {suggest(choice.by, metrics)}"))


def choose(candidates: list[Point]) -> tuple[list[int], list[dict[str, Any]]]:
    """The place of each point's winner among all candidates, and a record of every one. A tie goes to the first."""
    link = candidates[0].link
    choice, count = link.flowgraph.evaluate.choose, len(link.flowgraph.candidates)
    assert choice is not None
    lowest = choice.by in link.error_rates() if choice.best is None else choice.best == "lowest"
    scores = [statistics.fmean(row.value for row in each.rows() if row.metric == choice.by) for each in candidates]
    best = min if lowest else max
    winners = [best(range(first, first + count), key=scores.__getitem__) for first in range(0, len(scores), count)]
    records = [
        each.variant.point | each.variant.candidate | {formats.VALIDATION: score, formats.IS_CHOSEN: place in winners}
        for place, (each, score) in enumerate(zip(candidates, scores, strict=True))
    ]
    return winners, records
