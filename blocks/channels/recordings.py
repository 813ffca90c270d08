"""To a radio and back: SigMF recordings of the symbols that a link sends."""

import dataclasses
import hashlib
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from linksim.blocks.base.limits import Positive
from linksim.simulator.common.errors import LinkError, extra
from linksim.simulator.common.user_files import user_path
from linksim.simulator.protocol.block import Block, Showing
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import Batch, Signal
from linksim.simulator.protocol.tallies import Mean

Samples = NDArray[np.complex64]

_MAX_SAMPLES = 2**27
_LEAST_MATCH = 40.0  # Of the correlation peak, in units of what noise gives; that reaches about 20.


def _sigmf() -> ModuleType:
    return extra("sigmf", "sigmf")


class SigMFSink(Block, type="sigmf_sink"):
    """Writes the frames of one pass, end to end, to `NAME.sigmf-data` and `NAME.sigmf-meta` in the run's folder.

    There is one cf32 sample per symbol, and up to 2^27 of them. Its metric is each frame's peak amplitude. It needs
    the sigmf extra.

    - `sample_rate`: in Hz, for the metadata.
    """

    def __init__(self, sample_rate: Positive = 1e6) -> None:
        super().__init__()
        _sigmf()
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
                if len(data) > 8 * _MAX_SAMPLES:
                    raise LinkError(f"a recording holds up to {_MAX_SAMPLES:,} samples. Use fewer trials.")
            fields = {
                "core:datatype": "cf32_le",
                "core:sample_rate": self.sample_rate,
                "core:sha512": hashlib.sha512(data).hexdigest(),
                "core:recorder": "linksim",
                "core:description": f"Frames of {signal.uses} symbols" + (f" at {point}" if point else ""),
            }
            recording = _sigmf().SigMFFile(global_info=fields)
            recording.add_capture(0)
            stem = name if len(points) == 1 else f"{name}-{number}"
            files |= {f"{stem}.sigmf-data": bytes(data), f"{stem}.sigmf-meta": recording.dumps().encode()}
        return files


class Heard(NamedTuple):
    signal: Signal
    noise: Mean


class SigMFSource(Medium, type="sigmf_source"):
    """In place of a channel: hands a trained link's receiver the samples that came back from a radio.

    The recording has one sample per symbol, with timing and frequency already recovered. Its start, one complex gain
    and the noise variance are found by comparing it with what was sent. `NAME.noise` is the noise power that this
    leaves, at unit gain. A frame that differs from the recorded one stops the run. It needs the sigmf extra.

    - `path`: the received SigMF recording.
    - `sent`: the recording that `sigmf_sink` wrote.
    """

    distorts = True

    def __init__(self, path: str, sent: str) -> None:
        super().__init__()
        heard, self.sent = _read(path), torch.from_numpy(_read(sent))
        self.delay = _delay(heard, self.sent.numpy(), path)
        aligned, reference = heard[self.delay :][: len(self.sent)], self.sent.numpy().astype(np.complex128)
        self.gain = complex(np.vdot(reference, aligned) / np.vdot(reference, reference))
        self.heard = torch.from_numpy(aligned / np.complex64(self.gain))
        self.variance = float(np.mean(np.abs(self.heard.numpy() - reference) ** 2))

    def forward(self, signal: Signal, batch: Batch) -> Heard:
        if self.training and signal.samples.requires_grad:
            raise LinkError("a recording cannot be trained through. Run with --from and the trained link's folder.")
        samples = signal.samples if batch.trial is None else self._frames(signal, batch.trial)
        heard = dataclasses.replace(signal, samples=samples, noise_variance=signal.noise_variance + self.variance)
        return Heard(heard, Mean((samples - signal.samples).abs().square().mean(1)))

    def _frames(self, signal: Signal, first: int) -> Tensor:
        span = slice(first * signal.uses, first * signal.uses + signal.samples.numel())
        if span.stop > len(self.sent):
            frames = len(self.sent) // signal.uses
            raise LinkError(f"the recording holds {frames:,} frames. Set evaluate.stop.trials to that.")
        sent, heard = (each[span].view_as(signal.samples).to(signal.samples.device) for each in (self.sent, self.heard))
        # The power scale may have been measured on other examples when the recording was made.
        scale = float(signal.samples.norm() / sent.norm().clamp_min(1e-30))
        if not (0.5 < scale < 2 and torch.allclose(sent * scale, signal.samples, rtol=0, atol=1e-3)):
            raise LinkError(
                "this link does not send what was recorded. Use the same weights, seed, data and evaluate.batch."
            )
        return heard * scale

    def summary(self) -> str:
        return f"starts at sample {self.delay}, gain {self.gain:.3g}, noise variance {self.variance:.3g}"


def _read(name: str) -> Samples:
    stem = name.removesuffix(".sigmf-meta").removesuffix(".sigmf-data")
    paths = [user_path(f"{stem}.sigmf-{kind}") for kind in ("meta", "data")]
    if missing := [path for path in paths if not path.is_file()]:
        raise LinkError(f"there is no file {missing[0]}.")
    if paths[1].stat().st_size > 32 * _MAX_SAMPLES:
        raise LinkError(f"{paths[1]} is larger than the limit of {32 * _MAX_SAMPLES:,} bytes.")
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            recording: Any = _sigmf().SigMFFile(paths[0].read_text(encoding="utf-8-sig"), paths[1])
        samples = recording.read_samples()
    except (_sigmf().error.SigMFError, UserWarning, ValueError, KeyError, TypeError) as error:
        raise LinkError(f"{paths[0]} cannot be read as SigMF ({error}).") from None
    if samples.ndim != 1 or not np.iscomplexobj(samples) or not np.isfinite(samples).all():
        raise LinkError(f"{paths[1]} should hold one channel of finite, complex samples.")
    return np.array(samples, np.complex64)


def _delay(heard: Samples, sent: Samples, name: str) -> int:
    from scipy import signal

    # Unevenly used points have a mean, which would match at every delay.
    heard, sent = heard - heard.mean(), sent - sent.mean()
    peaks = np.abs(signal.correlate(heard, sent, method="fft")) ** 2
    delay = int(peaks.argmax()) - (len(sent) - 1)
    if not peaks.max() > _LEAST_MATCH * np.mean(np.abs(heard) ** 2) * np.sum(np.abs(sent) ** 2):
        raise LinkError(
            f"what was sent cannot be found in {name}. It needs one sample per symbol, and no frequency offset."
        )
    if (lacking := max(-delay, delay + len(sent) - len(heard))) > 0:
        raise LinkError(
            f"{name} lacks {lacking:,} samples at its {'start' if delay < 0 else 'end'}. Record for longer."
        )
    return delay
