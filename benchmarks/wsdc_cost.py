"""Table III of WS-DC: operations, weights, training time and latency of its four methods on its own networks.

    python benchmarks/wsdc_cost.py

It needs CIFAR-10. The time of an epoch is scaled up from a few steps.
"""

import statistics
import time
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from linksim import Batch, Link
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.runs.preflight import build_and_check
from linksim.simulator.training.trainer import Trainer

STEPS, BATCH, IMAGES = 4, 128, 40


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def train(link: Link) -> None:
    Trainer(link).advance(1e9, lambda *_: None)


def main() -> None:
    cases = load_document("wsdc/methods").section("cases")
    methods = {"WS-DC": {}} | {name: case for name, case in cases.items() if name.startswith("DeepJSCC")}
    settings = {"cases": methods, "train": {"steps": STEPS, "batch": BATCH}}
    for number, member in enumerate(Study(load_document("wsdc_residual", settings)).members):
        link = build_and_check(member.flowgraph, 0, choose_device("auto")).link
        if number == 0:  # The first steps of a process pay for imports.
            train(link)
        epoch = seconds(train, link) * link.examples("train") / (STEPS * BATCH)
        with torch.no_grad():
            images = [Batch(1, "test", start) for start in range(IMAGES)]
            latency = statistics.median(seconds(link.execute, link.evaluated, image, {}) for image in images)
            with FlopCounterMode(display=False) as counter:
                link.execute(link.evaluated, images[0], {})
        weights = sum(each.numel() for node in link.nodes for each in node.block.parameters())
        print(
            f"{member.labels['case']:13} {counter.get_total_flops() / 2e9:.3f} G multiply-adds  "
            f"{weights / 1e6:.2f} M weights  {epoch:.0f} s per epoch  {latency * 1e3:.1f} ms per image"
        )


if __name__ == "__main__":
    main()
