"""The Fast R-CNN-like model: shared convolution features, pooled and classified by region.

The proposed regions are the whole window, its latest half, each quarter, and the days around
each of the latest deadlines.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earlybell.models.networks.network import Network, Output, Shape, Targets

DEPTH = 16
DEADLINES = 2
AROUND_DEADLINE = 3
WINDOWS = ((0, 1), (0.5, 1), (0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1))
REGION_PYRAMID = ((0, 1), (0, 0.5), (0.5, 1))  # Levels 1 and 2.


class Regions(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, DEPTH + shape.classes)
        self._deadline_channel = shape.deadline_channel
        regions = len(WINDOWS) + (DEADLINES if shape.deadline_channel >= 0 else 0)
        self.shared = nn.Conv1d(shape.channels, DEPTH, 3, padding=1)
        self.describe = nn.Linear(len(REGION_PYRAMID) * DEPTH, DEPTH)
        self.which = nn.Parameter(torch.zeros(regions, DEPTH))
        self.classify = nn.Linear(DEPTH, shape.classes + 1)  # And how much the region matters.

    def forward(self, features: Tensor, sequences: Tensor, term: Tensor) -> Output:
        shared = self.shared(sequences.transpose(1, 2)).relu().transpose(1, 2)
        windows = sequences.new_tensor(WINDOWS) * sequences.shape[1]
        pooled = _pool_regions(shared, windows[None])
        real = torch.ones_like(pooled[..., 0])
        if self._deadline_channel >= 0:
            around, found = self._around_deadlines(sequences)
            pooled = torch.cat([pooled, _pool_regions(shared, around)], 1)
            real = torch.cat([real, found], 1)
        described = (self.describe(pooled) + self.which).relu()
        verdicts = self.classify(described)
        attention = (verdicts[..., -1] - 1e4 * (1 - real)).softmax(1)[..., None]
        combined = (torch.cat([described, verdicts[..., :-1]], -1) * attention).sum(1)
        return self.join(
            features, term, combined, torch.cat([verdicts[..., :-1], real[..., None]], -1)
        )

    def loss(self, output: Output, targets: Targets) -> Tensor:
        """Adds cross-entropy summed over students and regions."""
        assert output.parts is not None
        logits, real = output.parts[..., :-1], output.parts[..., -1]
        classes = targets.classes[:, None].expand_as(real)
        each = functional.cross_entropy(logits.transpose(1, 2), classes, reduction="none")
        return super().loss(output, targets) + (each * real).sum() / real.numel()

    def _around_deadlines(self, sequences: Tensor) -> tuple[Tensor, Tensor]:
        steps = sequences.shape[1]
        ends = torch.arange(1, steps + 1, device=sequences.device)
        latest = ((sequences[..., self._deadline_channel] > 0) * ends).topk(DEADLINES).values
        around = torch.stack([latest - 1 - AROUND_DEADLINE, latest + AROUND_DEADLINE], -1)
        return around.clamp(0, steps).float(), (latest > 0).float()


def _pool_regions(shared: Tensor, regions: Tensor) -> Tensor:
    """Region-of-interest pooling: each region's pyramid of means, as one matrix product."""
    start, length = regions[..., :1], regions[..., 1:] - regions[..., :1]
    low, high = (
        (start + length * edge).flatten(1)[..., None]
        for edge in shared.new_tensor(REGION_PYRAMID).T
    )
    steps = torch.arange(shared.shape[1], device=shared.device)
    overlap = (torch.minimum(high, steps + 1) - torch.maximum(low, steps)).clamp(min=0)
    means: Tensor = overlap / (high - low) @ shared
    return means.reshape(-1, regions.shape[1], len(REGION_PYRAMID) * shared.shape[2])
