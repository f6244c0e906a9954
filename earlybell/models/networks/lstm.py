"""ANN + LSTM: an ANN on static features, an LSTM on the sequence, a pyramid over its outputs."""

from torch import Tensor, nn

from earlybell.models.networks.network import Network, Output, Shape, pool
from earlybell.models.pyramid import BINS

HIDDEN = 16


class AnnLstm(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, BINS * HIDDEN)
        self.lstm = nn.LSTM(shape.channels, HIDDEN, batch_first=True)

    def forward(self, features: Tensor, sequences: Tensor, term: Tensor) -> Output:
        steps, _ = self.lstm(sequences)
        return self.join(features, term, pool(steps))
