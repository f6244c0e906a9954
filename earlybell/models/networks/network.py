"""What the three networks share: pooling, the joint head and training."""

import copy
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from earlybell.models.inputs import TERM_CHANNELS, TERM_STEPS, Examples, Inputs, Prediction
from earlybell.models.interface import Weights
from earlybell.models.networks.outputs import BY_FEATURE, predict_with
from earlybell.models.pyramid import LEVELS, pyramid_bins

WIDTH = 32
BATCH = 256
MIN_STEPS, MAX_STEPS, EPOCHS = 150, 900, 4

torch.set_num_threads(1)  # At this size more threads only get in each other's way.


@dataclass(frozen=True)
class Shape:
    features: int
    steps: int
    channels: int
    classes: int
    deadline_channel: int  # -1 if the sequences show no deadlines.


class Output(NamedTuple):
    logits: Tensor
    score: Tensor
    parts: Tensor | None = None  # What the cells or regions said.


class Targets(NamedTuple):
    classes: Tensor
    scores: Tensor
    patterns: Tensor


def pool(steps: Tensor, levels: tuple[int, ...] = LEVELS) -> Tensor:
    """Rows x steps x width to rows x (bins * width), by the greatest value in each bin."""
    return torch.cat([steps[:, span].amax(1) for span in pyramid_bins(steps.shape[1], levels)], 1)


def score_error(output: Output, targets: Targets) -> Tensor:
    known = ~targets.scores.isnan()
    return ((output.score - targets.scores.nan_to_num()) ** 2 * known).mean()


class Network(nn.Module):
    """An ANN on the features and the whole term, and a joint head. Subclasses read the sequence."""

    def __init__(self, shape: Shape, pooled: int) -> None:
        super().__init__()
        self.static = nn.Sequential(nn.Linear(shape.features, WIDTH), nn.SiLU())
        self.whole_term = nn.Linear(TERM_STEPS * len(TERM_CHANNELS), WIDTH, bias=False)
        self.squeeze = nn.Sequential(nn.Dropout(0.2), nn.Linear(pooled, WIDTH // 2), nn.SiLU())
        self.head = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(WIDTH + WIDTH // 2, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, shape.classes + 1),
        )
        self.shortcut = nn.Linear(shape.features, shape.classes + 1)
        nn.init.zeros_(self.shortcut.weight)

    def join(
        self, features: Tensor, term: Tensor, pooled: Tensor, parts: Tensor | None = None
    ) -> Output:
        weigh, activate = self.static
        static = activate(weigh(features) + self.whole_term(term.flatten(1)))
        joint = torch.cat([static, self.squeeze(pooled)], 1)
        out = self.head(joint) + self.shortcut(features)
        return Output(out[:, :-1], out[:, -1], parts)

    def loss(self, output: Output, targets: Targets) -> Tensor:
        """Cross-entropy on the class, and squared error on the score."""
        return functional.cross_entropy(output.logits, targets.classes) + score_error(
            output, targets
        )


class NetworkModel:
    """Trains on a GPU if there is one, and predicts on the CPU."""

    def __init__(
        self, build: Callable[[Shape], Network], effort: float = 1.0, deadline_channel: int = -1
    ) -> None:
        self._build, self._effort, self._deadline_channel = build, effort, deadline_channel

    def fit(self, examples: Examples) -> None:
        features, sequences, _ = examples.inputs
        _, length, channels = sequences.shape
        self._shape = Shape(
            features.shape[1], length, channels, examples.class_count, self._deadline_channel
        )
        known = examples.scores[~np.isnan(examples.scores)]
        self._score_scale = np.array(
            [known.mean(), known.std() + 1e-6] if len(known) else [np.nan] * 2
        )
        mean, spread = self._score_scale
        scaled = replace(examples, scores=(examples.scores - mean) / spread)
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        steps = (
            int(self._effort * np.clip(EPOCHS * len(examples) / BATCH, MIN_STEPS, MAX_STEPS)) + 4
        )
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.network = _train(self._build(self._shape), scaled, steps, device).cpu().eval()
        # A feature that was always 0 taught nothing: its weights are what chance left there.
        learned = self.network.state_dict()
        for name in BY_FEATURE:
            learned[name][:, ~features.any(0)] = 0

    def predict(self, inputs: Inputs) -> Prediction:
        return predict_with(self._run, inputs, self._score_scale)

    def weights(self) -> Weights:
        learned = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        return learned | {"shape": np.array(astuple(self._shape)), "score_scale": self._score_scale}

    def _run(self, inputs: Inputs) -> list[np.ndarray]:
        with torch.inference_mode():
            tensors = (torch.from_numpy(np.ascontiguousarray(part, np.float32)) for part in inputs)
            return [output.numpy() for output in self.network(*tensors)[:2]]


def _random_batch(examples: Examples, device: torch.device) -> list[Tensor]:
    """Inputs and targets. Only a batch at a time is held in float32."""
    batch = examples.take(torch.randint(len(examples), (BATCH,)).numpy())
    features, sequences, term, scores = (
        np.ascontiguousarray(part, np.float32) for part in (*batch.inputs, batch.scores)
    )
    classes, patterns = batch.classes.astype(np.int64), batch.patterns_in(sequences)
    parts = features, sequences, term, classes, scores, patterns
    return [torch.as_tensor(part, device=device) for part in parts]


def _train(network: Network, examples: Examples, steps: int, device: torch.device) -> Network:
    """Returns a running average of the weights, which is steadier than the last of them."""
    network.to(device)
    optimiser = torch.optim.AdamW(network.parameters(), lr=4e-3, weight_decay=0.3, foreach=True)
    average = copy.deepcopy(network)
    for step in range(steps):
        features, sequences, term, *targets = _random_batch(examples, device)
        # Noise on the features keeps a network from learning individual students by heart.
        features, term = (
            part + 0.2 * torch.randn_like(part) * part.any() for part in (features, term)
        )
        output = network(features, sequences, term)
        optimiser.zero_grad()
        network.loss(output, Targets(*targets)).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        with torch.no_grad():
            for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(latest, 4 / (step + 4))
    return average
