"""Neural classifiers."""

from torch import Tensor, nn

from linksim.blocks.base.limits import Alphabet
from linksim.blocks.data.datasets import Dataset
from linksim.blocks.networks.network import Backbone, Frozen, Hidden, Network, Weights, Widths
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.ports import Features, Image, Logits


class Classifier(Network, type="classifier"):
    """A backbone and a linear layer that score each class.

    - `of`: the data set whose classes it tells apart.
    - `classes`: their number, if there is no `of`.
    """

    def __init__(
        self,
        of: Dataset | None = None,
        classes: Alphabet | None = None,
        backbone: Backbone = "auto",
        hidden: Hidden = 256,
        widths: Widths = None,
        weights: Weights = None,
        frozen: Frozen = None,
    ) -> None:
        super().__init__(backbone, hidden, widths, weights, frozen)
        if (of is None) == (classes is None):
            raise LinkError("give either of (the data set) or classes.")
        if of:
            of.require_classes()
        self.classes = of.classes if of else classes or 0

    def build(self, inputs: Tensor) -> None:
        self.head = nn.Linear(self.build_backbone(inputs), self.classes)

    def forward(self, features: Features | Image) -> Logits:
        logits: Tensor = self.head(self.extract(features))
        return logits
