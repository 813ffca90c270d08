import subprocess
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from helpers import ROOT, TOIB, UNCODED, WSDC

from linksim.flowgraphs import shipped
from linksim.simulator.cli import main


def test_run_ends_with_a_table_and_keeps_differing_runs_apart(cli):
    quick = ["-s", "evaluate.sweep.snr_db=[10]"]
    result = cli("run", UNCODED, *quick)
    assert result.exit_code == 0
    assert result.stdout.split()[:6] == ["snr_db", "ser", "ber", "tx_power", "channel_uses", "trials"]
    assert "0.22" in result.stdout
    cli("run", UNCODED, *quick, "-s", "order=4", "--seed", "2")
    assert {path.parent.name for path in Path("runs").glob("*/results.csv")} == {UNCODED, f"{UNCODED}_order=4_seed=2"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.yaml"],
        ["check", TOIB, "-s", "users=0"],
        ["show", WSDC, "-s", "x=1"],
        ["blocks", "qma"],
        ["new", "toib"],
        ["export", ".", "a", "b"],
        ["run", UNCODED, "--seed", "-1"],
    ],
    ids=str,
)
def test_a_mistake_exits_with_2_and_writes_nothing(cli, arguments):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr
    assert not list(Path().iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_an_absent_gpu_is_an_error(cli):
    assert "no CUDA device" in cli("run", UNCODED, "--device", "cuda").stderr


def test_show_gives_shapes_backbones_and_uses(cli):
    text = cli("show", TOIB, "-s", "users=3").stdout
    for words in ("channel x3", "features: Features [32, 2]", "backbone small_conv", "32 channel uses per example"):
        assert words in text


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
def test_an_output_without_line_characters_gets_plain_ones(cli, encoding):
    result = CliRunner(charset=encoding).invoke(main, ["show", UNCODED], catch_exceptions=False)
    assert "-> mod (qam)" in result.stdout
    plain, drawn = (text.partition("\n\n")[0] for text in (result.stdout, cli("show", UNCODED).stdout))
    assert len(plain) == len(drawn)


def test_new_copies_and_never_overwrites(cli):
    assert [line.split()[0] for line in cli("new").stdout.splitlines()] == list(shipped())
    assert cli("new", WSDC).exit_code == 0
    assert cli("check", f"{WSDC}.yaml").exit_code == 0
    Path(f"{WSDC}.yaml").write_text("mine")
    assert cli("new", WSDC).exit_code == 2
    assert Path(f"{WSDC}.yaml").read_text() == "mine"


def test_blocks_lists_and_describes(cli):
    assert "vector_quantizer" in cli("blocks").stdout
    assert "`coherence`: symbols per fade" in cli("blocks", "rician").stdout


def test_a_fault_in_a_users_block_gives_its_line(cli):
    Path("mine.py").write_text(
        "from linksim import Channel, Signal\n"
        "class Faulty(Channel, type='test_faulty'):\n"
        "    def forward(self, signal: Signal) -> Signal:\n"
        "        return 1 / 0\n"
        "class Bare(Channel, type='test_bare'):\n"
        "    def forward(self, signal: Signal) -> Signal:\n"
        "        return signal.samples\n"
    )
    assert "mine.py:4" in cli("check", UNCODED, "--plugin", "mine.py", "-s", "channel.type=test_faulty").stderr
    assert "declares Signal, but returned Tensor" in cli("check", UNCODED, "-s", "channel.type=test_bare").stderr


def test_help_does_not_import_torch():
    code = "import sys, linksim.simulator.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_stored_results_are_read_without_torch():
    code = f"""
import sys, linksim
results = linksim.load_results({str(ROOT / "tests/stored/format_1")!r})
print(results, results.select("accuracy"), results.records(), results.over_seeds())
sys.exit("torch" in sys.modules)
"""
    assert "accuracy" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_each_public_name_is_what_type_checkers_see():
    import linksim.public

    names = {name: value for name, value in vars(linksim.public).items() if not name.startswith("_")}
    assert {name: getattr(linksim, name) for name in linksim.__all__} == names
