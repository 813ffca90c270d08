import numpy as np
import pytest
import torch
from helpers import BRIEF, WSDC

import linksim
from linksim import blocks

TOO_MUCH = 2**60


def on_a_gpu(*arguments):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.50 GiB. GPU 0 has a total capacity of")


@pytest.mark.parametrize(
    ("owner", "method", "subject"),
    [
        (blocks.AWGN, "__call__", "channel"),
        (torch.Tensor, "backward", "the run"),
        (torch.optim.AdamW, "step", "the run"),
    ],
)
@pytest.mark.parametrize(
    "exhaust",
    [lambda *_: torch.empty(TOO_MUCH, dtype=torch.uint8), lambda *_: np.empty(TOO_MUCH, np.uint8), on_a_gpu],
    ids=["torch", "numpy", "cuda"],
)
def test_running_out_of_memory_says_what_to_lower(owner, method, subject, exhaust, monkeypatch):
    monkeypatch.setattr(owner, method, exhaust)
    with pytest.raises(linksim.LinkError, match=rf"{subject} ran out of memory, asking for \d.*Lower train.batch"):
        linksim.run(WSDC, BRIEF)
