import subprocess
import sys
from pathlib import Path

import pytest
from helpers import CLEAN, error_of

from linksim import LinkError
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study

CHOOSE = "evaluate: {choose: {by: ser, among: {order: [4, 16]}}}"
VARY = "train: {steps: 1, vary: {snr_db: [0, 5]}}"


def files(middle, top):
    Path("base.yaml").write_text(CLEAN)
    Path("middle.yaml").write_text(f"extends: base.yaml\n{middle}")
    Path("top.yaml").write_text(f"extends: middle.yaml\n{top}")
    return "top.yaml"


def members(middle, top, overrides=()):
    return Study(load_document(files(middle, top), overrides)).members


@pytest.mark.parametrize(
    ("middle", "top", "overrides", "places"),
    [
        (CHOOSE, "grid: {order: [4, 64]}", [], ["top.yaml:2", "middle.yaml:2"]),
        ("grid: {vars.order: [4, 64]}", CHOOSE, [], ["top.yaml:2", "middle.yaml:2"]),
        ("cases: {a: {order: 64}}", CHOOSE, [], ["top.yaml:2", "middle.yaml:2"]),
        (CHOOSE, "vars: {order: 64}", [], ["top.yaml:2", "middle.yaml:2"]),
        (CHOOSE, "", ["order=64"], ["-s order=64", "middle.yaml:2"]),
        (VARY, "", ["snr_db=3"], ["-s snr_db=3", "middle.yaml:2"]),
        (VARY, "vars: {snr_db: 3}", [], ["top.yaml:2", "middle.yaml:2"]),
        ("", "grid: {vars.snr_db: [1, 2]}", [], ["top.yaml:2", "base.yaml:13"]),
        ("grid: {order: [4, 64]}", "vars: {order: 8}", [], ["top.yaml:2", "middle.yaml:2"]),
        ("cases: {a: {order: 4}, b: {order: 64}}", "vars: {order: 8}", [], ["top.yaml:2", "middle.yaml:2"]),
        ("", "grid:\n  order: [4]\n  vars.order: [64]", [], ["top.yaml:3", "top.yaml:4"]),
        ("", "cases:\n  a:\n    mod.order: 4\n    mod: {type: psk}", [], ["top.yaml:4", "top.yaml:5"]),
        ("", "cases: {a: {train.epochs: 1}}", ["train.steps=2"], ["top.yaml:2", "-s train.steps=2"]),
        ("", "grid: {mod.type: [qam]}", ["mod={type: psk}"], ["top.yaml:2", "-s mod={type: psk}"]),
        ("", "cases: {a: {train.steps: 1}}", ["train=null"], ["top.yaml:2", "-s train=null"]),
        ("", "cases: {a: {seeds: [1]}}", [], ["top.yaml:2", "whole study"]),
        ("seeds: [0]", "grid: {run.seed: [1, 2]}", [], ["top.yaml:2", "replaces run.seed"]),
        ("", "train: {steps: 1, epochs: 1}", [], ["top.yaml:2", "either steps or epochs"]),
    ],
)
def test_no_setting_undoes_another(middle, top, overrides, places):
    with pytest.raises(LinkError) as caught:
        members(middle, top, overrides)
    assert all(place in str(caught.value) for place in places)


@pytest.mark.parametrize(
    ("middle", "top", "overrides", "name", "value"),
    [
        ("", "", ["snr_db=3"], "snr_db", 3),
        ("vars: {order: 64}", CHOOSE, [], "order", 64),
        ("", f"vars: {{order: 64}}\n{CHOOSE}", [], "order", 64),
        (CHOOSE, "", ["order=64", "evaluate.choose=null"], "order", 64),
        ("cases: {a: {}, b: {order: 4}}", "vars: {order: 8}", [], "order", 8),
        (VARY, "evaluate: {sweep: {}}", ["snr_db=3"], "snr_db", 3),
    ],
)
def test_a_default_may_be_replaced(middle, top, overrides, name, value):
    assert members(middle, top, overrides)[0].flowgraph.vars[name] == value


def test_an_inherited_rewire_cannot_undo_a_new_connect():
    lines = "connect: [source -> mod -> channel -> demod, 'source, demod -> ser']"
    message = error_of(files("rewire: [source -> ser.received]", lines))
    assert message.startswith(
        "top.yaml:2: demod is wired to ser here, but an earlier rewire replaces it (middle.yaml:2)"
    )


def test_null_removes_a_section_and_an_empty_key_keeps_it():
    (removed,), (kept,) = (
        members(VARY, top) for top in ("train: null\nevaluate: ~", "train:\nevaluate:\n  # batch: 1")
    )
    assert (removed.flowgraph.train, removed.flowgraph.points) == (None, [{}])
    assert (kept.flowgraph.train.steps, len(kept.flowgraph.points)) == (1, 2)


KINDS = """\
vars: {kind: quiet, inner: quiet}
subgraphs:
  quiet: {vars: {snr_db: 1}, ports: {inputs: [a], outputs: [b]}, blocks: {c: {type: awgn, snr_db: $snr_db}},
          connect: [a -> c -> b]}
  outer: {vars: {snr_db: 1, what: $inner}, ports: {inputs: [a], outputs: [b]},
          blocks: {c: {type: $what, snr_db: $snr_db}}, connect: [a -> c -> b]}
blocks: {channel: {type: $kind, snr_db: $snr_db}}
"""


@pytest.mark.parametrize(
    ("top", "overrides", "expected"),
    [
        ("grid: {kind: [quiet, outer, awgn]}", [], ["channel_c", "channel_c_c", "channel"]),
        ("grid: {kind: [quiet, outer], inner: [quiet, awgn]}", [], ["channel_c", "channel_c_c", "channel_c"]),
        ("grid: {kind: [quiet, outer]}\ncases: {a: {inner: awgn}}", [], ["channel_c", "channel_c"]),
        ("", ["kind=outer", "inner=awgn"], ["channel_c"]),
    ],
)
def test_a_variable_can_choose_a_subgraph(top, overrides, expected):
    found = members(KINDS, top, overrides)
    assert [name for member in found for name in member.flowgraph.blocks if name.startswith("channel")] == expected


def test_a_subgraphs_default_that_every_use_replaces_cannot_be_varied():
    with pytest.raises(LinkError, match="no use of quiet takes the default of snr_db"):
        members(KINDS, "grid: {subgraphs.quiet.vars.snr_db: [1, 2]}")


def test_the_language_needs_no_torch():
    modules = "linksim.simulator.language.study, linksim.simulator.language.connections"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)
