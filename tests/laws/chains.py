"""Seeded random legal chains. Each keeps its own count of uses, energy and bits, and asks no block for them."""

import math
import random
from fractions import Fraction
from typing import NamedTuple

from laws.families import CHANNELS, CODES, EFFORT, IMPAIRMENTS, MODEMS, parameters

FLAT = ["awgn", "rayleigh", "rician"]
SHARES = {2: [0.85, 0.15], 3: [0.8, 0.16, 0.04]}
RATES = {"ldpc": ["1/3", "1/2", "2/3"], "polar": ["1/4", "1/3", "1/2"], "repetition": ["1/2", "1/4"]}
OPTIONS = {
    "rayleigh": {"coherence": [None, 12, 24]},
    "rician": {"coherence": [None, 12], "k_db": [0, 9]},
    "doppler": {"doppler": [0.002, 0.05]},
    "tdl": {"model": ["A", "C", "D"], "speed": [0, 30]},
    "mimo": {"tx": [1, 2, 3], "rx": [3, 4], "coherence": [None, 7], "pilots": [False, True]},
    "clipping": {"backoff_db": [0, 4]},
    "phase_noise": {"step_deg": [0.2, 1]},
    "convolutional": {"constraint_length": [3, 7]},
    "polar": {"list_size": [1, 2]},
}


class Hop(NamedTuple):
    channel: str  # The block that adds its noise.
    uses: int  # Of one transmitter.
    shared: bool


class Chain:
    """`flowgraph` has the variable snr_db, which every hop reads, and the metric ber."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.blocks, self.hops, self.uses, self.energy = {}, [], 0, 0.0
        self.relays = []  # The blocks that amplify and forward.
        self.undo, self.pack = [], None  # What the receiver must undo of the bits, from the last step back.
        self.impaired = self.chance(0.3)
        self.senders = self.pick([1, 1, 1, 2, 2, 3])
        self.access = self.pick(["superposition", "time_sharing", "uplink", None]) if self.senders > 1 else None
        self.interferes = self.access in ("superposition", "uplink")
        relays = 0 if self.access in ("time_sharing", "uplink") else self.pick([0, 0, 1, 1, 2])
        self.channels = [name for name in CHANNELS if name != "cdl" or not relays]  # It is slow to simulate.

        self.start()
        self.hop(self.access, branches=self.pick([1, 2, 3]) if relays and self.senders == 1 else 1)
        for _ in range(relays):
            self.pick([self.amplify, self.amplify, self.forward_symbols, self.forward_bits, self.encode_anew])()
        self.receive()
        connect = [" -> ".join(self.blocks), f"source, {list(self.blocks)[-1]} -> ber"]
        blocks = self.blocks | {"ber": {"type": "bit_error_rate"}}
        self.flowgraph = {"vars": {"snr_db": 10}, "blocks": blocks, "connect": connect}

    def __repr__(self):
        return "\n".join(f"{name}: {spec}" for name, spec in self.blocks.items())

    def with_last_hop_at(self, **level):
        """The flowgraph with the other hops nearly clean, so that they hide nothing."""
        name = self.hops[-1].channel
        spec = {key: value for key, value in self.blocks[name].items() if key != "snr_db"} | level
        return self.flowgraph | {"vars": {"snr_db": 40}, "blocks": self.flowgraph["blocks"] | {name: spec}}

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, kind, name=None, **given):
        name = name or f"{kind}_{len(self.blocks)}"
        options = {key: self.pick(values) for key, values in OPTIONS.get(kind, {}).items()}
        self.blocks[name] = {key: x for key, x in ({"type": kind} | options | given).items() if x is not None}
        return name

    def start(self):
        self.sends_bits = self.chance(0.75)
        if self.sends_bits:
            self.bits = self.length = self.pick([48, 61, 96, 130])
            self.add("random_bits", "source", bits=self.bits, copies=self.senders)
            if self.access != "time_sharing":
                self.encode()
            self.modulate_bits()
        else:
            self.width, self.length = self.pick([2, 3, 4]), self.pick([24, 37, 80])
            self.bits = self.width * self.length
            self.add("random_indices", "source", size=2**self.width, symbols=self.length, copies=self.senders)
            self.modulate()

    def encode(self):
        if self.chance(0.3):
            check = self.pick([6, 11, 16, 24])
            self.undo.append(("crc_check", self.add("crc", bits=check)))
            self.length += check
        if self.chance(0.75):
            kind, k = self.pick(CODES), self.pick([None, 24, 40])
            rate = self.pick(RATES.get(kind, ["1/3", "1/2"]))
            code = self.add(kind, k=k, rate=rate)
            k, tail = k or self.length, self.blocks[code].get("constraint_length", 1) - 1
            self.length = math.ceil(self.length / k) * math.ceil((k + tail) / Fraction(rate))
            self.undo.append(("channel_decoder", code))
        if self.chance(0.3):
            self.undo.append(("deinterleaver", self.add("interleaver", rows=self.pick([None, 4]))))

    def modulate_bits(self):
        self.width = self.pick([1, 2, 2, 3, 4])
        self.pack = self.add("bits_to_index", size=2**self.width)
        self.sent_bits, self.length = self.length, math.ceil(self.length / self.width)
        self.modulate()

    def modulate(self):
        kind, order = self.pick([name for name in MODEMS if self.width > 1 or name != "qam"]), 2**self.width
        if "points" in parameters(kind):  # Off the centre, and not at power 1.
            self.modulator = self.add(kind, points=[[2 * (n % 4) - 2.5, 2 * (n // 4) - 1] for n in range(order)])
        else:
            self.modulator = self.add(kind, order=order)
        self.soft_is_possible, self.budget = self.sends_bits, 1

    def impair(self):
        if self.impaired and self.chance(0.4):
            self.add(self.pick(IMPAIRMENTS), snr_db="noiseless")

    def scale(self, kind, **given):
        self.budget = self.pick([0.25, 1, 3])
        per = "example" if self.impaired and self.chance(0.3) else "average"
        return self.add(kind, budget=self.budget, per=per, **given)

    def hop(self, access=None, branches=1, amplified=False):
        if access in ("superposition", "time_sharing"):
            sharing = self.scale(access, shares=SHARES[self.senders] if access == "superposition" else None)
        elif not amplified and self.chance(0.4):
            self.impair()
            self.scale("normalize_power")
        uses, pilots = self.length, None
        if not amplified and access != "uplink" and self.chance(0.3):
            every = self.pick([2, 3, 4, 6])
            pilots = self.add("pilots", every=every)
            uses += math.ceil(uses / (every - 1))
        self.impair()

        kinds = [name for name in self.channels if self.impaired or name not in IMPAIRMENTS]
        if pilots:
            kinds = [name for name in kinds if name != "mimo"]
        copies = branches if branches > 1 else None
        if access == "uplink" or self.chance(0.2):
            self.add(
                self.pick([x for x in kinds if x not in ("mimo", *IMPAIRMENTS)]), snr_db="noiseless", copies=copies
            )
            copies = None
        if access == "uplink":
            channel = sharing = self.add("uplink", snr_db="$snr_db", gains_db=[0, -9, -18][: self.senders])
        else:
            channel = self.add(self.pick(kinds), snr_db="$snr_db", copies=copies)
            self.impair()
        if (spec := self.blocks[channel])["type"] == "mimo":
            uses = math.ceil(uses / spec["tx"])
            uses += spec["pilots"] * spec["tx"] * math.ceil(uses / spec.get("coherence", uses))

        self.hops.append(Hop(channel, uses, shared=bool(access) or (amplified and self.hops[-1].shared)))
        self.uses += uses * (1 if access else self.senders)
        self.energy += uses * self.budget * (1 if access in ("superposition", "time_sharing") else self.senders)
        self.senders *= branches

        if pilots:
            method = self.pick(["auto", "linear", "average"])
            self.add("channel_estimator", of=pilots, method=method)
        if self.chance(0.3):
            self.add("equalizer", method="mmse")
        if access in ("superposition", "uplink") and self.chance(0.7):
            self.add("sic", of=sharing)

    def amplify(self):
        self.relays.append(self.scale("normalize_power"))
        self.hop(amplified=True)

    def forward_symbols(self):
        padded = self.sends_bits and self.sent_bits % self.width
        if padded and self.needs_ratios():
            return self.forward_bits()
        self.demodulate("demodulator")
        self.modulate()
        self.soft_is_possible &= not padded
        return self.hop()

    def forward_bits(self):
        if not self.sends_bits:
            return self.forward_symbols()
        if self.demodulate_bits():
            self.add("hard_decision")
        self.length = self.sent_bits
        self.modulate_bits()
        return self.hop()

    def encode_anew(self):
        if not self.sends_bits:
            return self.forward_symbols()
        self.receive()
        self.length = self.bits
        self.encode()
        self.modulate_bits()
        return self.hop()

    def needs_ratios(self):
        return any(kind == "deinterleaver" for kind, _ in self.undo)

    def demodulate(self, kind):
        self.add(kind, of=self.modulator)

    def demodulate_bits(self):
        """Returns whether they are LLRs."""
        if self.soft_is_possible and (self.needs_ratios() or self.chance(0.7)):
            self.demodulate("soft_demodulator")
            return True
        self.demodulate("demodulator")
        self.add("index_to_bits", of=self.pack)
        return False

    def receive(self):
        if not self.sends_bits:
            self.demodulate("demodulator")
            return
        soft = self.demodulate_bits()
        while self.undo:
            kind, counterpart = self.undo.pop()
            if soft and kind == "crc_check":
                self.add("hard_decision")
            self.add(kind, of=counterpart)
            soft = kind == "deinterleaver"
        if soft:
            self.add("hard_decision")


def seeds(count, wanted=lambda chain: True):
    """The first seeds whose chains a law applies to. $LINKSIM_FUZZ multiplies their number."""
    found, seed = [], 0
    while len(found) < count * EFFORT:
        found += [seed] if wanted(Chain(seed)) else []
        seed += 1
    return found
