"""How well the receivers do their tasks."""

import torch

from linksim.blocks.losses.terms import require_same_classes
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Label, Logits
from linksim.simulator.protocol.tallies import Rate


class Accuracy(Block, type="accuracy"):
    """The fraction of examples whose most likely class is the label."""

    def forward(self, logits: Logits, label: Label) -> Rate:
        require_same_classes(logits, label)
        return Rate(logits.argmax(1) == label.values, successes=True)


class CrossAccuracy(Block, type="cross_accuracy"):
    """The cross-decoding matrix: how often the decision of `user` equals the label of `target_user`.

    With independent labels even an untrained decoder is at chance off the diagonal, so this shows leaked
    labels, not orthogonal features.
    """

    def forward(self, logits: list[Logits], labels: list[Label]) -> Rate:
        decisions = torch.stack([each.argmax(1) for each in logits], 1)
        truths = torch.stack([label.values for label in labels], 1)
        return Rate(decisions[:, :, None] == truths[:, None, :], successes=True)
