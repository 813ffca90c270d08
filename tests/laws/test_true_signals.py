"""A Signal tells the truth: the mean of |samples - gain x|^2 is its noise variance, unless a block `distorts`."""

import pytest
import torch
from laws.chains import Chain, seeds
from laws.families import MODEMS, REQUIRED, TYPES, required, spec_of, turning
from laws.running import first_batch, results_of_chain, run, unless_refused, wires

from linksim import Signal

# Those that work on any signal. The chains hold the others, with their counterparts.
IN_LINE = [name for name in turning("Signal", "Signal") if required(name) <= REQUIRED.keys()]


def sent_as(node, user, values):
    """What the modulator made of this user's signal, or None past a block that distorts."""
    if getattr(node.block, "distorts", False):
        return None
    if isinstance(node.block, tuple(TYPES[name] for name in MODEMS)):
        return values[node.key][0].samples
    tap = node.inputs[0][user] if isinstance(node.inputs[0], list) else node.inputs[0]
    return sent_as(tap.node, tap.item, values)


def lies_in(link):
    values, lies = wires(link, first_batch()), []
    for node in link.nodes:
        output = values[node.key][0]
        for user, signal in enumerate(output if isinstance(output, list) else [output]):
            sent = sent_as(node, user, values) if isinstance(signal, Signal) else None
            if sent is None or sent.shape != signal.samples.shape:  # Pilots are judged once they are removed.
                continue
            gain, stated = (torch.as_tensor(part).expand(sent.shape) for part in (signal.gain, signal.noise_variance))
            error, heard = (signal.samples - gain * sent).abs().square(), gain != 0
            # Each error is weighed by its own variance: after zero forcing, their plain mean does not settle.
            rounding = 1e-9 * gain.abs().square()
            ratios = ((error + rounding) / (stated + rounding)).where(heard, 0).sum(1) / heard.sum(1).clamp_min(1)
            ratio, spread = ratios.mean().item(), ratios.std().item() / len(ratios) ** 0.5
            if not abs(ratio - 1) <= 0.02 + min(5 * spread, 0.3):
                lies.append(f"{node.name}: {ratio:.3g} times the stated variance")
    return lies


def after_a_modulator(**blocks):
    source = {"type": "random_indices", "size": 16, "symbols": 72}
    row = {"source": source, "mod": {"type": "qam", "order": 16}, **blocks, "power": {"type": "measured_power"}}
    return {"vars": {"snr_db": 10}, "blocks": row, "connect": [" -> ".join(row)]}


@pytest.mark.parametrize("first", IN_LINE)
def test_after_any_two_blocks(first):
    lies = {}
    for second in IN_LINE:
        flowgraph = after_a_modulator(first=spec_of(first), second=spec_of(second))
        results = unless_refused(run, flowgraph, frames=10)
        if results is None and "snr_db" in spec_of(first):
            results = unless_refused(run, flowgraph, {"first.snr_db": "noiseless"}, frames=10)
        if results is not None:
            lies[second] = lies_in(results.link)
    assert lies, "nothing may follow it"
    assert {second: found for second, found in lies.items() if found} == {}


@pytest.mark.parametrize("snr_db", [-5, 10])
@pytest.mark.parametrize("pilots", [False, True])
def test_after_mimo_detection(pilots, snr_db):
    mimo = {"type": "mimo", "snr_db": snr_db, "coherence": 4, "pilots": pilots}
    assert lies_in(run(after_a_modulator(mimo=mimo)).link) == []


def has_no_known_fault(chain):
    """The last test shows it."""
    padded = chain.sends_bits and chain.blocks["source"]["copies"] > 2
    return not (chain.interferes and padded)


@pytest.mark.parametrize("seed", seeds(56, has_no_known_fault))
def test_on_every_wire_of_a_random_chain(seed):
    assert lies_in(results_of_chain(seed).link) == [], Chain(seed)


@pytest.mark.parametrize("channel", [{"type": "doppler", "doppler": 0.05}, {"type": "tdl", "delay_spread": 4e-7}])
def test_after_an_estimate_of_a_gain_that_changes(channel):
    flowgraph = after_a_modulator(
        pilots={"type": "pilots", "every": 6},
        channel=channel | {"snr_db": 30},
        estimate={"type": "channel_estimator", "of": "pilots"},
    )
    assert lies_in(run(flowgraph).link) == []


@pytest.mark.parametrize("method", ["lmmse", "linear", "average"])
@pytest.mark.parametrize("channel", ["awgn", "rayleigh"])
def test_after_an_estimate_of_a_shared_signal(channel, method):
    flowgraph = after_a_modulator(
        sum={"type": "superposition"},
        pilots={"type": "pilots"},
        channel={"type": channel, "snr_db": 0},
        estimate={"type": "channel_estimator", "of": "pilots", "method": method},
    )
    assert lies_in(run(flowgraph, {"source.copies": 2}).link) == []


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="unscrambled padding adds up in phase over the users")
def test_where_all_users_send_the_same_padding():
    flowgraph = after_a_modulator(sum={"type": "superposition"})
    overrides = {
        "source": {"type": "random_bits", "bits": 50, "copies": 3},
        "blocks.code": {"type": "repetition", "k": 48},
        "blocks.pack": {"type": "bits_to_index", "of": "mod"},
        "rewire": ["source -> code -> pack -> mod"],
    }
    assert lies_in(run(flowgraph, overrides).link) == []
