"""A torch module of your own as the decoder of a shipped link.

Run this file, or use it as a plugin:
    linksim run wsdc_16qam_awgn --plugin examples/own_model.py -s 'decoder={type: gru_decoder, hidden: 32}'
"""

from torch import Tensor, nn

import linksim


class GRUDecoder(nn.Module):
    """Reads the codewords in turn, and scores the classes from its last state."""

    def __init__(self, hidden: int = 64, dim: int = 64, classes: int = 10) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(dim, hidden, batch_first=True), nn.Linear(hidden, classes)

    def forward(self, codewords: Tensor) -> Tensor:
        return self.head(self.gru(codewords)[1][0])


linksim.module_block("gru_decoder", GRUDecoder, takes=linksim.Features, gives=linksim.Logits)

if __name__ == "__main__":
    print(linksim.run("wsdc_16qam_awgn", {"decoder": {"type": "gru_decoder"}, "train.steps": 100}))
