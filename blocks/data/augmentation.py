"""Changes to a batch of training images, made on their device."""

import torch
from torch import Tensor


def shift(images: Tensor, limit: int) -> Tensor:
    """Move each image by up to `limit` pixels along each axis, reflecting at the borders."""
    if not limit:
        return images
    count, _, height, width = images.shape
    padded = torch.nn.functional.pad(images, (limit,) * 4, mode="reflect")
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    down, right = torch.randint(2 * limit + 1, (2, count), device=images.device)
    return windows[torch.arange(count, device=images.device), :, down, right]


def flip(images: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(chosen[:, None, None, None], images.flip(3), images)
