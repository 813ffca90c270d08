"""What encoders and classifiers share: a backbone that suits the input."""

import copy
import math
from contextlib import nullcontext
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from linksim.blocks.base.limits import Width, limit_weights
from linksim.blocks.data.datasets import Dataset, drawn_as
from linksim.blocks.networks.backbones import Perceptron, SmallConv, StagedConv, mixed_precision
from linksim.blocks.networks.pretrained import SHIPPED, Pretrained, load_pretrained
from linksim.blocks.networks.timm_models import timm_model
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.user_files import user_path
from linksim.simulator.numerics import tensor_files
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.site import Site

Backbone = Annotated[
    Literal["auto", "mlp", "small_conv", "conv", "pretrained"]
    | Annotated[str, Field(pattern=r"^timm/\w+(\.[\w-]+)?$")],
    Field(
        description="`mlp`, `small_conv`, `conv`, `pretrained`, `timm/NAME` (random weights) or `timm/NAME.TAG` "
        "(downloads that tag's trained weights); both need the timm extra. "
        "`auto` takes `pretrained` for CIFAR-10, `small_conv` for images of up to 16 pixels a "
        "side, `conv` for larger ones, and `mlp` for anything else."
    ),
]
Hidden = Annotated[Width, Field(description="the width of the fully connected layers.")]
Widths = Annotated[
    Annotated[list[Width], Field(min_length=1, max_length=8)] | None,
    Field(description="the channels of each stage of `conv`; by default 32, 128 and 192."),
]
Weights = Annotated[
    str | None,
    Field(description="a file from `linksim export` for `pretrained`; by default the shipped CIFAR-10 backbone."),
]
Frozen = Annotated[
    bool | None,
    Field(
        description="whether `pretrained` stays fixed, as it does by default. Its features are then computed once per"
        " data set and cached, and the images are not augmented."
    ),
]


class Network(Block):
    def __init__(
        self, backbone: str, hidden: int, widths: list[int] | None, weights: str | None, frozen: bool | None
    ) -> None:
        super().__init__()
        self.kind, self.hidden, self.widths, self.weights, self.frozen = (backbone, hidden, widths, weights, frozen)
        self._sees_cifar10 = False
        self._pretrained: Pretrained | None = None
        self._events: Events | None = None  # Set in a run. A check must not wait for a whole split.

    def attach(self, node: Site) -> None:
        while node.producers:
            node = node.producers[0]
        self._sees_cifar10 = isinstance(node.block, Dataset) and node.block.named == "cifar10"
        if self.weights and isinstance(node.block, Dataset) and (path := user_path(self.weights)).is_file():
            _, metadata = tensor_files.read(path)
            try:
                node.block.require_unseen_by(metadata)
            except LinkError as error:
                hint = (
                    "" if "data" in metadata else f" For the split of linksim 0.2.0, set {node.name}.split_by=position."
                )
                raise LinkError(f"for the weights in {path}, {error}{hint}") from None

    def build_backbone(self, inputs: Tensor) -> int:
        """Make `self.backbone`, and return how many features it gives."""
        shape = inputs.shape[1:]
        if self.kind == "auto":
            self.kind = self._suited_to(shape)
        if self.kind not in ("mlp", "pretrained") and len(shape) != 3:
            raise LinkError(f"the backbone {self.kind} takes images, not shape {list(shape)}. Use mlp.")
        for name, owner in (("widths", "conv"), ("weights", "pretrained"), ("frozen", "pretrained")):
            if getattr(self, name) not in (None, False) and self.kind != owner:
                raise LinkError(f"{name} applies to the backbone {owner}, and this one is {self.kind}.")
        self.backbone = self._make(inputs).to(inputs.device).eval()
        with torch.no_grad():
            return self.extract(inputs).shape[1]

    def _suited_to(self, shape: torch.Size) -> str:
        if len(shape) != 3:
            return "pretrained" if self.weights else "mlp"
        if self.widths:
            return "conv"
        if self.weights or (self._sees_cifar10 and shape == (3, 32, 32)):
            return "pretrained"
        return "small_conv" if min(shape[1:]) <= 16 else "conv"

    def _make(self, inputs: Tensor) -> nn.Module:
        shape = inputs.shape[1:]
        if self.kind == "pretrained":
            self._pretrained = load_pretrained(user_path(self.weights) if self.weights else SHIPPED, inputs.device)
            self._pretrained.require_suited_to(inputs)
            self.frozen = self.frozen is not False
            return nn.Identity() if self.frozen else copy.deepcopy(self._pretrained.network).requires_grad_(True)
        if self.kind == "mlp":
            limit_weights(math.prod(shape) * self.hidden)
            return Perceptron(math.prod(shape), self.hidden)
        channels, height, breadth = shape
        if self.kind == "small_conv":
            limit_weights(8 * height * breadth * self.hidden)
            return SmallConv(channels, height, breadth, self.hidden)
        if self.kind == "conv":
            widths = self.widths or [32, 128, 192]
            limit_weights(9 * max(widths) ** 2)
            if min(height, breadth) <= 2 ** len(widths):
                raise LinkError(f"{len(widths)} stages are too many for {height} x {breadth} images. Use small_conv.")
            return StagedConv(channels, widths)
        return timm_model(self.kind.removeprefix("timm/"), inputs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_events": None}

    def prepare(self, events: Events) -> None:
        self._events = events

    def extract(self, inputs: Tensor) -> Tensor:
        if not (self._pretrained and self.frozen):
            with mixed_precision(self, inputs.device) if self.kind.startswith("timm/") else nullcontext():
                features: Tensor = self.backbone(inputs)
            return features.float()
        if self._events and (drawn := drawn_as(inputs)):
            return self._pretrained.features(drawn.examples, self._events)[drawn.indices]
        return self._pretrained.recall(inputs)

    def summary(self) -> str:
        return f"backbone {self.kind}" + (", frozen" if self.frozen else "")

    def identity(self) -> str:
        return self._pretrained.digest if self._pretrained else ""
