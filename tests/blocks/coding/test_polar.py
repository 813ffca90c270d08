import contextlib
import itertools
import math
import random

import numpy as np
import pytest
import torch
from helpers import error_of

import linksim
from linksim import LLR, blocks
from linksim.blocks.base.sionna_adapter.polar_codes import reliability_order
from linksim.simulator.common.errors import LinkError

SUB_BLOCKS = [0, 1, 2, 4, 3, 5, 6, 7, 8, 16, 9, 17, 10, 18, 11, 19, 12, 20, 13, 21, 14, 22, 15, 23, 24, 25, 26, 28, 27]
SUB_BLOCKS += [29, 30, 31]


class Standard:
    """One code block of TS 38.212, step by step and without shortcuts."""

    def __init__(self, k, n):
        self.divisor = [6, 5, 0] if k < 20 else [11, 10, 9, 5, 0]
        self.k, size, extra = k, k + self.divisor[0], 3 if k < 20 else 0
        power = math.ceil(math.log2(n))
        if n <= 9 / 8 * 2 ** (power - 1) and size / n < 9 / 16:
            power -= 1
        self.length = length = 2 ** max(min(power, math.ceil(math.log2(8 * size)), 10), 5)
        self.transform = np.ones((1, 1), np.float32)
        while len(self.transform) < length:
            self.transform = np.kron(np.float32([[1, 0], [1, 1]]), self.transform)

        buffer = [SUB_BLOCKS[32 * i // length] * length // 32 + i % (length // 32) for i in range(length)]
        self.shortened, barred = [], set()
        if n >= length:
            selected = [buffer[i % length] for i in range(n)]
        elif size / n <= 7 / 16:
            selected = buffer[length - n :]
            bound = 3 * length / 4 - n / 2 if n >= 3 * length / 4 else 9 * length / 16 - n / 4
            barred = {*buffer[: length - n], *range(math.ceil(bound))}
        else:
            selected, self.shortened, barred = buffer[:n], buffer[n:], set(buffer[n:])
        side, waiting = next(t for t in itertools.count() if t * (t + 1) / 2 >= n), iter(selected)
        triangle = [list(itertools.islice(waiting, side - row)) for row in range(side)]
        self.sent = [row[column] for column in range(side) for row in triangle if column < len(row)]

        self.used = [i for i in reliability_order().tolist() if i < length and i not in barred][-size - extra :]
        self.parity = self.used[:extra]
        if extra and n - size + 3 > 192:
            weights = {i: self.transform[i].sum() for i in self.used[-size:]}
            self.parity[2] = [i for i in weights if weights[i] == min(weights.values())][-1]

    def with_crc(self, payload):
        rest = [*payload, *[0] * self.divisor[0]]
        for place in range(len(payload)):
            for power in self.divisor if rest[place] else []:
                rest[place + self.divisor[0] - power] ^= 1
        return [*payload, *rest[len(payload) :]]

    def encode(self, payload):
        message, register, inputs, used = iter(self.with_crc(payload)), [0] * 5, [0] * self.length, set(self.used)
        for place in range(self.length):
            register = [*register[1:], register[0]]
            if place in self.parity:
                inputs[place] = register[0]
            elif place in used:
                inputs[place] = next(message)
                register[0] ^= inputs[place]
        return (np.float32(inputs) @ self.transform % 2).astype(int)[self.sent].tolist()

    def decode(self, ratios, paths):
        """List decoding in double precision, with the exact sum of bits and no limit."""
        frames, rows = len(ratios), np.arange(len(ratios))[:, None]
        heard = np.zeros((frames, 1, self.length))
        np.add.at(heard, (slice(None), 0, self.sent), -ratios.double().numpy())
        heard[..., self.shortened] = 1e100
        costs, message = np.zeros((frames, 1)), np.zeros((frames, 1, 0), int)
        places = np.array(sorted(set(self.used) - set(self.parity)))

        def leaf(belief, place):
            nonlocal costs, message
            parents, bits = np.broadcast_to(np.arange(costs.shape[1]), costs.shape), np.zeros(costs.shape, int)
            if place in places:
                both = np.hstack([costs + np.logaddexp(0, -belief), costs + np.logaddexp(0, belief)])
                kept = both.argsort(1)[:, :paths]
                bits, parents = np.divmod(kept, costs.shape[1])
                costs, message = both[rows, kept], np.dstack([message[rows, parents], bits])
                return bits[..., None], parents
            if place in self.parity:
                bits = message[..., (place - places[places < place]) % 5 == 0].sum(2) % 2
            costs = costs + np.logaddexp(0, belief * (2 * bits - 1))
            return bits[..., None], parents

        def node(beliefs, start):
            if beliefs.shape[2] == 1:
                return leaf(beliefs[..., 0], start)
            first, second = np.split(beliefs, 2, 2)
            shift = np.logaddexp(0, -abs(first + second)) - np.logaddexp(0, -abs(first - second))
            left, early = node(np.sign(first * second) * np.minimum(abs(first), abs(second)) + shift, start)
            right, late = node(second[rows, early] + (1 - 2 * left) * first[rows, early], start + first.shape[2])
            return np.dstack([left[rows, late] ^ right, right]), early[rows, late]

        node(heard, 0)
        crc = np.array([self.with_crc(row) for row in np.eye(self.k, dtype=int).tolist()])
        broken = (message[..., : self.k] @ crc % 2 != message).any(2)
        return torch.from_numpy(message[rows[:, 0], np.lexsort((costs, broken))[:, 0], : self.k])


def standard_codeword(payload, n):
    if len(payload) < 1013 and (len(payload) < 360 or n < 1088):
        return Standard(len(payload), n).encode(payload)
    padded = [0] * (len(payload) % 2) + payload
    half = Standard(len(padded) // 2, n // 2)
    return half.encode(padded[: half.k]) + half.encode(padded[half.k :]) + [0] * (n % 2)


def accepted_sizes(count):
    draws, sizes = random.Random(count), []
    while len(sizes) < count:
        k = int(11 * 160 ** draws.random())
        n = int(k * 2 ** (10 * draws.random() ** 3))
        with contextlib.suppress(LinkError):
            blocks.Polar().check(k, n)
            sizes.append((k, n))
    return sizes


def noisy(code, snr_db, frames):
    bits, variance = torch.randint(2, (frames, code.k)), 10 ** (-snr_db / 10)
    return bits, 2 / variance * (2.0 * code(bits).values - 1 + variance**0.5 * torch.randn(frames, code.n))


# Either side of each threshold of the standard.
EDGES = [(12, 21), (19, 28), (20, 31), (12, 207), (12, 208), (15, 300), (16, 300), (19, 214), (19, 215), (12, 8192)]
EDGES += [(20, 72), (20, 73), (69, 144), (70, 144), (31, 95), (31, 96), (21, 512), (22, 512), (265, 640), (32, 864)]
EDGES += [(300, 767), (300, 768), (359, 1088), (360, 1087), (360, 1088), (361, 1089), (1012, 1023), (1013, 1036)]
EDGES += [(359, 8192), (1705, 1728), (1706, 16385)]


def test_encoding_follows_the_standard():
    for k, n in EDGES + accepted_sizes(150):
        bits = torch.randint(2, (3, k))
        assert blocks.Polar(k, n)(bits).values.tolist() == [standard_codeword(row, n) for row in bits.tolist()], (k, n)


@pytest.mark.parametrize(("k", "n"), [(32, 64), (100, 150), (256, 512), (32, 864), (543, 1087)])
def test_encoding_equals_sionnas_where_nothing_is_punctured(k, n):
    from sionna.phy.fec.polar import Polar5GEncoder

    bits = torch.randint(2, (8, k))
    assert torch.equal(blocks.Polar(k, n)(bits).values, Polar5GEncoder(k, n, device="cpu")(bits.float()).int())


def test_every_accepted_size_decodes_without_noise():
    settings = itertools.cycle(itertools.product([1, 2, 8], [2.5, 20, math.inf]))
    for (k, n), (paths, strength) in zip(EDGES * 9 + accepted_sizes(3000), settings, strict=False):
        code, bits = blocks.Polar(k, n, list_size=paths), torch.randint(2, (2, k))
        ratios = (2.0 * code.encode(bits, n) - 1) * strength
        assert torch.equal(code.decode(ratios, k) > 0, bits.bool()), (k, n, paths, strength)


@pytest.mark.parametrize(
    ("k", "n", "paths", "snr_db", "scale"),
    [
        (100, 200, 8, 1, 1),
        (40, 200, 4, -4, 1),
        (60, 80, 1, 6, 1),
        (12, 40, 8, -1, 1),
        (17, 700, 2, -14, 1),
        (100, 150, 8, 3.5, 1e3),
        (100, 150, 8, 3.5, 1e12),
    ],
)
def test_decoding_equals_an_exact_list_decoder(k, n, paths, snr_db, scale):
    code = blocks.Polar(k, n, list_size=paths)
    bits, ratios = noisy(code, snr_db, 300)
    exact = Standard(k, n).decode(ratios * scale, paths)
    assert (exact != bits).any(1).sum() > 15
    assert ((code.decode(ratios * scale, k) > 0) != exact).any(1).sum() <= 3


def test_sure_bits_do_not_drown_faint_ones():
    code = blocks.Polar(32, 64)
    bits, ratios = noisy(code, -1, 300)
    ratios = torch.where(torch.rand(ratios.shape) < 0.25, (2.0 * code(bits).values - 1) * 1e9, ratios)
    exact = Standard(32, 64).decode(ratios, 8)
    assert (exact != bits).any(1).sum() > 15
    assert ((code.decode(ratios, 32) > 0) != exact).any(1).sum() <= 3


@pytest.mark.parametrize(("k", "n", "snr_db"), [(12, 40, -1), (32, 64, 2), (100, 150, 3.5), (361, 1089, -1.2)])
def test_soft_outputs_are_wrong_about_as_often_as_they_say(k, n, snr_db):
    code = blocks.Polar(k, n)
    bits, ratios = noisy(code, snr_db, 400_000 // k)
    soft = code.soft_decode(ratios, k)
    wrong, doubt = (soft > 0) != bits, (-soft.abs()).sigmoid()
    assert 0.6 < wrong.sum() / doubt.sum() < 1.1
    middling = (doubt > 0.03) & (doubt < 0.3)
    assert 0.5 < wrong[middling].sum() / doubt[middling].sum() < 1.3
    assert wrong[doubt < 0.0001].float().mean() < 0.0001
    assert wrong.any(1).sum() <= 1.1 * ((code.decode(ratios, k) > 0) != bits).any(1).sum()


def test_soft_outputs_are_exact_if_the_list_holds_every_codeword():
    code = blocks.Polar(12, 40)
    code.list_size = 2**12
    _, ratios = noisy(code, -2, 5)
    payloads = torch.tensor(list(itertools.product([0, 1], repeat=12))).double()
    chances = (ratios.double() @ code.encode(payloads, 40).double().T).softmax(1)
    exact = (chances @ payloads / (chances @ (1 - payloads))).log()
    assert torch.allclose(code.soft_decode(ratios, 12).double(), exact, atol=0.01)


@pytest.mark.parametrize("scale", [30, 1e3, 1e12])
def test_soft_outputs_decide_as_well_as_hard_ones_from_llrs_that_are_too_sure(scale):
    code = blocks.Polar(100, 150)
    bits, ratios = noisy(code, 4, 500)
    soft, hard = (((decode(ratios * scale, 100) > 0) != bits).any(1) for decode in (code.soft_decode, code.decode))
    assert 15 < soft.sum() <= 1.1 * hard.sum()


@pytest.mark.parametrize("strength", [0, 50, math.inf])
def test_soft_outputs_stay_finite(strength):
    code, bits = blocks.Polar(100, 150), torch.randint(2, (4, 100))
    soft = code.soft_decode((2.0 * code(bits).values - 1) * strength, 100) * (2 * bits - 1)
    assert soft.isfinite().all()
    assert (soft > 50).all() if strength else (soft.abs() < 0.1).all()


def test_nan_is_refused():
    code = blocks.Polar(32, 64)
    code(torch.zeros(1, 32, dtype=torch.int32))
    with pytest.raises(LinkError, match="NaN"):
        blocks.ChannelDecoder(code)(LLR(torch.full((1, 64), math.nan)))


@pytest.mark.parametrize(("k", "n", "snr_db"), [(265, 640, 30), (32, 864, -5), (1201, 2401, 6)])
def test_a_link_has_no_floor(k, n, snr_db):
    settings = {"k": k, "n": n, "order": 4, "code.type": "polar", "code.list_size": 1}
    evaluate = {"sweep": {"snr_db": [snr_db]}, "stop": {"trials": 100}}
    assert linksim.run("ldpc_qam", settings | {"evaluate": evaluate}).value("bler") == 0


@pytest.mark.parametrize(
    ("rate", "length", "sizes"), [("1/2", 5000, (500, 1000)), ("1/27", 32, (32, 864)), ("1/200", 100, (34, 6800))]
)
def test_a_payload_is_cut_where_a_codeword_would_repeat_itself(rate, length, sizes):
    assert blocks.Polar(rate=rate).sizes(length) == sizes


@pytest.mark.parametrize(
    ("k", "n", "limit"),
    [
        (11, 64, "k from 12 to 1706"),
        (1707, 4000, "k from 12 to 1706"),
        (12, 20, "n of at least 21"),
        (30, 40, "n of at least 41"),
        (1013, 1035, "n of at least 1036"),
        (359, 8193, "n up to 8192"),
        (360, 16386, "n up to 16385"),
    ],
)
def test_check_refuses_a_size_that_the_standard_lacks(k, n, limit):
    assert limit in error_of("ldpc_qam", {"k": k, "n": n, "code.type": "polar"})
