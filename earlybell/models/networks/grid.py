"""The YOLO-like model: one pass over the heatmap, cut into SIDE x SIDE cells.

Each cell gives a confidence that it holds a risk pattern, a box around that pattern, and class
probabilities. The cells are pooled into the student's classes and score.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earlybell.models.networks.network import Network, Output, Shape, Targets, pool, score_error
from earlybell.models.networks.outputs import BOX, CLASSES, CONFIDENCE, SIDE
from earlybell.models.pyramid import BINS

DEPTH = 12
CLASS_WEIGHT, CONFIDENCE_WEIGHT, BOX_WEIGHT = 2.0, 1.0, 0.5


def padded(heatmap: Tensor) -> Tensor:
    """Pads earlier steps and further channels until both divide into SIDE cells."""
    _, steps, channels = heatmap.shape
    return functional.pad(heatmap, (0, -channels % SIDE, -steps % SIDE, 0))


class Grid(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, BINS * SIDE * (1 + shape.classes))
        steps, channels = -(-shape.steps // SIDE), -(-shape.channels // SIDE)
        # Channels, unlike pixels, differ in kind: each column of cells has its own kernels.
        self.cut = nn.Conv1d(channels * SIDE, DEPTH * SIDE, steps, stride=steps, groups=SIDE)
        self.context = nn.Conv1d(DEPTH * SIDE, DEPTH * SIDE, 1)
        self.cell = nn.Linear(DEPTH, 5 + shape.classes)

    def forward(self, features: Tensor, sequences: Tensor, term: Tensor) -> Output:
        # The cells do not overlap, so both convolutions are matrix products, which are quicker.
        kernels = torch.block_diag(*self.cut.weight.flatten(1).chunk(SIDE))  # type: ignore[no-untyped-call]
        kernels = kernels.unflatten(1, (-1, self.cut.kernel_size[0])).transpose(1, 2).flatten(1)
        stretches = padded(sequences).reshape(-1, SIDE, kernels.shape[1])
        own = functional.linear(stretches, kernels, self.cut.bias).relu()
        seen = (own + functional.linear(own, self.context.weight[..., 0], self.context.bias)).relu()
        # Rows x cells in time x cells of channels x outputs.
        raw = self.cell(seen.reshape(-1, SIDE, SIDE, DEPTH))
        cells = torch.cat([raw[..., : CLASSES.start].sigmoid(), raw[..., CLASSES].softmax(-1)], -1)
        verdicts = torch.cat([cells[..., :1], cells[..., CLASSES]], -1)
        return self.join(features, term, pool(verdicts.flatten(2)), cells)

    def loss(self, output: Output, targets: Targets) -> Tensor:
        """The paper's three weighted squared errors: class, confidence or score, and box."""
        assert output.parts is not None
        cells, (holds, boxes) = output.parts, cell_labels(targets.patterns)
        truth = functional.one_hot(targets.classes, output.logits.shape[1])
        classes = ((output.logits.softmax(1) - truth) ** 2).sum(1).mean()
        classes += ((cells[..., CLASSES] - truth[:, None, None]) ** 2).sum(-1).mean() / SIDE
        confidence = ((cells[..., CONFIDENCE] - holds) ** 2).mean() + score_error(output, targets)
        box = (((cells[..., BOX] - boxes) ** 2).sum(-1) * holds).mean()
        return CLASS_WEIGHT * classes + CONFIDENCE_WEIGHT * confidence + BOX_WEIGHT * box


def cell_labels(patterns: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each cell holds a pattern, and the box around it."""
    whole = padded(patterns)
    cells = whole.reshape(len(whole), SIDE, whole.shape[1] // SIDE, SIDE, -1).transpose(2, 3)
    steps, channels = cells.any(4).float(), cells.any(3).float()
    edges = [
        edge
        for extent in (steps, channels)
        for edge in (
            extent.argmax(-1) / extent.shape[-1],
            1 - extent.flip(-1).argmax(-1) / extent.shape[-1],
        )
    ]
    return steps.amax(-1), torch.stack(edges, -1)
