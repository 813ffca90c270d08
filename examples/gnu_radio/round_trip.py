"""A trained link's symbols go through GNU Radio and back to its receiver.

    python examples/gnu_radio/round_trip.py

It needs the sigmf extra, and GNU Radio in the system's Python (Debian's `gnuradio`).
"""

import subprocess
from pathlib import Path

import sigmf

import linksim

GNU_RADIO_PYTHON = "/usr/bin/python3"
SNR_DB = 4
FOLDER = Path("runs/gnu_radio")

link = {"evaluate.sweep.snr_db": [SNR_DB], "evaluate.stop.trials": 1, "train.steps": 200}
sink = {"blocks.sent": {"type": "sigmf_sink"}, "rewire": ["mod -> sent"]}
simulated = linksim.run("wsdc_16qam_awgn", link | sink, out=FOLDER / "trained")

sent, received = FOLDER / "trained/sent.sigmf-data", FOLDER / "received.sigmf-data"
subprocess.run([GNU_RADIO_PYTHON, Path(__file__).with_name("radio.py"), sent, received, str(SNR_DB)], check=True)
metadata = sigmf.SigMFFile(global_info={"core:datatype": "cf32_le"})
metadata.add_capture(0)
received.with_suffix(".sigmf-meta").write_text(metadata.dumps())

radio = {"channel": {"type": "sigmf_source", "path": str(received), "sent": str(sent)}, "evaluate.sweep": {}}
measured = linksim.run("wsdc_16qam_awgn", link | radio | {"train.from": str(FOLDER / "trained")})

print("linksim's own channel:", simulated, "through GNU Radio:", measured, sep="\n")
