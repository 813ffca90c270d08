"""The one trainer: it minimises the sum of a link's losses."""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cachetools
import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, downstream, trainable
from linksim.simulator.graph.variants import Variant, affected_by, variant
from linksim.simulator.language.settings import Span
from linksim.simulator.numerics.memory import keep_freed_memory
from linksim.simulator.numerics.randomness import derive_seed
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import Batch
from linksim.simulator.protocol.site import Values
from linksim.simulator.results.rows import LossRecord
from linksim.simulator.training.optimizers import make_optimizers, optimizer_state, restore_optimizer

_RECORDS = 200
_WARM_UP = 0.02
_KEPT_VARIANTS = 64


class Checkpoint(NamedTuple):
    """After the last step, `tensors` are just the weights."""

    step: int
    tensors: dict[str, Tensor]
    records: list[LossRecord]


def training_steps(link: Link) -> int:
    """How long the link trains: 0 if it has nothing to learn."""
    learners = [node for node in link.nodes if trainable(node)]
    settings = link.flowgraph.train
    if not learners or link.flowgraph.trained_in:
        return 0
    if settings is None:
        raise LinkError(learners[0].where.that("has weights to learn. Add a section such as train: {steps: 1000}."))
    if settings.epochs is None:
        return settings.steps or 0
    if (examples := link.examples("train")) is None:
        raise LinkError(link.flowgraph.describe("train", "epochs").that("needs a data set. Give steps instead."))
    return math.ceil(settings.epochs * examples / settings.batch)


class Trainer:
    def __init__(self, link: Link, checkpoint: Checkpoint | None = None) -> None:
        assert link.flowgraph.train is not None
        self.link, self.settings, self.steps = link, link.flowgraph.train, training_steps(link)
        self.optimizers = make_optimizers(
            list(dict.fromkeys(weight for node in link.nodes for weight in trainable(node))), self.settings
        )
        self.peaks = [optimizer.param_groups[0]["lr"] for optimizer in self.optimizers]
        # What precedes the channel runs once a step, however many draws follow.
        media = [node for node in link.trained if isinstance(node.block, Medium)]
        redrawn = downstream(link.trained, [*affected_by(link, link.flowgraph.varied.keys()), *media])
        self.once = [node for node in link.trained if node not in redrawn]
        self._variants: cachetools.LRUCache[str, Variant] = cachetools.LRUCache(_KEPT_VARIANTS)
        link.has_trained = True
        self.step, self.log = 0, _Log()
        if checkpoint:
            self._restore(checkpoint)

    def advance(
        self, seconds: float, report: Callable[[float, str], None], stop: Callable[[], bool] = bool
    ) -> Checkpoint:
        """Train to the end, or for about this long."""
        keep_freed_memory()
        deadline, every = time.monotonic() + seconds, math.ceil(self.steps / _RECORDS)
        with self._training():
            while self.step < self.steps:
                self.take_step()
                if self.step % every == 0 or self.step == self.steps:
                    report(self.step / self.steps, self.log.record(self.step))
                if time.monotonic() > deadline or stop():
                    break
        return self._checkpoint()

    @contextmanager
    def _training(self) -> Iterator[None]:
        self.link.set_training(True)
        try:
            with torch.enable_grad(), self.link.watch.watching():
                yield
        finally:
            self.link.set_training(False)

    def take_step(self) -> None:
        link, step, draws = self.link, self.step, self.settings.draws
        batch = Batch(self.settings.batch, "train", step * self.settings.batch)
        values = link.execute(self.once, batch, {}, "train", step, fit=True)
        total = self.log.add(self.once, values, 1.0)
        for draw in range(draws):
            with self._drawn(step, draw).applied() as drawn:
                redrawn = [node for node in drawn.trained if node.key not in values]
                outputs = drawn.execute(redrawn, batch, dict(values), "train", step, draw, fit=draw == 0)
            total = total + self.log.add(redrawn, outputs, 1 / draws)
        assert isinstance(total, Tensor)
        total.backward()
        rate = _linear(step / self.steps, self.steps) if self.settings.schedule == "linear" else 1.0
        for optimizer, peak in zip(self.optimizers, self.peaks, strict=True):
            optimizer.param_groups[0]["lr"] = peak * rate
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1

    def _drawn(self, step: int, draw: int) -> Variant:
        """The link at the values that `train.vary` draws."""
        link, point = self.link, {}
        for name, values in link.flowgraph.varied.items():
            chance = random.Random(derive_seed(link.seed, name, step, draw))
            point[name] = chance.uniform(values.start, values.to) if isinstance(values, Span) else chance.choice(values)
        if (made := self._variants.get(repr(point))) is None:
            made = self._variants[repr(point)] = variant(link, point, ("train", "vary"), training=True)
            if made.link is not link:
                made.link.set_training(True)
        return made

    def _all_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        """The trainer's and the blocks' private ones, each by the prefix of its state in a checkpoint."""
        private = {
            f"optimizer {node.label}.{name}/": value
            for node in self.link.trained
            for name, value in vars(node.block).items()
            if isinstance(value, torch.optim.Optimizer)
        }
        return {f"optimizer {number}/": each for number, each in enumerate(self.optimizers)} | private

    def _checkpoint(self) -> Checkpoint:
        tensors = self.link.state()
        # The forward pass sees such weights only a step later, and they must not replace a good checkpoint.
        if broken := [name for name, each in tensors.items() if not each.isfinite().all()]:
            where = next(node.where for node in self.link.trained if broken[0].startswith(f"{node.label}."))
            raise LinkError(where.that(f"got a NaN or an infinity as its gradient at step {self.step}."))
        if self.step < self.steps:
            for prefix, optimizer in self._all_optimizers().items():
                tensors |= {prefix + name: each for name, each in optimizer_state(optimizer).items()}
            tensors |= {f"loss {name} {user}": total for (name, user), total in self.log.sums.items()}
        copies = {name: each.detach().to("cpu", copy=True) for name, each in tensors.items()}
        return Checkpoint(self.step, copies, list(self.log.records))

    def _restore(self, checkpoint: Checkpoint) -> None:
        with self._training():
            self.take_step()  # Blocks make their private optimisers at the first step.
        self.link.load_state(checkpoint.tensors)
        for prefix, optimizer in self._all_optimizers().items():
            own = {
                name.removeprefix(prefix): each for name, each in checkpoint.tensors.items() if name.startswith(prefix)
            }
            restore_optimizer(optimizer, own)
        sums = {key: checkpoint.tensors.get("loss {} {}".format(*key)) for key in self.log.sums}
        self.log.sums = {key: total.to(self.link.device) for key, total in sums.items() if total is not None}
        self.step, self.log.records = checkpoint.step, list(checkpoint.records)


def _linear(done: float, steps: int) -> float:
    return min((done + 1 / steps) / _WARM_UP, 1 - done)


class _Log:
    def __init__(self) -> None:
        self.records: list[LossRecord] = []
        self.sums: dict[tuple[str, int | None], Tensor] = {}

    def add(self, nodes: list[Node], values: Values, share: float) -> Tensor | float:
        """Note the nodes' losses, and return their weighted sum."""
        total: Tensor | float = 0.0
        for node in nodes:
            for name, loss in node.outputs_of("Loss", values):
                self.sums[name, node.user] = self.sums.get((name, node.user), 0) + share * loss.value.detach()
                if loss.weight:
                    total = total + share * loss.weight * loss.value
        return total

    def record(self, step: int) -> str:
        """Close a stretch of steps, and return its losses as a line of text."""
        steps = step - (self.records[-1].step if self.records else 0)
        means = {key: float(total) / steps for key, total in self.sums.items()}
        self.records += [LossRecord(step, name, user, value) for (name, user), value in means.items()]
        self.sums = {}
        return "  ".join(f"{name} {value:.3g}" for (name, user), value in means.items() if user in (None, 1))
