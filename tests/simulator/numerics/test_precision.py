import subprocess
import sys

import pytest
import torch
from helpers import BRIEF, TOIB, WSDC

import linksim
from linksim.simulator.numerics.precision import single_precision
from linksim.simulator.numerics.randomness import repeatable_kernels

cudnn, cuda = torch.backends.cudnn, torch.backends.cuda


def switches():
    return [
        operation.fp32_precision for operation in (cudnn.conv, cudnn.rnn, cuda.matmul, torch.backends.mkldnn.matmul)
    ]


@pytest.mark.parametrize(
    "choose",
    [
        lambda: setattr(cudnn, "allow_tf32", True),
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(cuda.matmul, "fp32_precision", "tf32"),
    ],
    ids=["cudnn", "older matmul", "newer matmul"],
)
def test_tf32_is_off_on_cuda_and_the_callers_choice_comes_back(choose):
    with single_precision():  # For the other tests' sake.
        choose()
        before = switches()
        with single_precision(), repeatable_kernels(torch.device("cuda", 0)):
            assert set(switches()) == {"ieee"}
            assert (cudnn.allow_tf32, cuda.matmul.allow_tf32, cudnn.deterministic) == (False, False, True)
        assert (switches(), cudnn.deterministic) == (before, False)


def test_a_run_has_tf32_off():
    seen = set()
    linksim.run(TOIB, BRIEF, on_event=lambda event: seen.update(switches()))
    assert seen == {"ieee"}


def test_a_default_dtype_of_float64_changes_no_result():
    runs = [(TOIB, BRIEF), (WSDC, BRIEF | {"channel.type": "rayleigh"})]
    code = f"""
import torch
torch.set_default_dtype(torch.float64)
torch.set_num_threads({torch.get_num_threads()})
import linksim.blocks
print([linksim.run(*run).rows for run in {runs}], torch.get_default_dtype())
"""
    expected = f"{[linksim.run(*run).rows for run in runs]} torch.float64\n"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == expected
