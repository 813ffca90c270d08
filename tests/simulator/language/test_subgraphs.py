import shutil
from pathlib import Path

import jsonschema
import pytest
from helpers import BRIEF, ROOT, UNCODED, WSDC, assert_near, error_of

import linksim
from linksim.simulator.views.schema import flowgraph_schema

MODEM = str(ROOT / "examples/modem.yaml")
WITH_MODEM = {
    "subgraphs.modem": MODEM,
    "mod": None,
    "demod": None,
    "channel": {"type": "modem", "order": "$order", "snr_db": "$snr_db"},
}


def test_the_relay_example_has_the_errors_of_its_two_hops_and_repeats_without_its_files():
    shutil.copytree(ROOT / "examples", "copy")
    results = linksim.run("copy/relay.yaml", out="out")
    shutil.rmtree("copy")
    awgn, rayleigh = 0.000783, 0.04356
    assert_near(results.row("ber", snr_db=10), awgn + rayleigh - 2 * awgn * rayleigh)
    assert results.value("channel_uses", snr_db=10) == 512
    assert linksim.run("out/resolved.yaml").rows == results.rows


def test_a_link_trains_through_a_hierarchical_block():
    results = linksim.run(
        WSDC, BRIEF | WITH_MODEM | {"rewire": ["vq -> channel -> lookup", "vq, channel -> ser"]} | {"train.steps": 40}
    )
    assert results.link["channel_mod"].size == 16
    assert results.value("accuracy") > 0.8


NESTED = """
vars: {snr_db: 10}
subgraphs:
  modem: MODEM
  metered:
    vars: {level: 0}
    ports: {inputs: [sent], outputs: [received, echo]}
    blocks:
      hop: {type: modem, snr_db: $level}
      ser: {type: symbol_error_rate}
    connect: [sent -> hop -> received, "sent, hop -> ser", sent -> echo]
blocks:
  source: {type: random_indices, size: 16, symbols: 256, copies: 2}
  link:   {type: metered, level: {each: [$snr_db, 100]}}
  same:   {type: symbol_error_rate}
connect: [source -> link, "source, link.echo -> same"]
evaluate: {stop: {trials: 500}}
""".replace("MODEM", MODEM)


def test_nesting_copies_named_ports_and_inner_metrics():
    Path("nested.yaml").write_text(NESTED)
    results = linksim.run("nested.yaml")
    assert_near(results.row("link_ser", user=1), 0.22203)
    assert (results.value("link_ser", user=2), results.value("same", user=1)) == (0, 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"channel.ordr": 4}, "channel.ordr is not in the vars of modem. Did you mean order?"),
        ({"channel.order": 5}, "order should be a power of two"),
        ({"channel.snr_db": "loud"}, "override channel.snr_db: channel_channel.snr_db"),
        ({"rewire": ["channel -> ser.received, ber.received"]}, "nothing is wired to channel.sent"),
        ({"rewire": ["source -> channel.snt"]}, "Did you mean sent?"),
        ({"blocks.channel_mod": {"type": "qam"}}, "would be named channel_mod"),
        ({"subgraphs.modem": "absent.yaml"}, "subgraphs.modem: absent.yaml: there is no such file"),
        ({"subgraphs.modem": UNCODED}, "needs ports"),
    ],
    ids=str,
)
def test_mistakes(change, words):
    wired = {"rewire": ["source -> channel -> ser.received, ber.received"]}
    assert words in error_of(UNCODED, WITH_MODEM | wired | change)


def test_a_block_that_holds_itself_is_refused():
    Path("loop.yaml").write_text("subgraphs: {loop: loop.yaml}\nblocks: {a: {type: loop}}")
    assert "includes itself" in error_of("loop.yaml")
    inline = {"ports": {}, "blocks": {name: {"type": "loop"} for name in "abcdefgh"}}
    assert "holds itself" in error_of({"subgraphs": {"loop": inline}, "blocks": {"a": {"type": "loop"}}})
    assert "Name it under subgraphs" in error_of(MODEM)


def test_copies_reach_a_block_that_several_ports_feed():
    pair = {
        "ports": {"inputs": ["a", "b"]},
        "blocks": {"ser": {"type": "symbol_error_rate"}},
        "connect": ["a, b -> ser"],
    }
    used = {"subgraphs.pair": pair, "blocks.two": {"type": "pair", "copies": 2}, "rewire": ["source, demod -> two"]}
    results = linksim.run(UNCODED, used | {"evaluate": {"stop": {"trials": 1}}})
    assert [row.user for row in results.select("two_ser")] == [1, 2]


def test_a_run_with_rounds_has_the_errors_of_its_hops_and_repeats():
    hops = {"type": "modem", "order": 4, "repeat": {"rounds": 3, "carry": {"sent": "received"}}}
    wired = {"order": 4, "channel": hops, "rewire": ["source -> channel -> ser.received, ber.received"]}
    results = linksim.run(UNCODED, WITH_MODEM | wired | {"evaluate": {"stop": {"trials": 2000}}}, out="out")
    assert_near(results.row("ber"), (1 - (1 - 2 * 0.000783) ** 3) / 2)
    assert linksim.run("out/resolved.yaml").rows == results.rows


@pytest.mark.parametrize(
    ("block", "valid"),
    [
        ({"type": "hop", "repeat": {"rounds": "$n", "carry": {"a": "b"}, "until": "c"}, "shared_weights": True}, True),
        ({"type": "hop", "repeat": 4}, True),
        ({"type": "hop", "repeat": {"rounds": 65}}, False),
        ({"type": "accuracy", "shared_weights": True}, True),
        ({"type": "accuracy", "shared_weights": 3}, False),
        ({"type": "accuracy", "repeat": 3}, False),
    ],
    ids=range(6),
)
def test_the_schema_knows_rounds_and_sharing(block, valid):
    validator = jsonschema.Draft7Validator(flowgraph_schema())
    assert validator.is_valid({"subgraphs": {}, "blocks": {"a": block}, "train": None}) == valid
