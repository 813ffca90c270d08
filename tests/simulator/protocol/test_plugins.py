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
    path = os.pathsep.join(["site", *sys.path])
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}, capture_output=True)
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


def test_an_unknown_type_gets_a_short_answer():
    message = error_of(UNCODED, {"channel.type": "zzz"})
    assert "`linksim blocks` lists them all" in message
    assert len(message) < 300


@pytest.mark.parametrize("draws", [1, 3])
def test_a_step_with_penalties_and_a_constraint_equals_that_of_keras_fit(tensorflow, draws):
    keras = tensorflow.keras

    class Costly(keras.layers.Layer):
        def call(self, inputs):
            self.add_loss(keras.ops.mean(inputs**4))
            return inputs

    def make():
        options = {"kernel_regularizer": keras.regularizers.L2(0.3), "activity_regularizer": keras.regularizers.L1(0.1)}
        dense = keras.layers.Dense(3, kernel_constraint=keras.constraints.MaxNorm(0.5), **options)
        return keras.Sequential([keras.Input([4]), dense, Costly()])

    block, theirs, inputs = linksim.tensorflow_block("costly", make, Features)(), make(), torch.randn(8, 4)
    theirs.set_weights([weight.detach().numpy() for weight in block.parameters()])
    theirs.compile(keras.optimizers.SGD(0.1), "mse", run_eagerly=True)
    optimizer = torch.optim.SGD(block.parameters(), 0.1)
    for _ in range(3):
        theirs.train_on_batch(inputs.numpy(), np.ones((8, 3)))
        sum((block(inputs) - 1).square().mean() / draws for _ in range(draws)).backward()
        optimizer.step()
        optimizer.zero_grad()
    for ours, expected in zip(block.eval().parameters(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(ours.detach().numpy(), expected, atol=1e-6)


def test_a_run_stores_constrained_weights_and_a_penalty_hides_no_missing_gradient(tensorflow):
    keras = tensorflow.keras

    def make(cut: bool = False):
        dense = keras.layers.Dense(10, kernel_constraint="non_neg", kernel_regularizer="l2")
        last = keras.layers.Lambda(tensorflow.round if cut else tensorflow.identity)
        return keras.Sequential([keras.layers.Flatten(), dense, last])

    linksim.tensorflow_block("positive", make, Features, Logits)
    settings = BRIEF | {"decoder": {"type": "positive"}}
    kernel, _ = linksim.run(WSDC, settings, out="out").link["decoder"].parameters()
    assert kernel.min() == 0 < kernel.max()
    assert "never reaches decoder" in error_of(WSDC, settings | {"decoder.cut": True})


def test_a_tf_module_that_hides_a_keras_layer_is_refused(tensorflow):
    class Hiding(tensorflow.Module):
        def __init__(self):
            self.layers = [tensorflow.keras.layers.Dense(10, name="inner")]

        def __call__(self, features):
            return self.layers[0](tensorflow.reshape(features, [-1, 1024]))

    linksim.tensorflow_block("hiding", Hiding, Features, Logits)
    assert "hides the weights of its Keras layer inner" in error_of(WSDC, {"decoder": {"type": "hiding"}})
