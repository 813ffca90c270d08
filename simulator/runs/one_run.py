"""Takes one checked link through training and sweeping, and stores each slice of the work as it comes."""

import functools
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Caution, Events, Labels, RunFinished
from linksim.simulator.evaluation.choosing import choose
from linksim.simulator.evaluation.points import Point, shortfall
from linksim.simulator.graph.node import count_weights
from linksim.simulator.graph.probe import default_batch
from linksim.simulator.results.axes import link_axes
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.results.tables import Cost
from linksim.simulator.runs.commentary import Commentary
from linksim.simulator.runs.pools import Pool
from linksim.simulator.runs.preflight import CheckedLink
from linksim.simulator.runs.publish import publish_run
from linksim.simulator.runs.results import Results
from linksim.simulator.runs.slices import SweepTask, TrainingTask, Workbench
from linksim.simulator.runs.steps import Steps, together
from linksim.simulator.storage.count_store import CountStore
from linksim.simulator.storage.fingerprints import run_record
from linksim.simulator.storage.held_out import with_test_data
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.storage.stored_data import tested_on
from linksim.simulator.storage.training_store import TrainingStore
from linksim.simulator.training.trainer import Checkpoint, training_steps


def run_link(
    checked: CheckedLink,
    labels: Labels,
    out: Path | None,
    pool: Pool,
    events: Events,
    plots: bool = True,
    runs: int = 1,
) -> Steps[tuple[Results, Cost]]:
    """`runs` says how many such runs share the pool."""
    link = checked.link
    if out and link.flowgraph.trained_in and out.resolve() == Path(link.flowgraph.trained_in).expanduser().resolve():
        raise LinkError(f"{out} holds the training that this run reads. Write its results to another folder.")
    with RunFolder(out, events) if out else nullcontext() as folder:
        run = _Run(Workbench(checked, events), labels, folder, pool, events, runs)
        start = time.monotonic()
        history = (yield from run.train()) if training_steps(link) else []
        trained = time.monotonic()
        places, chosen = list(range(len(checked.variants))), list[dict[str, object]]()
        if link.flowgraph.evaluate.choose:
            places, chosen = choose((yield from run.simulate(places, choosing=True)))
        points = yield from run.simulate(places, choosing=False)
        if caution := shortfall(points):
            events.emit(Caution(f"{checked.run_name}: {caution}" if checked.run_name else caution))
        rows = [row for point in points for row in point.rows()]
        results = Results(rows, history, link, out, chosen, functools.partial(link_axes, link.flowgraph))
        run.bench.sweep.calibrate(points[-1])  # The link that is handed back must be ready for use.
        name, trials = checked.run_name or link.flowgraph.name, sum(point.trials for point in points)
        cost = Cost(
            name, count_weights(link.nodes), training_steps(link), trained - start, trials, time.monotonic() - trained
        )
        if folder:
            record = with_test_data(run_record(link.seed, pool.device, pool.threads), tested_on(link))
            publish_run(folder, results, record, run.bench.sweep, points, cost if plots else None)
    events.emit(RunFinished(labels))
    return results, cost


class _Run:
    def __init__(
        self, bench: Workbench, labels: Labels, folder: RunFolder | None, pool: Pool, events: Events, runs: int
    ) -> None:
        self.bench, self.folder, self.pool, self.events, self.runs = bench, folder, pool, events, runs
        self.commentary = Commentary(events, labels)
        self.weights: dict[str, Tensor] = {}

    def train(self) -> Steps[list[LossRecord]]:
        store = TrainingStore(self.folder, self.bench.link) if self.folder else None
        if not (trained := store.load_weights() if store else None):
            checkpoint = yield from self._train_to_the_end(store)
            trained = checkpoint.tensors, checkpoint.records
            if store:
                store.save_weights(*trained)
        self.weights, history = trained
        self.commentary.on_losses(history)
        self.bench.load(self.weights)
        return history

    def _train_to_the_end(self, store: TrainingStore | None) -> Steps[Checkpoint]:
        checkpoint, steps = store.load_checkpoint() if store else None, training_steps(self.bench.link)

        def report(done: float, status: str) -> None:
            self.commentary.on_losses(self.bench.losses())
            update(done, status)

        with self.events.task("Training", saves_work=True) as update:
            self.bench.report = report
            while (step := checkpoint.step if checkpoint else 0) < steps:
                self.events.raise_if_cancelled()
                done = yield from self.pool.call(self.bench, TrainingTask(checkpoint))
                checkpoint = done.outcome
                self._require_progress(step, checkpoint.step, "steps")
                if store:
                    store.add_files(done.files)
                    if checkpoint.step < steps:
                        store.save_checkpoint(checkpoint)
                self.commentary.on_losses(checkpoint.records)
                update(checkpoint.step / steps, "")
        assert checkpoint is not None
        return checkpoint

    def simulate(self, places: list[int], choosing: bool) -> Steps[list[Point]]:
        links = {place: self.bench.checked.variants[place].link for place in places}
        batches = {place: default_batch(link, self.pool.device) for place, link in links.items()}
        points = {place: self.bench.point(place, choosing, batches[place]) for place in places}
        store = None
        if self.folder:
            store = CountStore(self.folder, self.bench.link, points, self.pool.device, self.pool.threads)
            store.resume()
        shown = [] if choosing else list(points.values())
        self.commentary.on_points(shown)

        def report(update: Callable[[float, str], None], others: float, done: float, _: str) -> None:
            self.commentary.on_points(shown)
            update((others + done) / len(points), f"{len(points)} points")

        def complete(group: list[int], update: Callable[[float, str], None]) -> Steps[None]:
            while group := [place for place in group if points[place].done < 1]:
                self.events.raise_if_cancelled()
                others = sum(point.done for place, point in points.items() if place not in group)
                self.bench.report = functools.partial(report, update, others)
                trials = sum(points[place].trials for place in group)
                task = SweepTask(self.weights, choosing, {place: points[place].counts() for place in group}, batches)
                done = yield from self.pool.call(self.bench, task)
                for place, counts in done.outcome.items():
                    points[place].catch_up(counts)
                self._require_progress(trials, sum(points[place].trials for place in group), "trials")
                if store:
                    store.save(done.outcome, done.files)
                report(update, 0, sum(point.done for point in points.values()), "")

        if open_places := [place for place in places if points[place].done < 1]:
            groups = min(len(open_places), -(-self.pool.width() // self.runs))
            with self.events.task("Choosing" if choosing else "Sweeping", saves_work=True) as update:
                yield from together((complete(open_places[n::groups], update) for n in range(groups)), lambda: groups)
        return list(points.values())

    def _require_progress(self, before: int, after: int, unit: str) -> None:
        if after <= before:
            self.events.raise_if_cancelled()
            raise LinkError(
                f"a slice of the work made no progress from {before:,} {unit}, and would be repeated for ever. "
                "If there are workers, give them the same linksim, blocks and data as this process."
            )
