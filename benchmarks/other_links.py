"""Polar and convolutional codes, OFDM and MIMO, as whole links beside the same link in Sionna."""

import torch
from sionna.phy import channel, mapping, mimo
from sionna.phy.fec import conv, polar
from timing import DEVICE, Step, at_best, excess_errors, report, require, timed_run

BATCHES = [4**power for power in range(2, 9)]
K, N, SYMBOLS = 256, 512, 288


def random_bits(*shape: int) -> torch.Tensor:
    return torch.randint(2, shape, device=DEVICE).float()


def coded_link(encoder, decoder, snr_db: float) -> Step:
    mapper, noise, demapper = mapping.Mapper("qam", 2), channel.AWGN(), mapping.Demapper("app", "qam", 2)
    variance = torch.tensor(10 ** (-snr_db / 10), device=DEVICE)

    def step(batch: int) -> torch.Tensor:
        bits = random_bits(batch, K)
        return (decoder(demapper(noise(mapper(encoder(bits)), variance), variance)) != bits).any(1).sum()

    return step


def codes() -> None:
    five_g, trellis = polar.Polar5GEncoder(K, N), conv.ConvEncoder(rate=1 / 2, constraint_length=7, terminate=True)
    for kind, encoder, decoder, snr_db in [
        ("polar", five_g, polar.Polar5GDecoder(five_g, "SCL", 8), 1.5),
        ("convolutional", trellis, conv.ViterbiDecoder(encoder=trellis), 2.5),
    ]:
        settings = {"k": K, "n": N, "order": 4, "code.type": kind, "evaluate.sweep.snr_db": snr_db}
        ours, theirs = (
            timed_run("ldpc_qam", settings, "bler", 1),
            at_best(coded_link(encoder, decoder, snr_db), BATCHES),
        )
        require(abs(excess_errors(ours, theirs)) < 4, f"the BLER of {kind} differs")
        report(f"A {kind} link ({K}, {N}), Mbit/s", ours, {"Sionna": theirs}, K / 1e6)


def faded_link(kind: str, snr_db: float) -> Step:
    points, noise = mapping.Constellation("qam", 4)(), channel.AWGN()
    decide, variance = (
        mapping.SymbolDemapper("qam", 4, hard_out=True),
        torch.tensor(10 ** (-snr_db / 10), device=DEVICE),
    )
    paths, fading = channel.tr38901.TDL("A", 100e-9, 3.5e9), channel.GenerateFlatFadingChannel(2, 2)
    frequencies = channel.subcarrier_frequencies(72, 30e3)

    def step(batch: int) -> torch.Tensor:
        sent = torch.randint(16, (batch, SYMBOLS), device=DEVICE)
        if kind == "tdl":
            gains = channel.cir_to_ofdm_channel(frequencies, *paths(batch, 1, 1.0)).view(batch, 1, 72)
            estimates = noise(gains * points[sent].view(batch, -1, 72), variance) / gains
        else:
            gains = fading(batch)
            heard = noise(gains @ points[sent].view(batch, -1, 2).mT, 2 * variance)
            weights = mimo.lmmse_matrix(gains, 2 * variance * torch.eye(2, device=DEVICE).to(gains))
            estimates = (weights @ heard / (weights @ gains).diagonal(dim1=1, dim2=2)[..., None]).mT
        return (decide(estimates.reshape(batch, -1), variance) != sent).sum() / SYMBOLS

    return step


def main() -> None:
    codes()
    for kind in ("tdl", "mimo"):
        settings = {"symbols": SYMBOLS, "channel.type": kind, "ber": None, "evaluate.sweep.snr_db": 15}
        ours, theirs = (
            timed_run("uncoded_qam", settings, "ser", 1),
            at_best(faded_link(kind, 15), BATCHES, compiled=True),
        )
        require(abs(excess_errors(ours, theirs)) < 4, f"the SER over {kind} differs")
        report(f"16-QAM over {kind}, M symbols/s", ours, {"Sionna": theirs}, SYMBOLS / 1e6)
