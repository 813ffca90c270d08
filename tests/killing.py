"""Runs a study again and again, kills it at random moments, and prints the results of each that came to an end.

A fork for each attempt saves the seconds of importing.
"""

import itertools
import multiprocessing
import random
import sys
import time
from pathlib import Path

import linksim


def run(out):
    linksim.run("study.yaml", out=out, threads=1, device="cpu")


def attempt(out, seconds):
    """Whether the run came to its end in time."""
    process = multiprocessing.get_context("fork").Process(target=run, args=[out])
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9)
    return not process.exitcode


run("unbroken")
start = time.monotonic()
attempt("timed", None)
whole, chance, kills = time.monotonic() - start, random.Random(0), 0
for number in itertools.count():
    while not attempt(f"killed{number}", chance.uniform(0, 0.5 * whole) if kills < int(sys.argv[1]) else None):
        kills += 1
    print(kills, Path(f"killed{number}/results.csv").read_bytes() == Path("unbroken/results.csv").read_bytes())
    if kills == int(sys.argv[1]):
        break
