"""Backbones from the timm library."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError, extra, suggest


@dataclass
class _Adaptation:
    """A hook, since a layer would rename the model's stored weights."""

    size: tuple[int, int] | None = None
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)

    def __call__(self, model: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (images,) = inputs
        if self.size:
            images = nn.functional.interpolate(
                images, self.size, mode="bilinear", antialias=images.shape[2] > self.size[0]
            )
        statistics = images.new_tensor([self.mean, self.deviation])[..., None, None]
        mean, deviation = statistics if len(self.mean) == images.shape[1] else statistics.mean(1)
        return torch.div(images - mean, deviation)


def timm_model(name: str, images: Tensor) -> nn.Module:
    """With a tag, as in resnet18.a1_in1k, it has that tag's trained weights, and else random ones."""
    timm, (architecture, _, tag) = extra("timm", "timm"), name.partition(".")
    if not timm.is_model(architecture):
        raise LinkError(f"timm has no model {architecture}. {suggest(architecture, timm.list_models()):.200}")
    if tag and name not in (tagged := timm.list_pretrained(f"{architecture}.*")):
        raise LinkError(f"timm has no trained weights {name}. {suggest(name, tagged):.200}")
    try:
        model: nn.Module = timm.create_model(name, pretrained=bool(tag), num_classes=0, in_chans=images.shape[1])
    except Exception as error:  # Each way to download fails in its own way.
        if not tag:
            raise
        raise LinkError(
            f"the weights of {name} could not be had from Hugging Face ({error!s:.200}). Run once with a network, "
            f"which fills $HF_HOME, or use timm/{architecture} for random weights."
        ) from None
    trained_on = vars(model)["pretrained_cfg"]
    adaptation = _Adaptation(None, trained_on["mean"], trained_on["std"]) if tag else _Adaptation()
    if not _takes(model.to(images.device).eval(), images):
        adaptation.size = trained_on["input_size"][1:]
    if adaptation != _Adaptation():
        model.register_forward_pre_hook(adaptation)
    return model


@torch.no_grad()
def _takes(model: nn.Module, images: Tensor) -> bool:
    """Most transformers take one size only, and deep convolutions need a least one."""
    try:
        model(images[:1])
    except (AssertionError, RuntimeError, ValueError):
        return False
    return True
