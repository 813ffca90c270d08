"""5G LDPC (512, 1024) over QPSK at Eb/N0 2 dB, with up to 20 iterations."""

import click
import torch
from sionna.phy import channel, mapping
from sionna.phy.fec import ldpc
from timing import DEVICE, at_best, excess_errors, report, require, timed, timed_run

from linksim import LLR, blocks

K, N, SNR_DB = 512, 1024, 2  # At one payload bit per symbol, Es/N0 is Eb/N0.
BATCHES = [4**power for power in range(2, 7)]


def main() -> None:
    encoder = ldpc.LDPC5GEncoder(K, N)
    decoder, variance = ldpc.LDPC5GDecoder(encoder, num_iter=20), torch.tensor(10 ** (-SNR_DB / 10), device=DEVICE)
    mapper, noise, demapper = mapping.Mapper("qam", 2), channel.AWGN(), mapping.Demapper("app", "qam", 2)

    def heard(bits: torch.Tensor) -> torch.Tensor:
        return demapper(noise(mapper(encoder(bits)), variance), variance)

    def their_link(batch: int) -> torch.Tensor:
        bits = torch.randint(2, (batch, K), device=DEVICE).float()
        return (decoder(heard(bits)) != bits).any(1).sum()

    bits = torch.randint(2, (8 * BATCHES[-1], K), device=DEVICE).float()
    ratios, code = heard(bits), blocks.LDPC(K, N)
    require(torch.equal(code(bits[:99]).values, encoder(bits[:99]).int()), "the codewords differ")
    ours = blocks.ChannelDecoder(code)
    whole = bits.int()

    theirs = at_best(lambda batch: encoder(bits[:batch])[0, 0], BATCHES, compiled=True)
    own = at_best(lambda batch: code(whole[:batch]).values[0, 0], BATCHES)
    report("LDPC encoder, Mbit/s", own, {"Sionna": theirs}, K / 1e6)
    theirs = at_best(lambda batch: decoder(ratios[:batch])[0, 0], BATCHES, compiled=True)
    own = at_best(lambda batch: ours(LLR(ratios[:batch])).values[0, 0], BATCHES)
    report("LDPC decoder, Mbit/s", own, {"Sionna": theirs}, K / 1e6)
    own = timed_run("ldpc_qam", {"order": 4, "evaluate.sweep.snr_db": SNR_DB}, "bler", 1)
    report("LDPC link, Mbit/s", own, {"Sionna": at_best(their_link, BATCHES, compiled=True)}, K / 1e6)
    theirs = timed(their_link, 64, 20)
    require(excess_errors(own, theirs) < 3, "linksim has more block errors")
    click.echo(f"BLER: linksim {own.errors / own.units:.1e}, Sionna {theirs.errors:.0f} of {theirs.units:,} frames")
