"""What holds for every built-in block and shipped flowgraph."""

import re

import pytest
import torch
from helpers import ROOT
from laws.families import TYPES
from laws.written_links import LINKS

import linksim
from linksim import Batch
from linksim.flowgraphs import shipped
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.signature import parameters_of, ports_of
from linksim.simulator.views import reference


@pytest.mark.parametrize("name", TYPES)
def test_a_block_is_exported_and_documents_each_parameter(name):
    block_class = TYPES[name]
    assert getattr(linksim.blocks, block_class.__name__) is block_class
    assert set(re.findall(r"^ *- `(\w+)`:", reference.page(name), re.MULTILINE)) == set(
        parameters_of(block_class).model_fields
    )
    assert ports_of(block_class).outputs


def test_the_reference_page_is_current(cli, monkeypatch):
    monkeypatch.setattr(registry, "_users", {})
    assert cli("blocks", "--all").stdout == (ROOT / "docs/blocks.md").read_text(), (
        "linksim blocks --all > docs/blocks.md"
    )


@pytest.mark.parametrize("name", LINKS)
def test_no_block_makes_a_tensor_on_the_default_device(name):
    """Such a tensor would be on the CPU in a run on a GPU. This finds it without one."""
    link = linksim.run(*LINKS[name], device="cpu").link
    for training in (False, True):
        link.set_training(training)
        with torch.device("meta"):
            values = link.execute(link.nodes, Batch(5, start=10**4), {}, fit=training)
        assert not any(tensor.is_meta for tensor in linksim.simulator.protocol.ports.tensors_in(list(values.values())))


@pytest.mark.cuda
@pytest.mark.parametrize("name", LINKS)
def test_a_link_repeats_itself_on_cuda(name):
    assert linksim.run(*LINKS[name], device="cuda").rows == linksim.run(*LINKS[name], device="cuda").rows


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_flowgraph_runs_on_digits(name):
    document = load_document(name)
    small = {"dataset": "digits"} if "dataset" in document.section("vars") else {}
    small |= {"source.name": "digits"} if document.get("blocks", "source", "name") == "cifar10" else {}
    for block in ("encoder", "classifier"):
        if str(document.get("blocks", block, "backbone")).startswith("timm"):
            pytest.importorskip("timm")
        elif document.get("blocks", block, "widths"):
            small[f"{block}.widths"] = [8, 8]
    if document.get("train"):
        small |= {"train.steps": 1, "train.batch": 16, "evaluate.stop": {"trials": 1}}
    else:
        small |= {"evaluate.stop": {"trials": 200}}
    if document.get("evaluate", "choose"):
        small |= {"evaluate.sweep.snr_db": [20]}
    small |= {f"grid.{key}": values[:1] for key, values in document.section("grid").items()}
    results = linksim.run(name, small, seed=0)
    cases = {member.labels.get("case") for member in Study(document).members}
    assert {row.point.get("case") for row in results.rows} == cases
    for member in Study(document).members:
        types = [TYPES[spec["type"]] for spec in member.flowgraph.blocks.values() if spec["type"] in TYPES]
        budget = 1 if any(ports_of(block_class).gives("Signal") for block_class in types) else 0
        powers = [row.value for row in results.select("tx_power") if row.point.get("case") == member.labels.get("case")]
        assert powers
        assert powers == pytest.approx([budget] * len(powers), rel=0.1)
