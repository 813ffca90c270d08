"""The one trainer: it minimises the sum of a link's losses."""

import math
import random
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.simulator.block import Channel
from linksim.simulator.errors import LinkError
from linksim.simulator.gradient_check import trainable
from linksim.simulator.layout import declare
from linksim.simulator.link import Link
from linksim.simulator.node import Node, Values, downstream
from linksim.simulator.optimizers import make_optimizers
from linksim.simulator.ports import Batch
from linksim.simulator.progress import Progress
from linksim.simulator.randomness import derive_seed
from linksim.simulator.settings import Span

_RECORDS = 200
_WARM_UP = 0.02


class LossRecord(NamedTuple):
    """A loss before its weight, averaged over the steps since the last record."""

    step: int
    loss: str
    user: int | None
    value: float


def training_steps(link: Link) -> int:
    """How long the link trains: 0 if it has nothing to learn."""
    learners = [node for node in link.nodes if trainable(node)]
    settings = link.flowgraph.train
    if not learners:
        return 0
    if settings is None:
        raise LinkError(f"{learners[0].where} has weights to learn. Add a section such as train: {{steps: 1000}}.")
    if settings.epochs is None:
        return settings.steps or 0
    if (examples := link.examples("train")) is None:
        raise LinkError(f"{link.flowgraph.describe('train', 'epochs')} needs a data set. Give steps instead.")
    return math.ceil(settings.epochs * examples / settings.batch)


def train(link: Link, progress: Progress) -> list[LossRecord]:
    settings, steps = link.flowgraph.train, training_steps(link)
    if settings is None or not steps:
        return []
    optimizers = make_optimizers([each for node in link.nodes for each in trainable(node)], settings)
    varied = [node for node in link.trained if node.declaration.reads & link.flowgraph.varied.keys()]
    originals = [node.block for node in varied]
    # What precedes the channel runs once a step, however many draws follow.
    redrawn = downstream(link.trained, varied + [n for n in link.trained if isinstance(n.block, Channel)])
    once = [node for node in link.trained if node not in redrawn]
    peaks = [optimizer.param_groups[0]["lr"] for optimizer in optimizers]
    log = _Log(every=math.ceil(steps / _RECORDS))
    link.set_training(True)
    with progress.bar("Training") as update, torch.enable_grad():
        for step in range(steps):
            batch = Batch(settings.batch, "train", step * settings.batch)
            try:
                values = link.execute(once, batch, {}, "train", step, fit=True)
                total = log.add(once, values, 1.0)
                for draw in range(settings.draws):
                    _draw_variables(link, varied, step, draw)
                    link.execute(redrawn, batch, values, "train", step, draw, fit=draw == 0)
                    total = total + log.add(redrawn, values, 1 / settings.draws)
            except LinkError as error:
                hint = " A lower train.lr may help." if "NaN" in str(error) else ""
                raise LinkError(f"{error} Training was at step {step + 1}.{hint}") from error.__cause__
            assert isinstance(total, Tensor)
            total.backward()
            for optimizer, peak in zip(optimizers, peaks, strict=True):
                rate = _linear(step / steps, steps) if settings.schedule == "linear" else 1.0
                optimizer.param_groups[0]["lr"] = peak * rate
                optimizer.step()
                optimizer.zero_grad()
            if (step + 1) % log.every == 0 or step + 1 == steps:
                update((step + 1) / steps, log.record(step + 1))
    for node, block in zip(varied, originals, strict=True):
        node.block = block
    link.set_training(False)
    return log.records


def _linear(done: float, steps: int) -> float:
    return min((done + 1 / steps) / _WARM_UP, 1 - done)


def _draw_variables(link: Link, readers: list[Node], step: int, draw: int) -> None:
    if not readers:
        return
    variables = dict(link.flowgraph.vars)
    for name, values in link.flowgraph.varied.items():
        chance = random.Random(derive_seed(link.seed, name, step, draw))
        variables[name] = chance.uniform(values.start, values.to) if isinstance(values, Span) else chance.choice(values)
    for node in readers:
        node.block = link.construct(declare(link.flowgraph, node.name, variables), node.copy, node.of)
        node.block.attach(node)


class _Log:
    def __init__(self, every: int) -> None:
        self.every = every
        self.records: list[LossRecord] = []
        self._sums: dict[tuple[str, int | None], Tensor] = {}
        self._step = 0

    def add(self, nodes: list[Node], values: Values, share: float) -> Tensor | float:
        """Note the nodes' losses, and return their weighted sum."""
        total: Tensor | float = 0.0
        for node in nodes:
            for name, loss in node.outputs_of("Loss", values):
                self._sums[name, node.user] = self._sums.get((name, node.user), 0) + share * loss.value.detach()
                if loss.weight:
                    total = total + share * loss.weight * loss.value
        return total

    def record(self, step: int) -> str:
        """Close a stretch of steps, and return its losses as a line of text."""
        means = {key: float(total) / (step - self._step) for key, total in self._sums.items()}
        self.records += [LossRecord(step, name, user, value) for (name, user), value in means.items()]
        self._sums, self._step = {}, step
        return "  ".join(f"{name} {value:.3g}" for (name, user), value in means.items() if user in (None, 1))
