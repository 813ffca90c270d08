"""The laws reach every block, and the chains reach every feature."""

import pytest
from laws.chains import Chain, seeds
from laws.families import CHANNELS, CODES, MODEMS, TYPES
from laws.links import NAMES, hosted, results_of, types_in
from laws.running import run


def test_every_block_is_in_a_link_that_runs():
    held = {type(node.block) for name in NAMES for node in results_of(name).link.nodes}
    assert {name for name, block_class in TYPES.items() if block_class not in held} == set()


@pytest.mark.parametrize("name", ["equalizer", "psk", "ldpc", "mimo", "papr", "block_error_rate"])
def test_a_block_finds_its_place_by_its_ports(name):
    flowgraph = hosted(name)
    assert name in types_in(flowgraph)
    assert run(flowgraph, frames=5).rows


def test_the_chains_hold_every_family():
    held = set().union(*(types_in(Chain(seed).flowgraph) for seed in seeds(60)))
    others = ["crc", "interleaver", "superposition", "time_sharing", "uplink", "sic", "channel_estimator", "equalizer"]
    assert {*CHANNELS, *CODES, *MODEMS, *others} - held == set()
