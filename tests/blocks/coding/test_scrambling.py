"""Links with more than one code: users who interfere, and two codewords whose LLRs add up."""

import pytest

import linksim

SCRAMBLED = {
    "blocks.flip": {"type": "scrambler"},
    "blocks.unflip": {"type": "descrambler", "of": "flip"},
    "rewire": ["code -> flip -> pack", "demod -> unflip -> decoder"],
}
BRIEF = {"evaluate": {"stop": {"trials": 200}}}


def test_scrambled_users_do_not_decode_each_others_codewords():
    shared = BRIEF | {
        "vars": {"k": 120, "n": 600, "order": 4, "snr_db": 12},
        "source.copies": 2,
        "blocks.sum": {"type": "superposition"},
    }
    plain = linksim.run("ldpc_qam", shared | {"rewire": ["mod -> sum -> channel"]})
    scrambled = linksim.run(
        "ldpc_qam", shared | SCRAMBLED | {"rewire": [*SCRAMBLED["rewire"], "mod -> sum -> channel"]}
    )
    # Equal shares make the two codewords equally likely.
    assert plain.value("bler", user=1) > 0.3
    assert scrambled.value("bler", user=1) == scrambled.value("bler", user=2) == 0


def test_a_scrambler_keeps_the_interleaver_of_5g():
    results = linksim.run("ldpc_qam", BRIEF | SCRAMBLED | {"snr_db": 12})
    assert (results.link["code"].bits_per_symbol, results.value("bler")) == (4, 0)


@pytest.mark.parametrize("also_alone", [False, True])
def test_the_llrs_of_two_modulations_add_up_bit_by_bit(also_alone):
    second = {
        "snr_db": 30,
        "blocks.code2": {"type": "ldpc", "k": 512, "n": 1024},
        "blocks.pack2": {"type": "bits_to_index", "of": "mod2"},
        "blocks.mod2": {"type": "qam", "order": 4},
        "blocks.channel2": {"type": "awgn", "snr_db": 30},
        "blocks.demod2": {"type": "soft_demodulator", "of": "mod2"},
        "blocks.sum": {"type": "llr_sum"},
        "rewire": ["source -> code2 -> pack2 -> mod2 -> channel2 -> demod2", "demod, demod2 -> sum -> decoder"],
    }
    if also_alone:
        second |= {"blocks.alone": {"type": "channel_decoder", "of": "code2"}, "blocks.own": {"type": "bit_error_rate"}}
        second["rewire"] += ["demod2 -> alone", "source, alone -> own"]
    assert linksim.run("ldpc_qam", BRIEF | second).value("bler") == 0
