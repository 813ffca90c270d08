"""The engine beside the same blocks called by hand. The two take turns, and the median ratio counts."""

import statistics
from collections.abc import Callable

import click
import torch
from timing import DEVICE, seconds

from linksim import Batch, Link, blocks
from linksim.simulator.evaluation.points import Point
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.runs.preflight import CheckedLink, build_and_check
from linksim.simulator.training.trainer import Trainer

ROUNDS, STEPS = 21, 40


def built(flowgraph: str, settings: dict) -> CheckedLink:
    return build_and_check(Study(load_document(flowgraph, settings)).members[0].flowgraph, 0, choose_device(DEVICE))


def compare(work: str, engine: Callable[[], object], by_hand: Callable[[], object]) -> None:
    ratios = [seconds(engine) / seconds(by_hand) for _ in range(ROUNDS)]
    click.echo(f"The engine's own cost in {work}: {statistics.median(ratios) - 1:+.1%}")


def through(link: Link, value: object, *names: str) -> object:
    for name in names:
        value = link[name](value)
    return value


def training() -> None:
    link = built("wsdc_16qam_awgn", {"train.steps": STEPS}).link
    weights = [each for node in link.nodes for each in node.block.parameters()]

    def by_hand() -> None:
        link.set_training(True)
        optimizer = torch.optim.AdamW(weights, 3e-3, weight_decay=0, fused=True)
        for step in range(STEPS):
            images, labels = link["source"](Batch(128, "train", 128 * step, device=link.device))
            features = link["encoder"](images)
            logits = through(link, features, "vq", "mod", "channel", "demod", "lookup", "decoder")
            sum(
                each.weight * each.value for each in (link["task"](logits, labels), link["shaping"](features))
            ).backward()
            optimizer.step()
            optimizer.zero_grad()

    compare("training WS-DC on digits", lambda: Trainer(link).advance(1e9, lambda *_: None), by_hand)


def sweep() -> None:
    frames = 2048
    settings = {"evaluate": {"batch": frames, "stop": {"trials": frames * STEPS}}}
    checked = built("uncoded_qam", settings)
    link, power = checked.link, blocks.MeasuredPower()

    def by_hand() -> list[torch.Tensor]:
        totals = [0, 0, 0]
        for _ in range(STEPS):
            sent = link["source"](Batch(frames, device=link.device))
            received = through(link, signal := link["mod"](sent), "channel", "demod")
            tallies = link["ser"](sent, received), link["ber"](sent, received), power(signal)
            totals = [total + each.values.sum() for total, each in zip(totals, tallies, strict=True)]
        return totals

    engine = Sweep(link, checked.variants)
    compare("an uncoded sweep", lambda: engine.advance([Point(checked.variants[0])], 1e9, lambda: None), by_hand)


def main() -> None:
    training()
    sweep()
