"""What a run returns. Stored results open without torch."""

import csv
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, extra, suggest
from linksim.simulator.language.loading import load_document
from linksim.simulator.results.axes import Quantities, stored_axes
from linksim.simulator.results.rows import LossRecord, Row, rows_from_csv
from linksim.simulator.results.seeds import over_seeds
from linksim.simulator.results.tables import as_text, results_table
from linksim.simulator.storage.run_record import stored_record

if TYPE_CHECKING:
    from linksim.simulator.graph.link import Link


@dataclass(repr=False)
class Results:
    rows: list[Row]
    history: list[LossRecord] = field(default_factory=list)
    link: "Link | None" = None  # The trained link of a single run.
    folder: Path | None = None
    chosen: list[dict[str, Any]] = field(default_factory=list)  # The rows of chosen.csv.
    axes: Callable[[], Quantities] = field(default=dict, compare=False)  # Worked out only for figures.

    def select(self, metric: str, **where: Any) -> list[Row]:
        """The metric's rows whose columns have the given values, as in `select("ser", snr_db=10)`."""
        metrics = dict.fromkeys(row.metric for row in self.rows)
        if metric not in metrics:
            raise LinkError(f"{metric} is not a metric of these results. {suggest(metric, metrics)}")
        columns = self.rows[0].as_dict()
        if unknown := [name for name in where if name not in columns]:
            raise LinkError(f"{unknown[0]} is not a column of these results. {suggest(unknown[0], columns)}")
        return [
            row
            for row in self.rows
            if row.metric == metric and all(row.as_dict()[name] == value for name, value in where.items())
        ]

    def row(self, metric: str, **where: Any) -> Row:
        """The one row that `select` finds."""
        rows = self.select(metric, **where)
        if len(rows) != 1:
            columns = ", ".join([*self.rows[0].point, "user", "target_user"])
            raise LinkError(f"{len(rows)} rows of {metric} match {where}. Pick one by: {columns}.")
        return rows[0]

    def value(self, metric: str, **where: Any) -> float:
        return self.row(metric, **where).value

    def records(self) -> list[dict[str, Any]]:
        """The rows of results.csv, as `pandas.DataFrame` takes them."""
        return [row.as_dict() for row in self.rows]

    def to_frame(self) -> Any:
        """The rows of results.csv as a pandas data frame. It needs the pandas extra."""
        frame = extra("pandas", "pandas").DataFrame(self.records())
        return frame.astype({"user": "Int64", "target_user": "Int64"})

    def figures(self) -> dict[str, bytes]:
        """Each metric's curves as PNG and PDF, by file name."""
        from linksim.simulator.views.curves import curve_figures, spanning_decades

        rows = self.over_seeds().rows
        return curve_figures(rows, [], self.link.error_rates() if self.link else spanning_decades(rows), self.axes())

    def over_seeds(self) -> "Results":
        """A study's means over its seeds, with Student intervals. One seed keeps its interval over examples."""
        return Results(over_seeds(self.rows), folder=self.folder, axes=self.axes)

    def __repr__(self) -> str:
        return as_text(results_table(self.rows))

    def _repr_html_(self) -> str:
        from linksim.simulator.views.report import notebook_view

        return notebook_view(self.rows, self.figures())


def load_results(folder: str | Path) -> Results:
    """Read the results that a run stored."""
    path = Path(folder).expanduser()
    if not stored_record(path).get("files") or not (path / formats.RESULTS).exists():
        raise LinkError(f"{path} holds no finished run: it needs {formats.RESOLVED} and {formats.RESULTS}.")
    try:
        with (path / formats.RESULTS).open(encoding="utf-8-sig", newline="") as lines:
            rows = rows_from_csv(lines)
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise LinkError(f"{path / formats.RESULTS} is not as linksim wrote it ({error!r}). Run it again.") from None
    if not rows:
        raise LinkError(f"{path / formats.RESULTS} holds no rows. Run it again.")
    return Results(rows, folder=path, axes=functools.partial(stored_axes, load_document(path / formats.RESOLVED)))
