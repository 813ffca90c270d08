"""A Keras or TensorFlow model as a block, with gradients through it and to its weights."""

import functools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from linksim.simulator.common.errors import LinkError, extra
from linksim.simulator.protocol.module_blocks import Maker, block_around
from linksim.simulator.protocol.ports import Features, Image

_penalizing = ContextVar("penalizing", default=True)


def tensorflow_block(
    type: str, make: Maker, takes: Any = Image, gives: Any = Features, channels_last: bool = True
) -> Any:
    """Register a block type that runs the Keras model or `tf.Module` that `make` gives, and return its class.

    The arguments of `make` become the block's parameters. The model's trainable variables train with the link and
    are stored with it. Its regularisers and `add_loss` terms add to the link's losses, and its constraints hold after
    each step. With `channels_last`, it sees images as [batch, height, width, channels].
    """
    turns = channels_last and takes == Image, channels_last and gives == Image
    return block_around(type, make, functools.partial(_Model, turns=turns), takes, gives, make)


@contextmanager
def without_penalties() -> Iterator[None]:
    """Meanwhile, gradients are those of the link's own losses alone."""
    earlier = _penalizing.set(False)
    try:
        yield
    finally:
        _penalizing.reset(earlier)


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


@dataclass
class _Step:
    """The calls whose gradients are taken together, such as those for several draws of the channel."""

    calls: int = 0
    has_gradients: bool = False


class _Model(nn.Module):
    """The variables live in torch, where optimisers and checkpoints find them, and are copied over for each call."""

    def __init__(self, make: Callable[[], Any], turns: tuple[bool, bool]) -> None:
        super().__init__()
        with _seeded_from_torch():
            self.model = make()
        self.turns, self.variables = turns, dict[str, Any]()
        self.is_keras = isinstance(self.model, _tensorflow().keras.layers.Layer)
        self.step = _Step()
        self._mirror()

    def _mirror(self) -> None:
        if not self.is_keras:
            _refuse_hidden_layers(self.model)
        trainable = {id(each) for each in getattr(self.model, "trainable_variables", ())}
        for number, variable in enumerate(getattr(self.model, "variables", ())):
            value = torch.tensor(np.asarray(variable))
            value = value if value.is_floating_point() else value.long()
            self.variables[f"variable{number}"] = variable
            setattr(self, f"variable{number}", nn.Parameter(value) if id(variable) in trainable else nn.Buffer(value))

    def call(self, inputs: Any) -> Any:
        return self.model(inputs, training=self.training) if self.is_keras else self.model(inputs)

    def train(self, mode: bool = True) -> Self:
        self._end_step()
        return super().train(mode)

    def _end_step(self) -> None:
        """An optimiser has moved the weights since their gradients were taken, so the constraints are due."""
        if self.step.has_gradients:
            self.step = _Step()
            for name, weight in self.named_parameters():
                if weight.requires_grad and (constraint := self.variables[name].constraint):
                    allowed = constraint(_tensorflow().constant(weight.numpy(force=True)))
                    weight.detach().copy_(torch.tensor(np.asarray(allowed)))

    def forward(self, inputs: Tensor) -> Tensor:
        step = None
        if self.training and torch.is_grad_enabled() and _penalizing.get():
            self._end_step()
            step = self.step
            step.calls += 1
        inputs = inputs.permute(0, 2, 3, 1) if self.turns[0] else inputs
        with _seeded_from_torch():
            if not getattr(self.model, "built", self.variables):  # It makes its variables at the first call.
                self.call(_tensorflow().constant(inputs.numpy(force=True)))
                self._mirror()
                self.to(inputs.device)
            for name, variable in self.variables.items():
                variable.assign(getattr(self, name).numpy(force=True).astype(np.asarray(variable).dtype))
            outputs: Tensor = _Call.apply(self, step, inputs, *self.parameters())
        if self.training:  # Batch statistics, and the state of dropout's generator.
            for name, buffer in self.named_buffers():
                buffer.copy_(torch.tensor(np.asarray(self.variables[name])))
        return outputs.permute(0, 3, 1, 2) if self.turns[1] else outputs


def _refuse_hidden_layers(module: Any) -> None:
    """A `tf.Module` does not list the variables of a Keras 3 layer, which would neither train nor be stored."""
    tensorflow, known = _tensorflow(), {id(variable) for variable in getattr(module, "variables", ())}
    for owner in (module, *getattr(module, "submodules", ())):
        for layer in tensorflow.nest.flatten(list(getattr(owner, "__dict__", {}).values())):
            weights = layer.trainable_variables if isinstance(layer, tensorflow.keras.layers.Layer) else []
            if any(known.isdisjoint({id(weight), id(weight.value)}) for weight in weights):
                raise LinkError(
                    f"{type(module).__name__} hides the weights of its Keras layer {layer.name}, which would never "
                    "train. Derive it from keras.Model, or set the layer's trainable to False."
                )


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, model: _Model, step: _Step | None, inputs: Tensor, *weights: Tensor) -> Tensor:
        tensorflow = _tensorflow()
        given = tensorflow.constant(inputs.numpy(force=True))
        context.sources = [given, *(model.variables[name] for name, _ in model.named_parameters())]
        with tensorflow.GradientTape(persistent=True) as context.tape:
            context.tape.watch(given)
            context.outputs = model.call(given)
            context.step, context.penalties = step, list(model.model.losses) if step and model.is_keras else []
        return torch.tensor(np.asarray(context.outputs), device=inputs.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        tensorflow, (gradient,) = _tensorflow(), gradients
        # The penalties enter as their mean over the step's calls, as the link's own losses do.
        shares = [tensorflow.ones_like(penalty) / context.step.calls for penalty in context.penalties]
        weights = [tensorflow.constant(gradient.numpy(force=True)), *shares]
        found = context.tape.gradient([context.outputs, *context.penalties], context.sources, weights)
        if context.step:
            context.step.has_gradients = True
        dense = (None if each is None else tensorflow.convert_to_tensor(each).numpy() for each in found)
        return None, None, *(None if each is None else torch.tensor(each, device=gradient.device) for each in dense)
