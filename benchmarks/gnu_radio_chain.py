"""The uncoded link in GNU Radio, for the Python that has it. It prints the seconds and the symbol errors.

python3 gnu_radio_chain.py qam|psk ORDER awgn|rayleigh SNR_DB SYMBOLS
"""

import sys
import time

from gnuradio import analog, blocks, digital, gr

scheme, order, channel, snr_db, symbols = sys.argv[1], int(sys.argv[2]), sys.argv[3], *map(float, sys.argv[4:])
make = digital.qam.qam_constellation if scheme == "qam" else digital.psk.psk_constellation
constellation = make(order, mod_code="none", differential=False)
energy = sum(abs(point) ** 2 for point in constellation.points()) / order

graph, sent, noisy, changed = gr.top_block(), blocks.head(1, int(symbols)), blocks.add_cc(), blocks.xor_bb()
signal, received, counts = digital.chunks_to_symbols_bc(constellation.points()), noisy, blocks.vector_sink_f()
graph.connect(analog.random_uniform_source_b(0, order, 1), sent, signal)
if channel == "rayleigh":
    gains, faded, received = analog.noise_source_c(analog.GR_GAUSSIAN, 1, 2), blocks.multiply_cc(), blocks.divide_cc()
    graph.connect(signal, faded)
    graph.connect(noisy, received)
    graph.connect(gains, (faded, 1))
    graph.connect(gains, (received, 1))
    signal = faded
graph.connect(signal, noisy)
graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, (energy / 10 ** (snr_db / 10)) ** 0.5, 3), (noisy, 1))
graph.connect(received, digital.constellation_decoder_cb(constellation.base()), changed)
graph.connect(sent, (changed, 1))
graph.connect(changed, digital.map_bb([0] + [1] * 255), blocks.uchar_to_float(), blocks.integrate_ff(4096), counts)

start = time.perf_counter()
graph.run()
print(time.perf_counter() - start, sum(counts.data()))
