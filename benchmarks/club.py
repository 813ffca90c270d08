"""A TOIB training step with 16 users, beside eq. 10 as written: one critic and one class at a time."""

import click
import torch
from engine import built
from timing import require, seconds

from linksim import Features, Label, Loss, blocks
from linksim.simulator.training import Trainer

STEPS = 3


class PlainCLUB(blocks.CLUB, type="plain_club"):
    """The same critics, from the same weights."""

    def build(self, features: list[torch.Tensor], labels: list[Label]) -> None:
        super().build(features, labels)
        stacks = self.first, self.second, self.bias
        self.critics = [[each.detach().clone().requires_grad_() for each in own] for own in zip(*stacks, strict=True)]
        self.optimizers = [torch.optim.Adam(each, self.critic_lr, fused=True) for each in self.critics]

    def pairs(self, features: list[torch.Tensor], labels: list[Label], learning: bool):
        for critic, given, target in zip(self.critics, self.given.tolist(), self.target.tolist(), strict=True):
            first, second, bias = critic if learning else (each.detach() for each in critic)
            classes = labels[given].values
            inputs = torch.cat([features[given].flatten(1), torch.nn.functional.one_hot(classes, self.classes)], 1)
            mean, raw = ((inputs @ first).relu() @ second + bias).chunk(2, 1)
            yield mean, 3 * (raw / 3).tanh(), features[target].flatten(1), classes

    def fit(self, features: list[torch.Tensor], labels: list[Label]) -> None:
        for optimizer, (mean, log_variance, target, _) in zip(
            self.optimizers, self.pairs(features, labels, True), strict=True
        ):
            (((target - mean).square() / log_variance.exp() + log_variance).sum() / (2 * len(mean))).backward()
            optimizer.step()
            optimizer.zero_grad()

    def forward(self, features: list[Features], labels: list[Label]) -> Loss:
        total = 0
        for mean, log_variance, target, classes in self.pairs(features, labels, False):
            for label in classes.unique():
                own = (classes == label).nonzero()[:, 0]
                if len(own) > 1:
                    logs = -((target[own] - mean[own, None]).square() / log_variance[own, None].exp()).sum(2) / 2
                    total = total + (logs.trace() - (logs.sum() - logs.trace()) / (len(own) - 1)) / len(mean)
        return Loss(total, self.weight)


def step_of(kind: str) -> tuple[float, float]:
    """The seconds of a step, and the last estimate."""
    link = built("toib_2user_rayleigh", {"users": 16, "orthogonality.type": kind, "train.steps": STEPS + 1}).link
    trainer = Trainer(link)
    trainer.advance(0, lambda *_: None)
    elapsed = seconds(lambda: trainer.advance(1e9, lambda *_: None)) / STEPS
    return elapsed, [each.value for each in trainer.log.records if each.loss == "orthogonality"][-1]


def main() -> None:
    (ours, our_loss), (theirs, their_loss) = step_of("club"), step_of("plain_club")
    require(abs(our_loss / their_loss - 1) < 1e-3, f"the losses are {our_loss} and {their_loss}")
    click.echo(f"A TOIB step with 16 users: linksim {ours:.3f} s, as written {theirs:.2f} s: {theirs / ours:.1f}x")
