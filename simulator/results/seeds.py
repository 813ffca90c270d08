"""A study's means over its seeds."""

import statistics
from collections import defaultdict

from linksim.simulator.numerics import intervals
from linksim.simulator.results.rows import Row


def over_seeds(rows: list[Row]) -> list[Row]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        row = row._replace(point={name: value for name, value in row.point.items() if name != "seed"})
        groups[repr(row[:4])].append(row)
    return [_pooled(group) for group in groups.values()]


def _pooled(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    values = [row.value for row in rows]
    mean = statistics.fmean(values)
    half = intervals.student(len(rows)) * statistics.stdev(values) / len(rows) ** 0.5
    low, high = mean - half, mean + half
    if not half:  # Seeds that agree exactly, as on no errors at all, do not prove the value.
        low, high = min(row.low for row in rows), max(row.high for row in rows)
    low = max(low, 0) if all(row.low >= 0 for row in rows) else low
    high = min(high, 1) if all(row.low >= 0 and row.low < row.high <= 1 for row in rows) else high
    return rows[0]._replace(value=mean, low=low, high=high, trials=sum(row.trials for row in rows))
