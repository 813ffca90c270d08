"""The rows of results.csv."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from linksim.simulator import formats, strict_yaml


class Row(NamedTuple):
    point: dict[str, Any]  # The swept variables; in a study also its case, grid variables and seed.
    metric: str
    user: int | None
    target_user: int | None
    value: float
    low: float
    high: float
    trials: int

    def as_dict(self) -> dict[str, Any]:
        return self.point | dict(zip(formats.COLUMNS, self[1:], strict=True))


def to_csv(records: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: f"{value:.10g}" if type(value) is float else value for key, value in record.items()})
    return text.getvalue()


def rows_from_csv(lines: Iterable[str]) -> list[Row]:
    rows = []
    for record in csv.DictReader(lines):
        metric, user, target, value, low, high, trials = (record.pop(name) for name in formats.COLUMNS)
        point = {name: text if name == "case" else strict_yaml.scalar(text) for name, text in record.items()}
        users = (int(user) if user else None, int(target) if target else None)
        rows.append(Row(point, metric, *users, float(value), float(low), float(high), int(trials)))
    return rows
