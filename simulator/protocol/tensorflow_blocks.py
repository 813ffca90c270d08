"""A Keras or TensorFlow model as a block, with gradients through it and to its weights."""

import functools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import extra
from linksim.simulator.protocol.module_blocks import Maker, block_around
from linksim.simulator.protocol.ports import Features, Image


def tensorflow_block(
    type: str, make: Maker, takes: Any = Image, gives: Any = Features, channels_last: bool = True
) -> Any:
    """Register a block type that runs the Keras model or `tf.Module` that `make` gives, and return its class.

    The arguments of `make` become the block's parameters. The model's trainable variables train with the link and
    are stored with it. With `channels_last`, it sees images as [batch, height, width, channels].
    """
    turns = channels_last and takes == Image, channels_last and gives == Image
    return block_around(type, make, functools.partial(_Model, turns=turns), takes, gives, make)


def _tensorflow() -> Any:
    return extra("tensorflow", "tensorflow")


@contextmanager
def _seeded_from_torch() -> Iterator[None]:
    """Keras takes its layers' seeds from Python's generator."""
    seed, state = int(torch.randint(2**31, (), device="cpu")), random.getstate()
    _tensorflow().random.set_seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


class _Model(nn.Module):
    """The variables live in torch, where optimisers and checkpoints find them, and are copied over for each call."""

    def __init__(self, make: Callable[[], Any], turns: tuple[bool, bool]) -> None:
        super().__init__()
        with _seeded_from_torch():
            self.model = make()
        self.turns, self.variables = turns, dict[str, Any]()
        self.is_keras = isinstance(self.model, _tensorflow().keras.layers.Layer)
        self._mirror()

    def _mirror(self) -> None:
        trainable = {id(each) for each in getattr(self.model, "trainable_variables", ())}
        for number, variable in enumerate(getattr(self.model, "variables", ())):
            value = torch.tensor(np.asarray(variable))
            value = value if value.is_floating_point() else value.long()
            self.variables[f"variable{number}"] = variable
            setattr(self, f"variable{number}", nn.Parameter(value) if id(variable) in trainable else nn.Buffer(value))

    def call(self, inputs: Any) -> Any:
        return self.model(inputs, training=self.training) if self.is_keras else self.model(inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.permute(0, 2, 3, 1) if self.turns[0] else inputs
        with _seeded_from_torch():
            if not getattr(self.model, "built", self.variables):  # It makes its variables at the first call.
                self.call(_tensorflow().constant(inputs.numpy(force=True)))
                self._mirror()
                self.to(inputs.device)
            for name, variable in self.variables.items():
                variable.assign(getattr(self, name).numpy(force=True).astype(np.asarray(variable).dtype))
            outputs: Tensor = _Call.apply(self, inputs, *self.parameters())  # type: ignore[no-untyped-call]
        if self.training:  # Batch statistics, and the state of dropout's generator.
            for name, buffer in self.named_buffers():
                buffer.copy_(torch.tensor(np.asarray(self.variables[name])))
        return outputs.permute(0, 3, 1, 2) if self.turns[1] else outputs


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, model: _Model, inputs: Tensor, *weights: Tensor) -> Tensor:
        tensorflow = _tensorflow()
        given = tensorflow.constant(inputs.numpy(force=True))
        context.sources = [given, *(model.variables[name] for name, _ in model.named_parameters())]
        with tensorflow.GradientTape(persistent=True) as context.tape:
            context.tape.watch(given)
            context.outputs = model.call(given)
        return torch.tensor(np.asarray(context.outputs), device=inputs.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        tensorflow, (gradient,) = _tensorflow(), gradients
        found = context.tape.gradient(context.outputs, context.sources, tensorflow.constant(gradient.numpy(force=True)))
        dense = (None if each is None else tensorflow.convert_to_tensor(each).numpy() for each in found)
        return None, *(None if each is None else torch.tensor(each, device=gradient.device) for each in dense)
