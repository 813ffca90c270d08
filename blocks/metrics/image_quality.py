"""How close received images are to the sent ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from linksim.blocks.losses.distortion import require_alike, squared_errors
from linksim.simulator.protocol.block import Block, Exhibit, Showing
from linksim.simulator.protocol.ports import Image
from linksim.simulator.protocol.tallies import Mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_IMAGES, _SHOWN_POINTS = 8, 12


class PSNR(Block, type="psnr"):
    """Each image's peak signal-to-noise ratio in dB, at most 100, averaged over the images.

    It also draws `NAME-images`: the first images as sent, and as received at up to 12 sweep points.
    """

    def forward(self, received: Image, sent: Image) -> Mean:
        return Mean(-10 * squared_errors(received, sent).clamp_min(1e-10).log10(), best="highest")

    def files(self, name: str, points: Sequence[Showing]) -> dict[str, Exhibit]:
        rows: list[tuple[str, Tensor]] = []
        for point, batches in points[:: -(-len(points) // _SHOWN_POINTS)]:
            received, sent = (each[:_SHOWN_IMAGES].cpu() for each in next(batches))
            rows += [("sent", sent)] if not rows else []
            rows.append(("\n".join(f"{key} = {value}" for key, value in point.items()) or "received", received))

        def draw(figure: "Figure") -> None:
            figure.set_size_inches(3.5, 0.1 + 0.37 * len(rows))
            figure.set_layout_engine("constrained", h_pad=0.01, hspace=0)
            for axes, (label, images) in zip(figure.subplots(len(rows)), rows, strict=True):
                strip = torch.cat(list(images.clamp(0, 1)), 2)
                axes.imshow(strip[:3].expand(3, -1, -1).permute(1, 2, 0).numpy(), interpolation="nearest")
                axes.set(xticks=[], yticks=[])
                axes.set_ylabel(label, parse_math=False, rotation=0, ha="right", va="center", fontsize=6)

        return {f"{name}-images": draw}


class SSIM(Block, type="ssim"):
    """Structural similarity (Wang et al., 2004), averaged over the channels and the images.

    The window is Gaussian, of deviation 1.5 and 11 pixels wide, or as wide as a smaller image allows.
    """

    def forward(self, received: Image, sent: Image) -> Mean:
        require_alike(received, sent)
        radius = min(5, (min(sent.shape[2:]) - 1) // 2)
        window = (torch.arange(-radius, radius + 1, device=sent.device).square() / (-2 * 1.5**2)).softmax(0)
        x, y = received - 0.5, sent - 0.5  # Centred, so that the variances keep their digits.
        maps = torch.stack([x, y, x * x + y * y, x * y])
        flat = maps.flatten(0, 2)[:, None]
        smooth = nn.functional.conv2d(nn.functional.conv2d(flat, window.view(1, 1, -1, 1)), window.view(1, 1, 1, -1))
        x, y, squares, product = smooth.view(4, len(sent), -1)
        structure = (2 * (product - x * y) + 0.03**2) / (squares - x * x - y * y + 0.03**2)
        x, y = x + 0.5, y + 0.5
        return Mean((structure * (2 * x * y + 0.01**2) / (x * x + y * y + 0.01**2)).mean(1), best="highest")
