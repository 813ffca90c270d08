"""The rows of results.csv and training.csv."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from linksim.simulator.common import formats
from linksim.simulator.language import strict_yaml

_FORMULA = re.compile(r"'*[=+@\t\r-]")  # A spreadsheet would run text that starts so, unless an apostrophe leads.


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


class LossRecord(NamedTuple):
    """A loss before its weight, averaged over the steps since the last record."""

    step: int
    loss: str
    user: int | None
    value: float


Reference = tuple[str, list[Row]]  # A name for the legend, and exact values.


def to_csv(records: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(name)) for name in columns] for record in records)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if type(value) is float:
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _uncell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def rows_from_csv(lines: Iterable[str]) -> list[Row]:
    rows = []
    for record in csv.DictReader(lines):
        metric, user, target, value, low, high, trials = (record.pop(name) for name in formats.COLUMNS)
        texts = {_uncell(name): _uncell(text) for name, text in record.items()}
        point = {name: text if name == "case" else strict_yaml.scalar(text) for name, text in texts.items()}
        users = (int(user) if user else None, int(target) if target else None)
        rows.append(Row(point, metric, *users, float(value), float(low), float(high), int(trials)))
    return rows
