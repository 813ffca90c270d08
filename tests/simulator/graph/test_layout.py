import copy
import pickle
from pathlib import Path

import pytest
from helpers import CLEAN

from linksim import Bits, Block, Features, LinkError, Signal
from linksim.simulator.graph.layout import lay_out
from linksim.simulator.language import strict_yaml
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.loading import load_document
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.ports import Anything, Index


@pytest.fixture(autouse=True)
def own_blocks(monkeypatch):
    monkeypatch.setattr(registry, "_users", {})

    class Combine(Block, type="test_combine"):
        def __init__(self, number: int = 0): ...
        def forward(self, signal: Signal, earlier: Signal | None) -> Signal: ...

    class Verdict(Block, type="test_verdict"):
        def forward(self, indices: Index) -> Bits: ...

    class Relay(Block, type="test_relay"):
        def __init__(self, shared_weights: str = ""): ...
        def forward(self, value: Anything) -> Anything: ...

    class Gate(Block, type="test_gate"):
        def forward(self, gate: Index, value: Anything) -> Features: ...


HARQ = """\
vars: {rounds: 3}
subgraphs:
  attempt:
    vars: {round: 0}
    ports: {inputs: [sent, memory], outputs: [received, sum, ok]}
    blocks:
      mod:     {type: qam, order: 4}
      channel: {type: awgn, snr_db: 3}
      add:     {type: test_combine, number: $round}
      demod:   {type: demodulator, of: mod}
      judge:   {type: test_verdict}
    connect:
      - sent -> mod -> channel -> add -> demod -> received
      - memory -> add.earlier
      - add -> sum
      - demod -> judge -> ok
blocks:
  source: {type: random_indices, size: 4, symbols: 8}
  arq:    {type: attempt, repeat: {rounds: $rounds, carry: {memory: sum}, until: ok}}
  ser:    {type: symbol_error_rate}
connect:
  - source -> arq
  - source, arq -> ser
"""
INNER = "subgraphs.attempt"


def flowgraph(text, overrides=()):
    Path("link.yaml").write_text(text)
    return Flowgraph(load_document("link.yaml", overrides))


def laid_out(text, overrides=()):
    graph = flowgraph(text, overrides)
    return lay_out(graph, graph.vars)


def mistakes(text, overrides=()):
    with pytest.raises(LinkError) as caught:
        laid_out(text, overrides)
    return pickle.loads(pickle.dumps(caught.value)).mistakes


def feeds(layout):
    return {name: [wire and wire.producer for wire in block.wires] for name, block in layout.items()}


def test_rounds_carry_a_port_and_the_last_gives_the_output():
    layout = laid_out(HARQ, {"arq.repeat.until": None, f"{INNER}.blocks.judge": {"type": "symbol_error_rate"},
                             f"{INNER}.rewire": ["sent, demod -> judge"]})  # fmt: skip
    wired = feeds(layout)
    assert [wired[f"arq_{n}_mod"] for n in (1, 2, 3)] == [["source"]] * 3
    assert [wired[f"arq_{n}_add"][1] for n in (1, 2, 3)] == [None, "arq_1_add", "arq_2_add"]
    assert wired["ser"] == ["source", "arq_3_demod"]
    assert [layout[f"arq_{n}_add"].parameters["number"] for n in (1, 2, 3)] == [1, 2, 3]
    assert layout["arq_2_demod"].of == "arq_2_mod"


def test_until_stops_each_input_and_picks_the_latest_output():
    layout = laid_out(HARQ)
    wired = feeds(layout)
    joints = {name: wired[name] for name in layout if layout[name].block_class.__name__ in ("Unfinished", "Latest")}
    assert joints == {
        "arq_2_sent_unfinished": ["source", "arq_1_judge"],
        "arq_3_sent_unfinished": ["source", "arq_2_judge"],
        "arq_2_memory_unfinished": ["arq_1_add", "arq_1_judge"],
        "arq_3_memory_unfinished": ["arq_2_add", "arq_2_judge"],
        "arq_2_received_latest": ["arq_2_demod", "arq_1_demod"],
        "arq_3_received_latest": ["arq_3_demod", "arq_2_received_latest"],
    }
    assert wired["arq_3_add"] == ["arq_3_channel", "arq_3_memory_unfinished"]
    assert wired["ser"] == ["source", "arq_3_received_latest"]
    assert layout["arq_3_received_latest"].outputs[0].kind == "Index"
    assert "arq_3_judge" not in layout


def test_an_input_without_a_wire_stays_so_in_every_round():
    layout = laid_out(HARQ, {"arq.repeat.carry": {}})
    assert [layout[f"arq_{n}_add"].wires[1] for n in (1, 2, 3)] == [None] * 3


def test_twins_run_first_without_being_upstream():
    unchained = {"arq.repeat": {"rounds": 11, "carry": {"memory": "sum"}}, f"{INNER}.blocks.judge.type": "test_relay"}
    layout = laid_out(HARQ, unchained | {"blocks.seen": {"type": "symbol_error_rate"},
                                         "rewire": ["source, arq.ok -> seen"]})  # fmt: skip
    order = list(layout)
    assert (layout["arq_11_mod"].weights_from, layout["arq_11_mod"].after) == ("arq_1_mod", {"source"})
    assert all(order.index(b.weights_from) < order.index(name) for name, b in layout.items() if b.weights_from)
    assert ("arq_1_demod" in layout, "arq_2_demod" in layout) == (True, False)


@pytest.mark.parametrize(
    ("outer", "inner", "twin"),
    [(True, True, "top_1_in_1_mod"), (True, False, "top_1_in_2_mod"), (False, True, "top_2_in_1_mod"), (0, 0, None)],
)
def test_shared_weights_compose(outer, inner, twin):
    repeat = {"rounds": 2, "carry": {"memory": "sum"}, "until": "ok", "shared_weights": bool(inner)}
    nest = {
        "ports": {"inputs": ["a"], "outputs": ["b", "done"]},
        "blocks": {"in": {"type": "attempt", "repeat": repeat}},
        "connect": ["a -> in -> b", "in.ok -> done"],
    }
    top = {"type": "nest", "copies": 2, "repeat": {"rounds": 2, "until": "done", "shared_weights": bool(outer)}}
    layout = laid_out(
        HARQ, {"subgraphs.nest": nest, "arq": None, "blocks.top": top, "rewire": ["source -> top -> ser.received"]}
    )
    assert layout["top_2_in_2_mod"].weights_from == twin
    assert {block.copies for name, block in layout.items() if name != "source"} == {2}


@pytest.mark.parametrize("users", ["source.copies", "arq.copies"])
def test_copies_pass_through_rounds(users):
    layout = laid_out(HARQ, {users: 3})
    assert {block.copies for name, block in layout.items() if name != "source"} == {3}


def test_rounds_can_change_with_a_variable_and_what_was_written_repeats_them():
    graph = flowgraph(HARQ)
    written = copy.deepcopy(graph.written.data)
    assert (graph.structural, graph.reads("rounds")) == ({"rounds"}, True)
    single = graph.at({"rounds": 1})
    assert feeds(lay_out(single, single.vars))["ser"] == ["source", "arq_1_demod"]
    assert feeds(lay_out(graph, {"rounds": 5})) == feeds(laid_out(HARQ, {"rounds": 5}))
    assert graph.written.data == written
    assert feeds(laid_out(strict_yaml.dump(written))) == feeds(lay_out(graph, graph.vars))


def test_a_subgraphs_own_repeat_is_a_parameter():
    text = HARQ.replace("round: 0", "repeat: 0").replace("$round}", "$repeat}")
    used = {"arq.repeat": 7, "blocks.seen": {"type": "bit_error_rate"}, "rewire": ["arq.ok, arq.ok -> seen"]}
    assert laid_out(text, used)["arq_add"].parameters == {"number": 7}


@pytest.mark.parametrize(
    ("old", "new", "line", "block", "words"),
    [
        ("rounds: 3", "rounds: 65", 19, "arq", "arq.repeat.rounds ($rounds, from link.yaml:1) should be less"),
        ("until: ok", "until: okay", 19, "arq", "no output okay. Did you mean ok?"),
        ("until: ok", "untl: ok", 19, "arq", "Did you mean until?"),
        ("until: ok", "until: received", 19, "arq", "received gives Index, but it takes Bits or Features"),
        ("{memory: sum}", "{sum: sum}", 19, "arq", "no input sum"),
        ("{memory: sum}", "{memory: received}", 13, "arq_2_add", "gives Index, but arq_2_add.earlier takes Signal"),
        ("type: attempt,", "type: attempt, round: 2,", 19, "arq", "is set by repeat"),
        ("  - source -> arq\n", "", 19, "arq", "nothing is wired to arq.sent"),
        ("snr_db: 3", "snr_db: loud", 8, "arq_1_channel", "not 'loud'"),
        ("test_verdict", "random_bits, bits: 1", 11, "arq_1_judge", "a source cannot lie within arq"),
        ("test_verdict", "unfinished", 11, "arq_1_judge", "is not a block type"),
        ("snr_db: 3", "snr_db: 3, copies: 2", 7, "arq_2_mod", "one input index for all users"),
        (", until: ok", "", 11, "arq_3_judge", "feeds nothing"),
        ("  ser: ", "  arq_2: {type: awgn}\n  ser: ", 19, "arq", "would be named arq_2"),
    ],
)
def test_a_mistake_in_rounds_comes_once_with_its_place(old, new, line, block, words):
    (mistake,) = mistakes(HARQ.replace(old, new))
    assert (mistake.file, mistake.line, mistake.block) == ("link.yaml", line, block)
    assert words in mistake.text


def test_rounds_keep_to_the_limit_on_blocks():
    more = {f"{INNER}.blocks.b{n}": {"type": "test_relay"} for n in range(8)}
    assert "64 rounds pass the limit of 1,000" in mistakes(HARQ, more | {"rounds": 64})[0].text


def test_copies_share_weights_by_block_or_by_use():
    relay = {"blocks.relay": {"type": "test_relay", "shared_weights": "own"}, "rewire": ["source -> relay -> arq"]}
    layout = laid_out(HARQ, relay | {"arq.shared_weights": True, "ser.shared_weights": True})
    assert [layout[name].shared_weights for name in ("source", "relay", "arq_2_add", "ser")] == [0, 0, 1, 1]
    assert (layout["relay"].parameters, layout["ser"].parameters) == ({"shared_weights": "own"}, {})


RELAYS = CLEAN.replace("  ser: ", "  a: {type: test_relay}\n  b: {type: test_relay}\n  ser: ")


def test_kinds_pass_through_generic_blocks():
    assert laid_out(RELAYS, {"rewire": ["channel -> a -> b -> demod"]})["b"].outputs[0].kind == "Signal"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("source -> a -> b -> demod", "b gives Index, but demod takes Signal."),
        ("ser -> a -> b", "ser gives Tally, but a takes any kind but Loss and Tally."),
        ("a -> b -> a -> demod", "cycle"),
        ("a -> b -> demod", "nothing is wired to a.value"),
    ],
)
def test_mistakes_with_generic_blocks(line, words):
    assert words in mistakes(RELAYS, {"rewire": [line]})[0].text


def test_generic_blocks_are_not_offered_as_converters():
    text = mistakes(CLEAN, {"blocks.vq": {"type": "vector_quantizer", "size": 4}, "rewire": ["source -> vq"]})[0].text
    assert "codebook_lookup" in text
    assert "test_gate" not in text


@pytest.mark.parametrize(
    ("old", "new", "line", "block"),
    [
        ("type: qam", "type: qma", 5, "mod"),
        ("snr_db: $snr_db", "snr_db: {each: [1, 2]}", 6, "channel"),
        ("snr_db: $snr_db", "snr_db: $snr", 6, "channel"),
        ("of: mod", "of: channel", 7, "demod"),
        ("-> channel ->", "-> channel.sgnal ->", 10, "channel"),
        ("mod -> channel", "channel", 10, "channel"),
        ("source, demod", "source, demod, demod", 11, "ser"),
        ("source, demod", "source", 8, "ser"),
        ("source -> mod", "demod -> mod", 10, "demod"),
        ("vars:", "extends: absent.yaml\nvars:", 2, None),
        ("vars:", "subgraphs: {a: absent.yaml}\nvars:", 2, None),
        (CLEAN, "[]", 1, None),
    ],
    ids=range(12),
)
def test_mistakes_are_data(old, new, line, block):
    mistake = mistakes(CLEAN.replace(old, new))[0]
    assert (mistake.file, mistake.line, mistake.block) == ("link.yaml", line, block)
    assert "link.yaml" not in mistake.text


@pytest.mark.parametrize("naming", ["extends: base.yaml", "subgraphs: {a: base.yaml}"])
def test_mistakes_in_another_file_keep_their_own_places(naming):
    Path("base.yaml").write_text("vars: {}\nbloks: {}\nconect: []")
    assert [mistake[1:3] for mistake in mistakes(naming)] == [("base.yaml", 2), ("base.yaml", 3)]
