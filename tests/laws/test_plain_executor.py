"""A plain executor that shares and caches nothing gives the same counts as the sweep."""

import random

import numpy as np
import pytest
import torch
from laws.chains import Chain, seeds
from laws.links import NAMES, flowgraph_of
from laws.running import plain_values, run, unless_refused, values_by_metric

from linksim import Block, Features, Image, Mean


def assert_same_as_plain(flowgraph, variable, points, frames, batch):
    """The sweep's last point, against a link that knows no other."""
    swept = run(flowgraph, frames=frames, batch=batch, **({"sweep": {variable: points}} if variable else {}))
    alone = run(flowgraph, {f"vars.{variable}": points[-1]}, frames, batch=batch) if variable else swept
    rows = [row for row in swept.rows if row.point.get(variable, points[-1]) == points[-1]]
    found, plain = values_by_metric(rows), plain_values(alone.link, rows[0].trials, batch)
    assert found.keys() == plain.keys()
    for metric in plain:
        assert found[metric] == pytest.approx(plain[metric], rel=1e-5, nan_ok=True), metric


@pytest.mark.parametrize("name", NAMES)
def test_every_block(name):
    flowgraph = flowgraph_of(name)
    swept = any(spec and spec.get("snr_db") == "$snr_db" for spec in flowgraph["blocks"].values())
    if swept and flowgraph.get("train") and name != "capacity":  # Both runs must learn the same weights.
        flowgraph["train"]["vary"] = {"snr_db": [30]}
    elif flowgraph.get("train"):
        swept = False
    # A data set takes two passes for this many.
    frames = 400 if name != "sigmf_source" else 130
    assert_same_as_plain(flowgraph, "snr_db" if swept else None, [14, 6], frames, 200 if frames == 400 else 100)


@pytest.mark.parametrize("seed", seeds(10))
def test_random_chains(seed):
    assert_same_as_plain(Chain(seed).flowgraph, "snr_db", [14, 3], frames=50, batch=20)


class UnitSum(Block, type="laws_unit_sum"):
    """Scales each image to a sum of 1, and remembers by how much."""

    def forward(self, image: Image) -> Features:
        self.total = image.sum((1, 2, 3), keepdim=True)
        return image / self.total


class Restore(Block, type="laws_restore"):
    def __init__(self, of: UnitSum) -> None:
        super().__init__()
        self.of = of

    def forward(self, features: Features) -> Features:
        return features * self.of.total


def _from_sionna(shape):
    from sionna.phy.channel import AWGN

    return AWGN(device="cpu")(torch.zeros(shape, dtype=torch.complex64), 2.0).real


DRAWS = {
    "torch": torch.randn,
    "numpy": lambda shape: np.random.normal(size=shape),
    "numpy_unseeded": lambda shape: np.random.default_rng().normal(size=shape),
    "python": lambda shape: np.reshape([random.gauss(0, 1) for _ in range(np.prod(shape))], shape),
    "sionna": _from_sionna,
}


class Dither(Block, type="laws_dither"):
    def __init__(self, library: str = "torch", level: float = 1.0) -> None:
        super().__init__()
        self.library, self.level, self.generator = library, level, np.random.default_rng(5)

    def forward(self, features: Features | Image) -> Features:
        shape = tuple(features.shape)
        noise = self.generator.normal(size=shape) if self.library == "own_generator" else DRAWS[self.library](shape)
        return features + self.level * torch.as_tensor(noise, dtype=torch.float32)


class Distance(Block, type="laws_distance"):
    def forward(self, features: Features, image: Image) -> Mean:
        return Mean((features - image).square().flatten(1).mean(1))


def on_digits(**blocks):
    return {
        "vars": {"level": 1},
        "blocks": {"source": {"type": "dataset"}, **blocks, "distance": {"type": "laws_distance"}},
        "connect": [" -> ".join(["source.image", *blocks]), f"{list(blocks)[-1]}, source.image -> distance"],
    }


def test_a_block_that_keeps_state_for_its_counterpart_is_right_or_refused():
    flowgraph = on_digits(
        scale={"type": "laws_unit_sum"},
        dither={"type": "laws_dither", "level": "$level"},
        restore={"type": "laws_restore", "of": "scale"},
    )
    # Batches of one size, so that a stale state fits.
    results = unless_refused(run, flowgraph, frames=1000, batch=52, sweep={"level": [1e-7, 0]})
    assert results is None or results.value("distance", level=0) < 1e-12


@pytest.mark.parametrize("library", [*DRAWS, "own_generator"])
def test_a_block_that_draws_is_right_and_repeatable_or_refused(library):
    flowgraph = on_digits(dither={"type": "laws_dither", "library": library})
    if unless_refused(run, flowgraph, frames=1, batch=200) is None:
        assert library != "torch"
        return

    def distance(frames, seed=0):
        return run(flowgraph, frames=frames, seed=seed, batch=200).value("distance")

    two_passes = distance(400)
    assert two_passes == pytest.approx(1, abs=0.04)
    assert distance(400) == two_passes, "the same seed gives other numbers"
    assert distance(1) != pytest.approx(two_passes, rel=1e-7), "the second pass repeats the first"
    assert distance(400, seed=1) != two_passes, "the seed changes nothing"
