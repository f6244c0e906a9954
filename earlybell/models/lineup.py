"""Every model, by name. Libraries are imported when a model is made: they are slow to load."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from earlybell.models.inputs import SEQUENCE_CHANNELS
from earlybell.models.interface import Member, Model, Storable, Weights
from earlybell.models.networks.compiled import CompiledNetwork
from earlybell.models.signed import SignedBoosting, SignedLogistic

if TYPE_CHECKING:
    from earlybell.models.networks.network import Network, Shape

NETWORKS = ("ann_lstm", "grid", "region")
PAPER = ("svm", *NETWORKS)
SCIKIT = ("svm", "decision_tree", "logistic", "random_forest", "gradient_boosting")
RIVER = ("river_logistic", "river_tree")
GENERAL = (*PAPER, *SCIKIT[1:], *RIVER)  # These take any table, not only a course's features.
SERVED = ("signed_logistic", "signed_boosting", *NETWORKS)

DEADLINE_CHANNEL = SEQUENCE_CHANNELS.index("due")
_SIGNED: dict[str, type[SignedLogistic | SignedBoosting]] = {
    "signed_logistic": SignedLogistic,
    "signed_boosting": SignedBoosting,
}


def make_storable(
    name: str, effort: float = 1.0, deadline_channel: int = DEADLINE_CHANNEL
) -> Storable:
    if name not in NETWORKS:
        return _SIGNED[name]()
    from earlybell.models.networks.network import NetworkModel

    return NetworkModel(design_of(name), effort, deadline_channel)


def design_of(name: str) -> "Callable[[Shape], Network]":
    from earlybell.models.networks import grid, lstm, region

    return {"ann_lstm": lstm.AnnLstm, "grid": grid.Grid, "region": region.Regions}[name]


def restored(name: str, weights: Weights) -> Member:
    """A member of the blend, as it is served."""
    if name in NETWORKS:
        return CompiledNetwork(name, weights)
    model = _SIGNED[name]()
    model.restore(weights)
    return model


def make_model(name: str, effort: float = 1.0, deadline_channel: int = DEADLINE_CHANNEL) -> Model:
    if name in SERVED:
        return make_storable(name, effort, deadline_channel)
    if name in RIVER:
        from earlybell.models.online import RiverModel

        return RiverModel(is_tree=name == "river_tree")
    from earlybell.models import classical

    model: Model = getattr(classical, name)()
    return model
