"""Results at the edges of the ranges, and input beyond them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, assert_near, error_of, uncoded

import linksim
from linksim.blocks.metrics import theory
from linksim.blocks.modulation import constellations


@pytest.mark.parametrize(("kind", "k_factor"), [("awgn", np.inf), ("rayleigh", 0)])
def test_error_rates_at_minus_30_db(kind, k_factor):
    expected = theory.error_rates(constellations.QAMGrid(16), 1e-3, k_factor)
    results = uncoded(-30, channel__type=kind)
    assert_near(results.row("ser"), expected.ser)
    assert_near(results.row("ber"), expected.ber)


@pytest.mark.parametrize("kind", ["awgn", "rayleigh", "doppler", "tdl", "mimo"])
def test_a_coded_link_guesses_at_minus_30_db_and_is_perfect_at_100(kind):
    settings = {"k": 64, "n": 128, "order": 256, "channel.type": kind}
    results = linksim.run(
        "ldpc_qam", settings | {"evaluate": {"sweep": {"snr_db": [-30, 100]}, "stop": {"trials": 300}}}
    )
    assert results.value("ber", snr_db=-30) == pytest.approx(0.5, abs=0.03)
    assert results.value("ber", snr_db=100) == 0


@pytest.mark.parametrize("flowgraph", [TOIB, WSDC, "wsdc_tdl_pilots", "deepjscc"])
@pytest.mark.parametrize("snr_db", [-30, 100])
def test_learned_links_train_at_the_ends_of_the_range_with_batches_of_1(flowgraph, snr_db):
    results = linksim.run(flowgraph, BRIEF | {"snr_db": snr_db, "train.batch": 1, "evaluate.sweep.snr_db": [snr_db]})
    assert all(np.isfinite(row.value) for row in results.rows)
    assert results.value("tx_power") == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("flowgraph", [TOIB, WSDC, "deepjscc"])
def test_no_batch_size_changes_a_noiseless_result(flowgraph):
    """Batches of 1, a last short one, and as many examples as there are symbols, classes or pixels to a side."""
    settings = BRIEF | {"train.steps": 10, "channel.type": "awgn", "evaluate.sweep.snr_db": ["noiseless"]}
    values = [
        [row.value for row in linksim.run(flowgraph, settings | {"evaluate.batch": batch}).rows]
        for batch in (364, 1, 8, 10, 16, 32)
    ]
    assert all(each == pytest.approx(values[0], rel=1e-4) for each in values)


@pytest.mark.parametrize("kind", ["rayleigh", "doppler", "tdl"])
@pytest.mark.parametrize("batch", [16, 17])
def test_fading_is_right_when_a_batch_has_as_many_frames_as_symbols(kind, batch):
    row = uncoded(10, 6000, order=4, symbols=16, channel__type=kind, evaluate__batch=batch).row("ber")
    assert_near(row, 0.04356)


OVERSIZED = [
    (UNCODED, ["symbols=16777216", "source.copies=256"], "values per example"),
    (UNCODED, ["symbols=4000000", "evaluate.sweep.snr_db={from: 0, to: 99, step: 0.01}"], "over all its points"),
    (UNCODED, ["symbols=16777216", "order=4096", "demod.posterior=true"], "The limit is"),
    (UNCODED, ["grid.order=[4, 16]", "seeds={from: 0, to: 9000, step: 1}"], "The limit is 10,000"),
    (WSDC, ["symbols=1000000"], "weights in one layer"),
    (WSDC, ["symbols=100000", "dim=1", "vq.size=65536"], "The limit is"),
    (TOIB, ["users=256"], "weights in one layer"),
    (TOIB, ["users=100", "encoder.hidden=8192"], "limit of 536,870,912 weights"),
    (TOIB, ["train.batch=16000000"], "Use a smaller batch"),
    ("ldpc_qam", ["source.bits=16777216", "code={type: repetition, rate: 1/1024}"], "The limit is"),
    ("noma_sic", ["source.copies=257"], "256"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_input_past_the_limits_is_refused_under_a_cap_on_memory_and_time():
    code = f"""
import resource, linksim
linksim.check("ldpc_qam")
resource.setrlimit(resource.RLIMIT_DATA, (8 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (200,) * 2)
for flowgraph, overrides, words in {OVERSIZED!r}:
    try:
        linksim.check(flowgraph, overrides)
        print(overrides, "passed")
    except linksim.LinkError as error:
        print("" if words in str(error) else error, end="")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_other_peoples_files_run_no_code():
    Path("run").mkdir()
    for name in ("trap.npz", "run/weights.safetensors"):
        Path(name).write_bytes(pickle.dumps(Trap()))
    torch.save(Trap(), "trap.pt")
    np.savez("objects.npz", x=np.array([Trap()]), y=[0])
    Path("tag.yaml").write_text("blocks: !!python/object/apply:os.mkdir [sprung]")
    assert "plain data" in error_of("tag.yaml")
    for override in ("dataset=trap.npz", "dataset=objects.npz", "encoder.weights=trap.pt", "train.from=run"):
        assert "cannot be read" in error_of(WSDC, [override])
    assert "is not a block type" in error_of(UNCODED, {"mod.type": "os:mkdir"})
    assert not Path("sprung").exists()


def test_names_cannot_lead_out_of_the_output_folder(tmp_path):
    Path("precious.txt").write_text("mine")
    Path("out").mkdir()
    Path("out/resolved.yaml").write_text(f"run: {{files: [../precious.txt, '{tmp_path}/precious.txt']}}")
    cases = {name: {} for name in ("../up", str(tmp_path / "absolute"), "..", "previous")}
    linksim.run(UNCODED, {"cases": cases, "ber": None, "evaluate": {"stop": {"trials": 1}}}, out="out")
    assert {path.name for path in Path().iterdir()} <= {"out", "precious.txt", "cache"}
    assert Path("precious.txt").read_text() == "mine"
    assert "cannot be a name" in error_of({"blocks": {"../ser": {"type": "symbol_error_rate"}}})
