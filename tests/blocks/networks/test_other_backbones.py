"""Backbones from an export and from timm."""

from pathlib import Path

import pytest
import torch
from helpers import BRIEF, WSDC

import linksim
from linksim import LinkError, blocks
from linksim.simulator.numerics.tensor_files import export_block


@pytest.mark.parametrize("kind", ["small_conv", "mlp"])
def test_an_exported_backbone_gives_the_features_that_it_learned(kind):
    trained = linksim.run(WSDC, BRIEF | {"encoder.backbone": kind}, out="run", device="cpu").link["encoder"].eval()
    for block in ("encoder", "vq"):
        Path(f"{block}.safetensors").write_bytes(export_block(Path("run"), block, 1, Path("a.safetensors")))
    loaded, images = blocks.Encoder([2], weights="encoder.safetensors").eval(), torch.rand(4, 1, 8, 8)
    loaded(images)
    torch.testing.assert_close(loaded.extract(images), trained.extract(images), atol=0.005, rtol=0.005)
    with pytest.raises(LinkError, match="trained on another shape"):
        blocks.Encoder([2], weights="encoder.safetensors")(torch.rand(4, 1, 12, 12))
    with pytest.raises(LinkError, match="holds no backbone of the kinds"):
        blocks.Encoder([2], weights="vq.safetensors")(images)
    with pytest.raises(LinkError, match=r"Name the file x\.safetensors"):
        export_block(Path("run"), "encoder", 1, Path("x.onnx"))


@pytest.mark.parametrize("name", ["vit_tiny_patch16_224", "resnet10t"])
def test_timm_models_take_small_images(name):
    pytest.importorskip("timm")
    assert blocks.Encoder([3], backbone=f"timm/{name}").eval()(torch.rand(2, 3, 32, 32)).shape == (2, 3)


def test_a_tag_gives_trained_weights_and_the_inputs_that_they_expect(monkeypatch):
    timm = pytest.importorskip("timm")
    published = timm.create_model("resnet18").eval()
    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", lambda *_, **__: published.state_dict())
    encoder, images = blocks.Encoder([3], backbone="timm/resnet18.a1_in1k").eval(), torch.rand(2, 3, 32, 32)
    encoder(images)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = published.forward_head(published.forward_features((images - mean) / deviation), pre_logits=True)
    torch.testing.assert_close(encoder.extract(images), expected)
    with pytest.raises(LinkError, match="no trained weights"):
        blocks.Encoder([3], backbone="timm/resnet18.unheard_of")(images)
