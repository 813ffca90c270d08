"""A run is in IEEE single precision, whatever torch's settings are in the program around it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def single_precision() -> Iterator[None]:
    """By default, cuDNN rounds a convolution's inputs to the 10 bits of TF32."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    operations = cudnn.conv, cudnn.rnn, backends.cuda.matmul, mkldnn.conv, mkldnn.matmul
    with ExitStack() as undo:
        for operation in operations:
            undo.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        undo.callback(setattr, cudnn, "allow_tf32", _older_setting(lambda: cudnn.allow_tf32, True))
        undo.callback(torch.set_float32_matmul_precision, _older_setting(torch.get_float32_matmul_precision, "highest"))
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        # torch has two sets of switches, and fails where they disagree.
        cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("highest")
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


def _older_setting(read: Callable[[], Any], default: Any) -> Any:
    try:
        return read()
    except RuntimeError:  # The program uses the newer switches.
        return default
