"""To a radio and back: SigMF recordings of the symbols that a link sends."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Positive
from linksim.blocks.channels.gain_tracking import Array
from linksim.blocks.channels.reception import Reception
from linksim.blocks.channels.sigmf_files import MAX_SAMPLES, read_recording, sigmf
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Caution, Events, Note
from linksim.simulator.protocol.block import Block, Showing
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import Batch, Signal
from linksim.simulator.protocol.site import Site
from linksim.simulator.protocol.tallies import Mean

_ESTIMATING = ("channel_estimator", "no_csi")


class SigMFSink(Block, type="sigmf_sink"):
    """Writes the frames of one pass, end to end, to `NAME.sigmf-data` and `NAME.sigmf-meta` in the run's folder.

    There is one cf32 sample per symbol, and up to 2^27 of them. Its metric is each frame's peak amplitude. It needs
    the sigmf extra.

    - `sample_rate`: in Hz, for the metadata.
    """

    def __init__(self, sample_rate: Positive = 1e6) -> None:
        super().__init__()
        sigmf()
        self.sample_rate = sample_rate

    def forward(self, signal: Signal) -> Mean:
        return Mean(signal.samples.abs().amax(1), best="lowest")

    def files(self, name: str, points: Sequence[Showing]) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for number, (point, batches) in enumerate(points, 1):
            data = bytearray()
            for (signal,) in batches:
                if signal.lengths is not None:
                    raise LinkError("a recording holds frames of one length, and these differ.")
                data += signal.samples.resolve_conj().cpu().numpy().astype("<c8").tobytes()
                if len(data) > 8 * MAX_SAMPLES:
                    raise LinkError(f"a recording holds up to {MAX_SAMPLES:,} samples. Use fewer trials.")
            fields = {
                "core:datatype": "cf32_le",
                "core:sample_rate": self.sample_rate,
                "core:sha512": hashlib.sha512(data).hexdigest(),
                "core:recorder": "linksim",
                "core:description": f"Frames of {signal.uses} symbols" + (f" at {point}" if point else ""),
            }
            recording = sigmf().SigMFFile(global_info=fields)
            recording.add_capture(0)
            stem = name if len(points) == 1 else f"{name}-{number}"
            files |= {f"{stem}.sigmf-data": bytes(data), f"{stem}.sigmf-meta": recording.dumps().encode()}
        return files


class Heard(NamedTuple):
    signal: Signal
    noise: Mean
    lost: Mean


class SigMFSource(Medium, type="sigmf_source"):
    """In place of a channel: hands a trained link's receiver the samples that came back from a radio.

    The recording has one sample per symbol, with timing recovered. Comparing it with what was sent gives its start, a
    mirrored spectrum, a DC offset, a frequency offset, lost or inserted samples, and the gain and the noise variance as
    they drift. So the receiver knows the gain, as with perfect CSI. Of a loop, the first pass that starts in the
    recording counts. `NAME.noise` is the noise power that is left, at unit gain. `NAME.lost` is the share of symbols
    that the radio lost: they arrive as erasures, and their errors count. A recording that cannot be followed, or a
    frame that differs from the recorded one, stops the run. It needs the sigmf extra.

    - `path`: the received SigMF recording: either of its files, or an archive.
    - `sent`: the recording that `sigmf_sink` wrote.
    - `channel`: which of several in the recording, from 1.
    """

    distorts = True

    def __init__(self, path: str, sent: str, channel: Annotated[int, Field(ge=1)] | None = None) -> None:
        super().__init__()
        recorded = read_recording(sent)
        self.path, self.sent = path, recorded.samples
        self.reception = Reception(read_recording(path, channel), self.sent, path, recorded.frame)

    def attach(self, node: Site) -> None:
        for consumer in node.consumers:
            if getattr(consumer.block, "type_name", None) in _ESTIMATING:
                raise LinkError(
                    f"{consumer.name} cannot follow a recording, whose gain and frequency offset are already corrected "
                    f"from all the sent symbols. Remove {consumer.name}, and record without pilots."
                )

    def prepare(self, events: Events) -> None:
        if self.reception.corrections:
            events.emit(Note(f"{self.path}: corrected {'; '.join(self.reception.corrections)}."))
        for flaw in self.reception.flaws:
            events.emit(Caution(f"{self.path}: {flaw}."))

    def forward(self, signal: Signal, batch: Batch) -> Heard:
        if self.training and signal.samples.requires_grad:
            raise LinkError("a recording cannot be trained through. Run with --from and the trained link's folder.")
        reception = self.reception
        if batch.trial is None:
            nothing = torch.zeros(len(signal.samples), device=signal.samples.device)
            heard = dataclasses.replace(signal, noise_variance=signal.noise_variance + reception.variance)
            return Heard(heard, Mean(nothing), Mean(nothing))
        span = slice(batch.trial * signal.uses, batch.trial * signal.uses + signal.samples.numel())
        if span.stop > len(self.sent):
            frames = len(self.sent) // signal.uses
            raise LinkError(f"the recording holds {frames:,} frames. Set evaluate.stop.trials to that.")

        def frames_of(values: Array) -> Tensor:
            return torch.from_numpy(values[span]).view_as(signal.samples).to(signal.samples.device)

        scale, lost = _scale(frames_of(self.sent), signal.samples), frames_of(reception.lost)
        variance = scale**2 * (reception.variance if reception.variances is None else frames_of(reception.variances))
        heard = dataclasses.replace(
            signal,
            samples=frames_of(reception.samples) * scale,
            gain=signal.gain * (~lost).to(signal.samples.dtype) if reception.lost[span].any() else signal.gain,
            noise_variance=signal.noise_variance + variance,
        )
        noise = torch.where(lost, variance, (heard.samples - signal.samples).abs().square())
        return Heard(heard, Mean(noise.mean(1)), Mean(lost.float().mean(1)))

    def summary(self) -> str:
        found = self.reception
        start = f"starts at sample {found.start}, gain {found.gain:.3g}, noise variance {found.variance:.3g}"
        changing = [] if found.variances is None else ["the noise variance changes over time"]
        return "\n".join([start, *changing, *(f"corrected: {text}" for text in found.corrections), *found.flaws])


def _scale(recorded: Tensor, sent: Tensor) -> float:
    """The power scale may have been measured on other examples when the recording was made."""
    scale = float(sent.norm() / recorded.norm().clamp_min(1e-30))
    if not (0.5 < scale < 2 and torch.allclose(recorded * scale, sent, rtol=0, atol=1e-3)):
        raise LinkError(
            "this link does not send what was recorded. Use the same weights, seed, data and evaluate.batch."
        )
    return scale
