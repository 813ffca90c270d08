"""How the benchmarks time work, and report it."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import click
import torch

import linksim

SECONDS = 1.5
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Step = Callable[[int], object]  # Does so many units of work, and returns their errors.


@dataclass
class Timing:
    rate: float  # Units per second.
    units: int
    errors: float


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def timed(step: Step, batch: int, duration: float) -> Timing:
    step(batch)
    start, units, errors = time.perf_counter(), 0, 0.0
    while (elapsed := time.perf_counter() - start) < duration:
        errors += float(step(batch) or 0)
        units += batch
    return Timing(units / elapsed, units, errors)


def at_best(step: Step, batches: Iterable[int], compiled: bool = False) -> Timing:
    """At the batch size that suits the step, and through torch.compile if that is asked for and helps."""
    rates = {}
    for batch in batches:
        rates[step, batch] = timed(step, batch, 0.08).rate
        if rates[step, batch] < 0.6 * max(rates.values()):
            break
    if compiled:
        torch.compiler.reset()
        _, batch = max(rates, key=rates.get)
        fused = torch.compile(step, dynamic=False)
        rates |= {(fused, size): timed(fused, size, 0.2).rate for size in (batch, 8 * batch)}
    return timed(*max(rates, key=rates.get), SECONDS)


def timed_run(flowgraph: str, settings: dict, metric: str, units_per_frame: int) -> Timing:
    """One sweep point through `linksim.run`, from loading the flowgraph to its results."""
    frames = 1000
    for _ in range(8):
        start = time.perf_counter()
        results = linksim.run(flowgraph, settings | {"evaluate.stop": {"trials": frames}}, device=DEVICE)
        if (elapsed := time.perf_counter() - start) > SECONDS and frames > 1000:
            break
        frames = max(frames + 1, int(frames * 1.5 * SECONDS / elapsed))
    units = frames * units_per_frame
    return Timing(units / elapsed, units, results.value(metric) * units)


def require(holds: bool, what: str) -> None:
    if not holds:
        raise click.ClickException(f"{what}, so the two did not do the same work")


def excess_errors(ours: Timing, theirs: Timing) -> float:
    """By how many standard deviations our error rate is above theirs."""
    pooled = (ours.errors + theirs.errors) / (ours.units + theirs.units)
    deviation = math.sqrt(pooled * (1 - pooled) * (1 / ours.units + 1 / theirs.units))
    return (ours.errors / ours.units - theirs.errors / theirs.units) / (deviation or 1)


def report(work: str, ours: Timing, peers: dict[str, Timing], scale: float = 1e-6) -> None:
    others = ", ".join(f"{name} {each.rate * scale:.3g}" for name, each in peers.items())
    ratio = ours.rate / max(each.rate for each in peers.values())
    click.echo(f"{work}: linksim {ours.rate * scale:.3g}, {others}: {ratio:.1f}x the fastest")
