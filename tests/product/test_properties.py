"""What holds for any valid link, and for any invalid one. $LINKSIM_FUZZ multiplies the examples, and unseeds them."""

import contextlib
import os
from pathlib import Path

import pytest
import torch
from helpers import CLEAN, MODEMS, ROOT, UNCODED, through
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import linksim
from linksim import Batch, LinkError, blocks
from linksim.simulator.language.loading import load_document

EFFORT = int(os.environ.get("LINKSIM_FUZZ", 1))


def tried(examples):
    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=examples * EFFORT, derandomize=EFFORT == 1, **options)


CODES = st.one_of(
    st.builds(blocks.LDPC, rate=st.sampled_from(["1/5", "1/3", 0.5, "2/3"])),
    st.builds(blocks.Polar, rate=st.sampled_from(["1/4", 0.5]), list_size=st.just(1)),
    st.builds(blocks.Convolutional, rate=st.sampled_from([0.5, "1/3"]), constraint_length=st.integers(3, 8)),
    st.builds(blocks.Repetition, k=st.integers(1, 50), rate=st.sampled_from([1.0, 0.25])),
)


@tried(40)
@given(CODES, st.sampled_from(MODEMS), st.integers(1, 700), st.integers(1, 3))
def test_any_payload_comes_back_through_any_code_modem_and_fade(code, modem, length, frames):
    bits = torch.randint(2, (frames, length))
    assert torch.equal(through(code, modem[0](modem[1]), bits, blocks.Rayleigh(100, coherence=3)), bits.int())


@st.composite
def chains(draw):
    scheme, order = draw(st.sampled_from(MODEMS))
    stages = {"source": {"type": "random_bits", "bits": draw(st.integers(1, 80))}}
    if code := draw(st.sampled_from([None, "ldpc", "convolutional", "repetition"])):
        stages["code"] = {"type": code}
    stages |= {"pack": {"type": "bits_to_index", "of": "mod"}, "mod": {"type": scheme.type_name, "order": order}}
    budget, per = draw(st.sampled_from([0.01, 1, 30])), draw(st.sampled_from(["average", "example"]))
    if power := draw(st.sampled_from([None, "normalize_power", "superposition"])):
        stages["power"] = {"type": power, "budget": budget, "per": per}
        stages["source"]["copies"] = draw(st.integers(1, 3)) if power == "superposition" else 1
    if draw(st.booleans()):
        stages["pilots"] = {"type": "pilots", "every": draw(st.integers(2, 9))}
    kind = draw(st.sampled_from(["awgn", "rayleigh", "rician", "doppler", "tdl", "phase_noise", "frequency_offset"]))
    stages |= {"channel": {"type": kind, "snr_db": draw(st.integers(-30, 100))}, "heard": {"type": "measured_power"}}
    return {"blocks": stages, "connect": [" -> ".join(stages)], "evaluate": {"stop": {"trials": 3000}}}, (
        budget if power else 1
    )


@tried(30)
@given(chains())
def test_any_chain_keeps_its_power_and_its_snr(chain):
    flowgraph, budget = chain
    noisy, clean = linksim.run(flowgraph), linksim.run(flowgraph, {"channel.snr_db": "noiseless"})
    assert noisy.value("tx_power") == pytest.approx(budget, rel=0.06)
    assert clean.select("heard")[0].value == pytest.approx(budget, rel=0.1)
    first, second = (each.link.execute(each.link.nodes, Batch(4000), {})["channel", 0][0] for each in (noisy, clean))
    variance = budget * 10 ** (-flowgraph["blocks"]["channel"]["snr_db"] / 10)
    assert (first.samples - second.samples).abs().square().mean().item() == pytest.approx(variance, rel=0.07)


@contextlib.contextmanager
def running_or_refused():
    try:
        yield
    except LinkError as error:
        if "failed with" in str(error):
            raise


WORDS = ["source", "mod", "channel", "demod", "ser", "type", "of", "copies", "each", "snr_db", "order", "$order", "qam"]
WORDS += ["$snr_db", "vars", "blocks", "train", "evaluate", "sweep", "from", "to", "step", "grid", "cases", "seeds"]
WORDS += ["subgraphs", "ports", "extends", "run", "rewire", "connect", "choose", "vary", "source -> ser", "1/2", ""]
SIGNS = [*",.:=[]{}&*!|>'\"#$-\n\t ", "->", " -> ", ": ", "<<", "0", "1e3", "-1", "é", "\0", "null", "true"]
SCRAPS = st.lists(st.sampled_from(WORDS + SIGNS), max_size=9).map("".join)
NUMBERS = st.sampled_from([0, 1, 2, 3, -1, 16, 0.5, 1e-300, 1e300, 2**70, float("nan"), float("inf"), True, None])
VALUES = st.recursive(
    NUMBERS | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=5,
)


@tried(300)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), SCRAPS), min_size=1, max_size=2))
def test_an_edited_file_runs_or_gives_a_clean_error(edits):
    text = CLEAN
    for start, length, scrap in edits:
        text = text[:start] + scrap + text[start + length :]
    Path("edited.yaml").write_text(text, encoding="utf-8")
    with running_or_refused():
        assert linksim.show("edited.yaml")


def paths_in(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else ():
        yield from paths_in(value[key], (*path, key))


FLOWGRAPHS = [UNCODED, "noma_sic", "ldpc_qam", "wsdc_tdl_pilots", "toib_2user_rayleigh", "deepjscc", "relay"]


@tried(300)
@given(st.sampled_from(FLOWGRAPHS), st.data())
def test_a_flowgraph_with_any_value_anywhere_runs_or_gives_a_clean_error(name, data):
    flowgraph = load_document(ROOT / "examples/relay.yaml" if name == "relay" else name).data
    flowgraph["evaluate"] = {"sweep": {"snr_db": [9]}, "stop": {"trials": 2}}
    if "train" in flowgraph:
        flowgraph["train"] = {"steps": 1, "batch": 2}
    path, parent = data.draw(st.sampled_from(list(paths_in(flowgraph)))), flowgraph
    for key in path[:-1]:
        parent = parent[key]
    if path and isinstance(parent[path[-1]], dict) and data.draw(st.booleans()):
        parent, path = parent[path[-1]], ()
    parent[path[-1] if path else data.draw(st.sampled_from(WORDS))] = data.draw(VALUES)
    with running_or_refused():
        assert linksim.run(flowgraph).rows


@tried(300)
@given(st.lists(SCRAPS, min_size=1, max_size=4).map(" -> ".join))
def test_the_connect_parser(line):
    with running_or_refused():
        assert linksim.show(UNCODED, {"rewire": [line], "evaluate": {}})


@tried(400)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(".".join), SCRAPS)
def test_the_override_parser(key, value):
    with running_or_refused():
        assert linksim.show(UNCODED, ["evaluate.sweep.snr_db=9", f"{key}={value}"])
