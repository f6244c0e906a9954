"""The served risk: a calibrated, weighted sum of its members' logits."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from xxhash import xxh3_64_hexdigest

from earlybell.errors import EarlybellError
from earlybell.models.card import STARTER_FILE, Card, card_as_written, family, read_card
from earlybell.models.inputs import AT, DEADLINE_FEATURES, FEATURES, Inputs, Sight
from earlybell.models.interface import Member, Weights, logit
from earlybell.models.lineup import SERVED, restored
from earlybell.models.networks.compiled import CompiledNetwork
from earlybell.models.online import RiverWeights, widened
from earlybell.models.signed import SignedLogistic

IN_TERM = "in_term"  # The running course's own river model, as a member of the blend.
_PRESUMED_FROM = [AT["absence"], AT["has_feed"]]


class Blend:
    def __init__(self, card: Card, members: dict[str, Member]) -> None:
        self.card, self.members = card, members
        self.train_seconds: dict[str, float] = {}  # Known only to the process that trained it.
        self.on_inference: Callable[[str, float], None] = lambda name, seconds: None

    @property
    def version(self) -> str:
        return self.card.version

    @cached_property
    def sight(self) -> Sight:
        """A member with no weight is not run, so its inputs need not be worked out."""
        networks = [each for each in self._weighted.values() if isinstance(each, CompiledNetwork)]
        return Sight(bool(networks), any(each.reads_term for each in networks))

    @cached_property
    def river_priors(self) -> RiverWeights:
        """Where each course's river models start."""
        deadline = self.card.deadline_prior or read_card(STARTER_FILE.read_bytes()).deadline_prior
        return RiverWeights(
            widened(self.card.online_prior, len(FEATURES)),
            widened(deadline or [0.0], len(DEADLINE_FEATURES)),
        )

    @cached_property
    def _weighted(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if self.card.weights[name]}

    def known(self, features: np.ndarray) -> np.ndarray:
        """With 0 for the features that are newer than the model, so that river learns as it did."""
        return np.asarray(features * (np.arange(len(FEATURES)) < len(self.card.features)))

    def offset(self, course: str) -> float:
        """Added to a course's logits: how much harder or easier its earlier runs were."""
        return self.card.intercept + self.card.family_offsets.get(family(course), 0.0)

    def logits(self, inputs: Inputs, in_term: np.ndarray) -> np.ndarray:
        """Before the course's offset."""
        total = self.card.weights[IN_TERM] * in_term + self._presumed(inputs.features)
        # Newcomers are alike, as are the long silent, and networks are slow.
        distinct, places = inputs.distinct() if self.sight.sequences else (inputs, slice(None))
        for name, member in self._weighted.items():
            started = time.perf_counter()
            total = total + self.card.weights[name] * logit(member.predict(distinct).risk)[places]
            self.on_inference(name, time.perf_counter() - started)
        return np.asarray(total)

    def quick_logits(self, features: np.ndarray) -> np.ndarray:
        """Between closes a risk moves as this does: at once, and never the wrong way."""
        started = time.perf_counter()
        logistic, scale = self.members["signed_logistic"], sum(self.card.weights.values())
        assert isinstance(logistic, SignedLogistic)
        logits: np.ndarray = logistic.logits(features) * scale + self._presumed(features)
        self.on_inference("between_closes", time.perf_counter() - started)
        return logits

    def _presumed(self, features: np.ndarray) -> np.ndarray:
        """What is added to the members' logits for what they could not learn.

        With no click feed, they allow for the students who had gone silent unseen in training.
        That is no evidence about a student elsewhere, so the starter takes it off. In a model
        trained on the institution's own outcomes it is calibration, and stays.
        """
        unseen = self.card.starter * self.card.unseen_silence
        return np.asarray(features[:, _PRESUMED_FROM] @ (self.card.absence_prior, unseen) - unseen)

    def dump(self) -> bytes:
        """One safetensors file. Its version comes from its content, and doubles as a checksum."""
        tensors = {
            f"{name}/{part}": np.ascontiguousarray(array)
            for name, member in self.members.items()
            for part, array in member.weights().items()
        }
        self.card.version = _version(msgspec.to_builtins(self.card), tensors)
        return safetensors.numpy.save(tensors, {"card": msgspec.json.encode(self.card).decode()})


def load_blend(stored: bytes) -> Blend:
    card = read_card(stored)
    try:
        tensors = safetensors.numpy.load(stored)
    except safetensors.SafetensorError as error:
        raise EarlybellError(f"Model {card.version} is damaged: {error}") from None
    if _version(card_as_written(stored), tensors) != card.version:
        raise EarlybellError(f"Model {card.version} is damaged: its checksum does not match.")
    if card.features != list(FEATURES)[: len(card.features)]:
        raise EarlybellError(f"Model {card.version} takes other features than this earlybell has.")
    members = {}
    for name in SERVED:
        own = {
            k.removeprefix(f"{name}/"): v for k, v in tensors.items() if k.startswith(f"{name}/")
        }
        members[name] = restored(name, own)
    return Blend(card, members)


def load_starter() -> Blend:
    return load_blend(STARTER_FILE.read_bytes())


def _version(card: dict[str, Any], tensors: Weights) -> str:
    content = msgspec.json.encode(card | {"version": ""})
    digest = xxh3_64_hexdigest(
        content + b"".join(tensors[name].tobytes() for name in sorted(tensors))
    )
    return f"{'starter' if card['starter'] else 'local'}-{digest[:8]}"
