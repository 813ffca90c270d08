"""What holds for every built-in block and shipped flowgraph."""

import re

import pytest
import torch
from helpers import BRIEF, REGROUPED, ROOT, TOIB, UNCODED, UPLINK, WSDC

import linksim
from linksim import Batch
from linksim.flowgraphs import shipped
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.signature import parameters_of, ports_of

TYPES = {name: each for name, each in registry.block_types().items() if registry.is_built_in(each)}


ONE_POINT = ["evaluate.sweep.snr_db=9", "evaluate.stop={trials: 1}"]
TRAINED = [*ONE_POINT, "train.steps=3"]

LINKS = {
    "uncoded": (
        UNCODED,
        [
            *ONE_POINT,
            "mod.type=psk",
            "channel={type: rician, coherence: 3, snr_db: $snr_db}",
            "blocks.scale={type: normalize_power}",
            "blocks.heard={type: measured_power}",
            "blocks.uses={type: channel_uses}",
            "blocks.bler={type: block_error_rate}",
            "blocks.information={type: mutual_information}",
            "blocks.entropy={type: symbol_entropy}",
            "rewire=['mod -> scale -> channel -> heard, uses', 'source, demod -> bler, information']",
            "rewire=[source -> entropy]",
        ],
    ),
    "bits": (
        UNCODED,
        [
            *ONE_POINT,
            "source={type: random_bits, bits: 9}",
            "blocks.pack={type: bits_to_index, of: mod}",
            "rewire=[source -> pack -> mod, 'pack -> ser, ber']",
        ],
    ),
    "toib": (TOIB, [*TRAINED, "blocks.overlap={type: latent_overlap}", "rewire=['encoder, source.label -> overlap']"]),
    "slots": (TOIB, [*TRAINED, "superpose.type=time_sharing", "source.pairing=same_class"]),
    "wsdc": (
        WSDC,
        [
            *TRAINED,
            "mod.trainable=true",
            "demod.posterior=true",
            "lookup.weighted=true",
            "blocks.commit={type: commitment, of: vq}",
            "blocks.gap={type: target_distance, of: shaping}",
            "blocks.change={type: information_change}",
            "rewire=['encoder, vq -> commit', vq -> gap, 'encoder, lookup, source.label -> change']",
        ],
    ),
    "regrouped": (WSDC, BRIEF | REGROUPED | {"vq.size": 10}),
    "sampled": (
        WSDC,
        [
            *TRAINED,
            "train.filter_lr=0.1",
            "encoder={type: grid_encoder, dim: 8}",
            "vq.type=sampled_quantizer",
            "decoder={type: grid_classifier, of: source}",
            "blocks.rate={type: index_rate, of: vq}",
            "blocks.entropy={type: index_entropy, of: vq}",
            "rewire=['encoder -> rate, entropy']",
        ],
    ),
    **{
        kind: ("ldpc_qam", [*ONE_POINT, "k=24", "n=72", f"code.type={kind}", f"channel.type={channel}"])
        for kind, channel in {
            "ldpc": "doppler",
            "polar": "cdl",
            "convolutional": "mimo",
            "repetition": "phase_noise",
        }.items()
    },
    **{
        kind: (
            "ldpc_qam",
            [
                "evaluate={stop: {trials: 1}}",
                *(f"{name}=null" for name in ("pack", "mod", "demod")),
                f"channel={{type: {kind}, probability: 0.1}}",
                "rewire=[code -> channel -> decoder]",
            ],
        )
        for kind in ("binary_symmetric", "binary_erasure")
    },
    "shaped": (
        "ldpc_qam",
        [
            *TRAINED,
            "code=null",
            "decoder={type: hard_decision}",
            "mod={type: constellation, points: [[0, 1], [1, 0], [0, -1], [-2, 0]], trainable: true}",
            "channel.type=clipping",
            "blocks.loss={type: binary_cross_entropy}",
            "blocks.papr={type: papr, subcarriers: 16}",
            "blocks.blind={type: no_csi}",
            "blocks.record={type: sigmf_sink}",
            "rewire=[source -> pack, 'demod, source -> loss', 'mod -> papr, record', 'channel, mod -> blind -> demod']",
        ],
    ),
    "pilots": ("wsdc_tdl_pilots", TRAINED),
    "noma": ("noma_sic", [*ONE_POINT, "channel.type=frequency_offset"]),
    "uplink": ("noma_sic", UPLINK | {"evaluate.stop.trials": 1}),
    "deepjscc": ("deepjscc", TRAINED),
    "webp": ("codec_ldpc_qam", [*TRAINED, "evaluate.choose=null"]),
    "capacity": (
        "codec_ldpc_qam",
        [
            *TRAINED,
            *(f"{name}=null" for name in ("crc", "code", "interleave", "pack", "mod", "demod", "deinterleave")),
            *(f"{name}=null" for name in ("decode", "check", "evaluate.choose", "train.vary")),
            "codec.type=jpeg",
            "channel.type=at_capacity",
            "rewire=[codec -> channel -> picture]",
        ],
    ),
    "label": (
        "cifar10_backbone",
        [
            "train.steps=2",
            "source.name=digits",
            "classifier.widths=[8]",
            "blocks.mod={type: label_modulator, symbols: 5}",
            "blocks.channel={type: rayleigh, snr_db: 3}",
            "blocks.demod={type: label_demodulator, of: mod}",
            "rewire=[classifier -> mod -> channel -> demod -> accuracy]",
        ],
    ),
}


@pytest.mark.parametrize("name", TYPES)
def test_a_block_is_exported_and_documents_each_parameter(name):
    block_class = TYPES[name]
    assert getattr(linksim.blocks, block_class.__name__) is block_class
    assert set(re.findall(r"^ *- `(\w+)`:", block_class.__doc__, re.MULTILINE)) == set(
        parameters_of(block_class).model_fields
    )
    assert ports_of(block_class).outputs


def test_the_reference_page_is_current(cli, monkeypatch):
    monkeypatch.setattr(registry, "_users", {})
    assert cli("blocks", "--all").stdout == (ROOT / "docs/blocks.md").read_text(), (
        "linksim blocks --all > docs/blocks.md"
    )


def test_the_links_below_hold_every_block():
    documents = [load_document(*link) for link in LINKS.values()]
    held = {spec["type"] for each in documents for spec in each.section("blocks").values() if spec}
    assert set(TYPES) - held == {"sigmf_source"}  # It needs a recording: see test_radio.py.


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
    assert all(row.value == pytest.approx(1, abs=0.1) for row in results.select("tx_power") if row.value)
