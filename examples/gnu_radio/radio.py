"""A GNU Radio flowgraph: pulse shaping, a delay, an unknown gain, noise, and the matched filter.

    python3 radio.py SENT.sigmf-data RECEIVED.sigmf-data SNR_DB

Run it with the Python that has GNU Radio. For a real radio, put its sink and source in place of the channel, and
recover the symbol timing before the file sink.
"""

import sys
from pathlib import Path

from gnuradio import analog, blocks, filter, gr

SAMPLES_PER_SYMBOL, SPAN, GAIN = 4, 32, 0.3 - 0.4j


def main(sent: str, received: str, snr_db: float) -> None:
    taps = filter.firdes.root_raised_cosine(1, SAMPLES_PER_SYMBOL, 1, 0.35, SPAN * SAMPLES_PER_SYMBOL + 1)
    norm = sum(tap * tap for tap in taps) ** 0.5
    taps = [tap / norm for tap in taps]  # At unit energy, the matched filter keeps the noise variance.

    graph = gr.top_block()
    # Silence before the symbols delays them, and silence after them flushes the filters.
    padded = blocks.stream_mux(gr.sizeof_gr_complex, [123, symbols_in(sent), 2 * SPAN])
    add = blocks.add_cc()
    graph.connect(blocks.vector_source_c([0] * 123), (padded, 0))
    graph.connect(blocks.file_source(gr.sizeof_gr_complex, sent), (padded, 1))
    graph.connect(blocks.vector_source_c([0] * 2 * SPAN), (padded, 2))
    graph.connect(padded, filter.interp_fir_filter_ccf(SAMPLES_PER_SYMBOL, taps), (add, 0))
    graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, 10 ** (-snr_db / 20), 1), (add, 1))
    matched = filter.fir_filter_ccf(SAMPLES_PER_SYMBOL, taps)
    graph.connect(add, blocks.multiply_const_cc(GAIN), matched, blocks.file_sink(gr.sizeof_gr_complex, received))
    graph.run()


def symbols_in(file: str) -> int:
    return Path(file).stat().st_size // gr.sizeof_gr_complex


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
