import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BRIEF, ROOT, TOIB, UNCODED, WSDC, error_of
from torch import nn

import linksim
from linksim import Features, Logits
from linksim.simulator.protocol import registry

BLOCK = """
from linksim import Channel, Signal
class Quiet(Channel, type="{}"):
    "Adds nothing."
    def forward(self, signal: Signal) -> Signal:
        return signal
"""


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    for name in ("_users", "plugin_files", "broken_plugins"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))


@pytest.mark.parametrize("fault", ["import absent_library", "def broken(:", "raise SystemExit"])
def test_a_broken_plugin_stops_only_the_graphs_that_use_it(fault, cli):
    Path("bad.py").write_text(BLOCK.format("half_loaded") + fault)
    Path("good.py").write_text(BLOCK.format("sound"))
    plugins = "--plugin", "bad.py", "--plugin", "good.py"
    assert cli("check", UNCODED, *plugins, "-schannel.type=sound").exit_code == 0
    result = cli("check", UNCODED, *plugins, "-schannel.type=half_loaded")
    assert result.exit_code == 2
    assert "The plugin bad.py failed" in result.stderr.splitlines()[-1]


def test_a_package_adds_blocks_by_entry_points():
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[linksim.blocks]\nquiet = mine\nloud = mine_broken\n")
    Path("site/mine.py").write_text(BLOCK.format("quiet"))
    Path("site/mine_broken.py").write_text("1 / 0")
    code = f"""
import linksim
from linksim.simulator.views import reference
print(linksim.run({UNCODED!r}, {{"channel.type": "quiet", "evaluate": {{}}}}).value("ser"))
print("Adds nothing." in reference.overview())
linksim.check({UNCODED!r}, {{"channel.type": "loud"}})
"""
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": "site"}, capture_output=True)
    assert result.stdout.split() == [b"0.0", b"True"]
    assert b"The plugin mine_broken failed with ZeroDivisionError" in result.stderr


def lazy_decoder(hidden: int = 16):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(hidden), nn.ReLU(), nn.Linear(hidden, 10))


def test_a_function_that_makes_a_module_has_checked_parameters_and_its_training_is_reused():
    linksim.module_block("lazy", lazy_decoder, Features, Logits)
    settings = BRIEF | {"decoder": {"type": "lazy", "hidden": 7}}
    assert "decoder.hidden should be a valid integer" in error_of(TOIB, settings | {"decoder.hidden": "x"})
    first = linksim.run(TOIB, settings, out="out")
    assert first.link["decoder", 2].module[1].weight.shape == (7, 64)
    assert linksim.run(TOIB, settings, out="out").rows == first.rows
    assert not Path("out/previous").exists()


def test_each_user_gets_a_copy_of_a_module_and_other_starting_weights_train_anew():
    module = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.Unflatten(1, (32, 2)))
    settings = BRIEF | {"encoder": {"type": "given"}, "compression": None}
    before, weights = module[1].weight.clone(), []
    for _ in range(2):
        linksim.module_block("given", module)
        link = linksim.run(TOIB, settings, out="out").link
        weights += [link["encoder", user].module[1].weight.cpu() for user in (1, 2)]
        assert torch.equal(module[1].weight, before)
        before = module[1].weight.data.mul_(2).clone()
    assert len({each.sum().item() for each in weights}) == 4


@pytest.fixture
def tensorflow():
    return pytest.importorskip("tensorflow")


def test_gradients_through_keras_equal_tensorflows_own(tensorflow):
    layers = tensorflow.keras.layers
    model = tensorflow.keras.Sequential([layers.Conv2D(2, 3, activation="tanh"), layers.Flatten(), layers.Dense(3)])
    block, images = linksim.tensorflow_block("theirs", lambda: model)(), torch.rand(4, 3, 5, 6, requires_grad=True)
    outputs = block(images)
    outputs.square().sum().backward()
    given = tensorflow.constant(images.detach().permute(0, 2, 3, 1).numpy())
    with tensorflow.GradientTape() as tape:
        tape.watch(given)
        loss = tensorflow.reduce_sum(model(given) ** 2)
    expected = tape.gradient(loss, [given, *model.trainable_variables])
    found = [images.grad.permute(0, 2, 3, 1), *(each.grad for each in block.parameters())]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.any()
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-5, atol=1e-6)


def test_the_encoder_learns_through_a_frozen_tf_module(tensorflow):
    class Scores(tensorflow.Module):
        def __init__(self):
            self.weights = tensorflow.Variable(tensorflow.random.normal([1024, 10]) / 10, trainable=False)

        def __call__(self, features):
            return tensorflow.reshape(features, [-1, 1024]) @ self.weights

    linksim.tensorflow_block("scores", Scores, Features, Logits)
    assert linksim.run(WSDC, BRIEF | {"decoder": {"type": "scores"}, "train.steps": 60}).value("accuracy") > 0.7


def test_the_keras_example_learns_repeats_and_is_stored(tensorflow, cli):
    command = "run", WSDC, "--plugin", str(ROOT / "examples/keras_model.py"), "-sencoder={type: keras_encoder}"
    command += ("-strain.steps=40", "-sevaluate={}")
    assert cli(*command, "--out", "first").exit_code == cli(*command, "--out", "second").exit_code == 0
    assert cli(*command, "--from", "first", "--out", "third").exit_code == 0
    assert linksim.load_results("first").value("accuracy") > 0.8
    assert len({Path(each, "results.csv").read_bytes() for each in ("first", "second", "third")}) == 1
