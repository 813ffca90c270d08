"""Where a link runs."""

import torch

from linksim.simulator.common.errors import LinkError

KERNEL_DEVICES = {"cpu"}  # A test empties this, to run the GPU's code on a CPU.


def has_kernels(device: torch.device | str) -> bool:
    """Whether linksim's compiled loops serve this device."""
    return torch.device(device).type in KERNEL_DEVICES


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise LinkError(f"device: {name!r} is not one of auto, cpu and cuda.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        raise LinkError(f"device cuda: torch {torch.__version__} finds no CUDA device here. Use --device cpu.")
    return torch.device("cpu")
