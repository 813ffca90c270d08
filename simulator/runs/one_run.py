"""Takes one checked link through training and sweeping, and stores each slice of the work as it comes."""

import functools
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.evaluation.choosing import choose
from linksim.simulator.evaluation.points import Counts, Point
from linksim.simulator.graph.node import count_weights
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.results.tables import Cost
from linksim.simulator.runs.pools import Pool
from linksim.simulator.runs.preflight import CheckedLink
from linksim.simulator.runs.publish import publish_run
from linksim.simulator.runs.results import Results
from linksim.simulator.runs.slices import SweepTask, TrainingTask, Workbench
from linksim.simulator.runs.steps import Steps, together
from linksim.simulator.storage.fingerprints import point_keys, run_record, training_fingerprint
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.training.trainer import Checkpoint, training_steps


def run_link(
    checked: CheckedLink, out: Path | None, pool: Pool, events: Events, plots: bool = True, runs: int = 1
) -> Steps[tuple[Results, Cost]]:
    """`runs` says how many such runs share the pool."""
    link = checked.link
    if out and link.flowgraph.trained_in and out.resolve() == Path(link.flowgraph.trained_in).expanduser().resolve():
        raise LinkError(f"{out} holds the training that this run reads. Write its results to another folder.")
    for name in link.flowgraph.evaluate.sweep:
        if ("vars", name) in link.flowgraph.document.overridden and not checked.run_name:
            events.note(f"{name} sets the value for training only. evaluate.sweep.{name} sets the points.")
    with RunFolder(out, events) if out else nullcontext() as folder:
        run = _Run(Workbench(checked, events), folder, pool, events, runs)
        start = time.monotonic()
        history = (yield from run.train()) if training_steps(link) else []
        trained = time.monotonic()
        places, chosen = list(range(len(checked.variants))), list[dict[str, object]]()
        if link.flowgraph.evaluate.choose:
            places, chosen = choose((yield from run.simulate(places, choosing=True)))
        points = yield from run.simulate(places, choosing=False)
        results = Results([row for point in points for row in point.rows()], history, link, out, chosen)
        run.bench.sweep.calibrate(points[-1].variant)  # The link that is handed back must be ready for use.
        name, trials = checked.run_name or link.flowgraph.name, sum(point.trials for point in points)
        cost = Cost(
            name, count_weights(link.nodes), training_steps(link), trained - start, trials, time.monotonic() - trained
        )
        if folder:
            record = run_record(link.seed, pool.device, pool.threads)
            publish_run(folder, results, record, run.bench.sweep, points, cost if plots else None)
    return results, cost


class _Run:
    def __init__(self, bench: Workbench, folder: RunFolder | None, pool: Pool, events: Events, runs: int) -> None:
        self.bench, self.folder, self.pool, self.events, self.runs = bench, folder, pool, events, runs
        self.weights: dict[str, Tensor] = {}

    def train(self) -> Steps[list[LossRecord]]:
        link, folder = self.bench.link, self.folder
        fingerprint, steps = training_fingerprint(link), training_steps(link)
        if not (folder and (trained := folder.load_training(fingerprint))):
            checkpoint = folder.load_checkpoint(fingerprint) if folder else None
            with self.events.task("Training") as self.bench.report:
                while checkpoint is None or checkpoint.step < steps:
                    reached: Checkpoint = yield from self.pool.call(self.bench, TrainingTask(checkpoint))
                    checkpoint = reached
                    self.bench.report(reached.step / steps, "")
                    if folder and reached.step < steps:
                        folder.save_checkpoint(fingerprint, reached)
            trained = checkpoint.tensors, [LossRecord(*record) for record in checkpoint.records]
            if folder:
                folder.save_training(fingerprint, *trained)
        self.weights, history = trained
        self.bench.load(self.weights)
        return history

    def simulate(self, places: list[int], choosing: bool) -> Steps[list[Point]]:
        points = {place: self.bench.point(place, choosing) for place in places}
        stored = self.folder.load_counts() if self.folder else {}
        keys = point_keys(self.bench.link, points, self.pool.device, self.pool.threads) if self.folder else {}
        counts: dict[int, Counts] = {place: stored.get(keys.get(place, ""), {}) for place in places}
        for place in places:
            points[place].resume(counts[place])
        if begun := sum(point.trials > 0 for point in points.values()):
            self.events.note(f"Using the stored counts of {begun} of {len(points)} points.")

        def complete(group: list[int], update: Callable[[float, str], None]) -> Steps[None]:
            while group := [place for place in group if points[place].done < 1]:
                others = sum(point.done for place, point in points.items() if place not in group)
                self.bench.report = functools.partial(_report_points, update, others, len(points))
                task = SweepTask(self.weights, choosing, {place: points[place].counts() for place in group})
                counts.update((yield from self.pool.call(self.bench, task)))
                for place in group:
                    points[place].catch_up(counts[place])
                _report_points(update, 0, len(points), sum(point.done for point in points.values()), "")
                if self.folder:
                    stored.update({keys[place]: counts[place] for place in group})
                    self.folder.save_counts(stored)

        if open_places := [place for place in places if points[place].done < 1]:
            groups = min(len(open_places), -(-self.pool.width() // self.runs))
            with self.events.task("Choosing" if choosing else "Sweeping") as update:
                yield from together((complete(open_places[n::groups], update) for n in range(groups)), lambda: groups)
        return list(points.values())


def _report_points(update: Callable[[float, str], None], others: float, count: int, done: float, _: str) -> None:
    update((others + done) / count, f"{count} points")
