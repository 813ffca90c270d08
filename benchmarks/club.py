"""A TOIB training step with 16 users, beside eq. 10 as written: one critic and one class at a time."""

import statistics

import click
import torch
from engine import built
from timing import require, seconds

from linksim import Features, Label, Loss, blocks
from linksim.simulator.training.trainer import Trainer

STEPS = 9


class PlainCLUB(blocks.CLUB, type="plain_club"):
    """The same critics, from the same weights."""

    def build(self, features: list[torch.Tensor], labels: list[Label]) -> None:
        super().build(features, labels)
        stacks = self.first, self.second, self.bias
        self.critics = [[each.detach().clone().requires_grad_() for each in own] for own in zip(*stacks, strict=True)]
        self.optimizers = [torch.optim.Adam(each, self.critic_lr, fused=True) for each in self.critics]

    def pairs(self, features: list[torch.Tensor], labels: list[Label], learning: bool):
        features = [(user - user.mean(0)) / user.std(0, correction=0) for user in features]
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


def step_of(term: dict | None) -> tuple[float, float]:
    """The seconds of a step, and the sum of the estimates."""
    link = built("toib_2user_rayleigh", {"users": 16, "orthogonality": term, "train.steps": 100}).link
    trainer = Trainer(link)
    trainer.advance(0, lambda *_: None)
    link.set_training(True)
    elapsed = statistics.median(seconds(trainer.take_step) for _ in range(STEPS))
    return elapsed, float(trainer.log.sums.get(("orthogonality", None), 0))


def main() -> None:
    (ours, our_loss), (theirs, their_loss) = step_of({"type": "club"}), step_of({"type": "plain_club"})
    require(abs(our_loss / their_loss - 1) < 1e-3, f"the losses are {our_loss} and {their_loss}")
    rest, _ = step_of(None)
    click.echo(
        f"The CLUB term alone, of a step that takes {rest:.3f} s without: {(theirs - rest) / (ours - rest):.1f}x"
    )
    click.echo(f"A TOIB step with 16 users: linksim {ours:.3f} s, as written {theirs:.2f} s: {theirs / ours:.1f}x")
