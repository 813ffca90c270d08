"""A frame of several codewords fares as its codewords do alone."""

import math
import random

import pytest
from laws.families import CODES, EFFORT
from laws.running import line, margin, run

K = 54  # Every code's words then fill whole symbols of 1 to 4 and of 6 bits.


def link(code, words, order, channel, interleaved, k=K):
    blocks = {
        "source": {"type": "random_bits", "bits": words * k},
        "code": {"type": code, "k": k} | ({"list_size": 1} if code == "polar" else {}),
        "mix": {"type": "interleaver", "of": "mod"},
        "pack": {"type": "bits_to_index", "size": order},
        "mod": {"type": "qam" if order > 8 else "psk", "order": order},
        "channel": channel | {"snr_db": "$snr_db"},
        "demod": {"type": "soft_demodulator", "of": "mod"},
        "unmix": {"type": "deinterleaver", "of": "mix"},
        "decoder": {"type": "channel_decoder", "of": "code"},
    }
    return line({name: spec for name, spec in blocks.items() if interleaved or name not in ("mix", "unmix")})


def assert_fares_alike(code, words, order, channel, interleaved, k=K, codewords=3000, above_db=1):
    # A little above the SNR at which capacity is half of the symbol's bits, so that some words fail.
    snr = {"vars.snr_db": 10 * math.log10(math.sqrt(order) - 1) + above_db}
    alone, together = (
        run(link(code, count, order, channel, interleaved, k), snr, codewords // count, seed=count).row("ber")
        for count in (1, words)
    )
    assert margin(alone) < alone.value / 2, "too few errors to tell"
    assert together.value == pytest.approx(alone.value, abs=math.hypot(margin(alone), margin(together)))


@pytest.mark.parametrize("seed", range(2 * EFFORT))
@pytest.mark.parametrize("code", CODES)
def test_every_code(code, seed):
    choice = random.Random(f"{code} {seed}").choice
    channel = choice([{"type": "awgn"}, {"type": "rayleigh", "coherence": 1}])
    interleaved = choice([False, True])
    assert_fares_alike(code, choice([2, 3, 5]), choice([8, 16, 64]), channel, interleaved)


@pytest.mark.parametrize("interleaved", [False, True], ids=["by the code", "by a block"])
@pytest.mark.parametrize("k", [216, 217])  # 434 bits are no whole symbols.
def test_with_the_bit_interleaver_of_5g(k, interleaved):
    assert_fares_alike("ldpc", 2, 16, {"type": "awgn"}, interleaved, k, codewords=4000, above_db=2)
