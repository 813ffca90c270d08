import functools
import math
import random

import numpy as np
import pytest
import torch
from helpers import error_of

import linksim
from linksim import LLR, LinkError, blocks
from linksim.simulator.numerics import devices


def sionna_encoder(k, n, **more):
    from sionna.phy.fec.ldpc import LDPC5GEncoder

    return LDPC5GEncoder(k, n, device="cpu", **more)


def link_of(**settings):
    return linksim.run("ldpc_qam", settings | {"evaluate": {"stop": {"trials": 1}}}).link


def sent_by(link, name):
    return link.sample[name, 0][0].values


@pytest.fixture(params=["kernel", "torch"])
def either_decoder(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(devices, "KERNEL_DEVICES", set())


def test_every_accepted_size_decodes_without_noise():
    draw, refused = random.Random(0), 0
    for _ in range(3000):
        k = round(12 * 704 ** draw.random() ** 1.5)
        rate = draw.choice([draw.uniform(0.02, 0.35), draw.uniform(0.2, 0.95), draw.uniform(0.88, 0.95)])
        n, schedule = math.ceil(k / rate), draw.choice(["layered", "flooding"])
        try:
            code = blocks.LDPC(k, n, schedule=schedule, bits_per_symbol=draw.randint(1, 10))
        except LinkError:
            assert (k > 3840 and rate <= 0.26) or (k <= 292 and rate > 0.85), (k, n)
            refused += 1
            continue
        bits = torch.randint(2, (2, k), dtype=torch.int32)
        assert torch.equal(blocks.ChannelDecoder(code)(LLR(code(bits).values * 40.0 - 20)).values, bits), (k, n)
    assert refused < 400


@pytest.mark.parametrize(
    ("k", "n"), [(204, 1024), (120, 1026), (40, 1364), (3840, 32820), (4000, 15000), (8448, 33000)]
)
def test_low_rates_go_round_the_circular_buffer(k, n):
    """Sionna has no such rates, but two of its redundancy versions show the whole buffer."""
    encoder, bits = sionna_encoder(k, 5 * k if k <= 3840 else 3 * k), torch.randint(2, (2, k))
    buffer = torch.full((2, encoder.n_cb_comp), -1)
    for start, part in zip(encoder.get_start_positions_comp([0, 2]), encoder(bits, rv=[0, 2]).unbind(1), strict=True):
        buffer[:, (start + torch.arange(encoder.n)) % encoder.n_cb_comp] = part
    assert torch.equal(blocks.LDPC(k, n)(bits).values, buffer[:, torch.arange(n) % encoder.n_cb_comp].int())


def test_copies_that_meet_in_a_symbol_leave_the_power_at_one():
    settings = {"k": 100, "n": 6 * 820, "order": 64, "evaluate": {"stop": {"trials": 50}}}
    assert linksim.run("ldpc_qam", settings).value("tx_power") == pytest.approx(1, abs=0.02)


def test_repeated_bits_add_up(either_decoder):
    once, thrice, ratios = blocks.LDPC(100, 820), blocks.LDPC(100, 3 * 820), torch.randn(5, 3, 820) - 1
    torch.testing.assert_close(thrice.soft_decode(ratios.flatten(1), 100), once.soft_decode(ratios.sum(1), 100))


@pytest.mark.parametrize(("payload", "n", "base_graph"), [(292, 400, "bg2"), (293, 400, "bg1"), (3824, 6000, "bg2")])
def test_the_base_graph_goes_by_the_payload_without_its_crc(payload, n, base_graph):
    checked = {"blocks.crc": {"type": "crc"}, "blocks.check": {"type": "crc_check", "of": "crc"}}
    wires = ["source -> crc -> code", "decoder -> check", "source, check -> ber, bler"]
    link = link_of(**checked, rewire=wires, k=payload + 16, n=n, **{"source.bits": payload})
    encoder = sionna_encoder(payload + 16, n, bg=base_graph, num_bits_per_symbol=4)
    assert torch.equal(sent_by(link, "code"), encoder(sent_by(link, "crc")))


OWN_INTERLEAVER = {
    "blocks.mix": {"type": "interleaver", "of": "mod"},
    "blocks.unmix": {"type": "deinterleaver", "of": "mix"},
    "rewire": ["code -> mix -> pack", "demod -> unmix -> decoder"],
}


@pytest.mark.parametrize(
    ("settings", "last", "width"),
    [({"order": 2**width}, "code", width) for width in (2, 4, 6, 8)]
    + [(OWN_INTERLEAVER, "mix", 4), ({"code.bits_per_symbol": 1}, "code", 1), ({"code.bits_per_symbol": 6}, "code", 6)],
)
def test_each_codeword_is_interleaved_once(settings, last, width):
    link = link_of(k=100, n=240, **{"source.bits": 300, "channel.snr_db": 40}, **settings)
    expected = sionna_encoder(100, 240, num_bits_per_symbol=width)(sent_by(link, "source").reshape(-1, 100).float())
    assert torch.equal(sent_by(link, last).reshape(-1, 240), expected.int())
    assert torch.equal(sent_by(link, "decoder"), sent_by(link, "source").int())
    assert link["code"].settled().get("bits_per_symbol", 1) == (width if last == "code" else 1)


def test_a_second_interleaver_is_refused():
    assert "both interleave" in error_of("ldpc_qam", OWN_INTERLEAVER | {"code.bits_per_symbol": 4})


def test_the_interleaver_follows_a_swept_order():
    def errors(**settings):
        results = linksim.run("ldpc_qam", settings | {"evaluate.stop": {"trials": 100}})
        return results.select("ber")[-1].value

    swept = errors(snr_db=10, **{"evaluate.sweep": {"order": [4, 64]}})
    assert swept == errors(order=64, **{"evaluate.sweep": {"snr_db": [10]}, "code.bits_per_symbol": 6}) > 0


def test_codewords_that_start_within_a_symbol_keep_their_best_bits_for_the_payload():
    code, interleaver = blocks.Repetition(7), blocks.Interleaver(of=blocks.QAM(64))
    sent = interleaver(code(torch.arange(21)[None])).values.view(3, 14)  # Each word is its 7 numbers, twice.
    levels = (torch.arange(42) % 6).view(3, 14)
    for word in range(3):
        assert sent[word, levels[word].argsort(stable=True)].tolist() == [*range(7 * word, 7 * word + 7)] * 2


def exact_beliefs(encoder, ratios, iterations, flooding):
    """Sum-product on one word, check by check and in double precision."""

    def box_plus(a, b):
        return np.logaddexp(0, a + b) - np.logaddexp(a, b)

    places = np.r_[2 * encoder.z : encoder.k, encoder.k_ldpc : encoder.n_ldpc][: encoder.n]
    beliefs = np.zeros(encoder.n_ldpc)
    beliefs[encoder.k : encoder.k_ldpc], beliefs[places] = 1e9, -ratios
    checks = encoder.pcm[: places[-1] + 1 - encoder.k_ldpc].tolil().rows
    messages = [np.zeros(len(members)) for members in checks]
    for _ in range(iterations):
        read = beliefs.copy() if flooding else beliefs
        for members, old in zip(checks, messages, strict=True):
            incoming = read[members] - old
            new = [functools.reduce(box_plus, np.delete(incoming, edge)) for edge in range(len(members))]
            beliefs[members] += new - old
            old[:] = new
    return torch.from_numpy(-beliefs[: encoder.k]).float()


@pytest.mark.parametrize("schedule", ["layered", "flooding"])
@pytest.mark.parametrize(("scale", "known"), [(3, 0), (300, 0), (3, 10)])
def test_beliefs_are_those_of_exact_sum_product_at_any_scale(scale, known, schedule, either_decoder):
    ratios = scale * torch.randn(1, 90, generator=torch.Generator().manual_seed(1))  # No codeword, so no early stop.
    ratios[:, :known] *= 1e8
    beliefs = blocks.LDPC(40, 90, iterations=3, schedule=schedule).soft_decode(ratios, 40)[0]
    expected = exact_beliefs(sionna_encoder(40, 90), ratios[0].numpy(), 3, schedule == "flooding")
    torch.testing.assert_close(beliefs, expected, rtol=1e-5, atol=0.25 if devices.KERNEL_DEVICES else 2e-3)


def test_a_high_rate_has_no_floor_from_a_limit_on_llrs():
    """A limit of 20 leaves about 14 errors in these frames, and exact decoding about 1."""
    code, bits, variance = blocks.LDPC(1000, 1088, iterations=100), torch.randint(2, (500, 1000)), 0.544 / 10**0.6
    clean, decoder = 2 / variance * (2.0 * code(bits).values - 1).contiguous(), blocks.ChannelDecoder(code)
    heard = (LLR(torch.randn_like(clean).mul_(2 / variance**0.5).add_(clean)) for _ in range(400))
    assert sum((decoder(llr).values != bits).any(1).sum() for llr in heard) < 6


def test_beliefs_are_as_sure_as_they_are_right():
    code, bits, variance = blocks.LDPC(64, 128), torch.randint(2, (4000, 64)), 10**-0.2
    ratios = 2 / variance * (2.0 * code(bits).values - 1 + variance**0.5 * torch.randn(4000, 128))
    beliefs = blocks.SoftDecoder(code)(LLR(ratios)).values
    assert float((-beliefs.abs()).sigmoid().mean()) == pytest.approx(np.mean(((beliefs > 0) != bits).numpy()), rel=0.2)


@pytest.mark.parametrize("scale", [0, 1, 30, 1e3, 1e20, math.inf])
def test_beliefs_and_gradients_stay_finite(scale):
    code, ratios = blocks.LDPC(40, 90, iterations=60), (scale * torch.randn(8, 90)).requires_grad_()
    beliefs = code.soft_decode(ratios, 40)
    beliefs.sigmoid().sum().backward()
    assert all(values.isfinite().all() for values in (beliefs, ratios.grad, code.soft_decode(ratios.detach(), 40)))


def test_the_gradient_is_that_of_the_beliefs():
    code, ratios, step = blocks.LDPC(40, 90, iterations=2), (3 * torch.randn(4, 90)).requires_grad_(), torch.randn(90)
    code.soft_decode(ratios, 40).sum().backward()
    up, down = (code.soft_decode(ratios + size * step, 40).sum(1) for size in (1e-2, -1e-2))
    torch.testing.assert_close(ratios.grad @ step, (up - down).detach() / 2e-2, rtol=0.02, atol=0.05)
