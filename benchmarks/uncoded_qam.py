"""Symbols per second of uncoded QAM over AWGN: the whole `linksim run` command beside komm.

    python benchmarks/uncoded_qam.py

linksim runs as the command, and also counts bit errors and measures the power. komm runs as a bare loop that counts
symbol errors, at the batch size that suits it best. komm's start-up is not timed, so linksim's rate is given both
without its own (the time of a one-frame run) and with it.
"""

import math
import subprocess
import sys
import tempfile
import time

import click
import komm
import numpy as np

import linksim

FRAME = 256
SNR_DB = {16: 10, 256: 22}


def time_linksim(order: int, symbols: int) -> tuple[float, float]:
    """The seconds that the whole command takes, and the SER."""
    settings = [
        f"order={order}",
        f"evaluate.sweep.snr_db={SNR_DB[order]}",
        f"evaluate.stop={{trials: {symbols // FRAME}}}",
    ]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "linksim", "run", "uncoded_qam", "--device", "cpu", "--out", out]
        start = time.perf_counter()
        subprocess.run([*command, *(f"-s{each}" for each in settings)], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        row = linksim.load_results(out).row("ser")
    return seconds, row.value


def time_komm(order: int, symbols: int, batch: int) -> tuple[float, float]:
    random = np.random.Generator(np.random.SFC64(0))
    constellation = komm.QAMConstellation(order)
    channel = komm.GaussianChannel(constellation.mean_energy() / 10 ** (SNR_DB[order] / 10), rng=random)
    batches, errors = math.ceil(symbols / batch), 0
    start = time.perf_counter()
    for _ in range(batches):
        sent = random.integers(order, size=batch)
        received = constellation.closest_indices(channel.transmit(constellation.indices_to_symbols(sent)))
        errors += np.count_nonzero(sent != received)
    return batches * batch / (time.perf_counter() - start), errors / (batches * batch)


@click.command(help=__doc__)
@click.option("--symbols", type=float, default=1e9, show_default=True, help="Per order and simulator.")
def main(symbols: float) -> None:
    for order in SNR_DB:
        batch = max((2**power for power in range(11, 22)), key=lambda size: time_komm(order, 2**22, size)[0])
        start_up, _ = time_linksim(order, FRAME)
        seconds, our_ser = time_linksim(order, int(symbols))
        theirs, their_ser = time_komm(order, int(symbols), batch)
        ours, whole = symbols / (seconds - start_up), symbols / seconds
        print(
            f"{order:3}-QAM  komm {theirs / 1e6:.1f} M/s (batch {batch})  "
            f"linksim {ours / 1e6:.1f} M/s ({ours / theirs:.2f}x), "
            f"with {start_up:.1f} s of start-up {whole / 1e6:.1f} M/s ({whole / theirs:.2f}x)  "
            f"SER {their_ser:.5f} and {our_ser:.5f}"
        )
        if abs(our_ser - their_ser) > 5 * math.sqrt(2 * our_ser / symbols):
            raise click.ClickException("the error rates differ, so the two did not do the same work")


if __name__ == "__main__":
    main()
