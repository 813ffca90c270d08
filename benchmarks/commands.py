"""Whole commands: start-up, and how time and memory grow with the work."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np


def command(*arguments: str) -> tuple[float, float]:
    """The seconds, and the peak memory in MB. A small parent starts it, since a child inherits its parent's peak."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", measure, sys.executable, "-m", "linksim", *arguments])
    return time.perf_counter() - start, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def run(title: str, flowgraph: str, *overrides: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        elapsed, peak = command("run", flowgraph, "--out", out, *(f"-s{each}" for each in overrides))
    click.echo(f"{title}: {elapsed:.1f} s, {peak:.0f} MB")


def main() -> None:
    click.echo(f"linksim --help: {min(command('--help')[0] for _ in range(5)):.2f} s")
    for power in (7, 8, 9, 10):
        trials = f"evaluate.stop={{trials: {10**power // 256}}}"
        run(f"10^{power} symbols", "uncoded_qam", "evaluate.sweep.snr_db=10", trials)
    with tempfile.TemporaryDirectory() as folder:
        for images in (60_000, 600_000):
            path, labels = Path(folder, "data.npz"), np.arange(images) % 10
            np.savez(path, x=np.frombuffer(os.urandom(images * 3072), np.uint8).reshape(-1, 3, 32, 32), y=labels)
            settings = [f"dataset={path}", "encoder.backbone=mlp", "train.epochs=1", "evaluate.stop.trials=1"]
            run(
                f"An epoch and a sweep on {images:,} images ({images * 3072 / 2**20:.0f} MB)",
                "wsdc_16qam_awgn",
                *settings,
            )
    for flowgraph in ("toib_2user_rayleigh", "wsdc_16qam_awgn", "uncoded_qam", "ldpc_qam", "noma_sic", "deepjscc"):
        run(flowgraph, flowgraph)
