"""Every model, by name. Libraries are imported when a model is made: they are slow to load."""

from earlybell.models.inputs import SEQUENCE_CHANNELS
from earlybell.models.interface import Model, Storable
from earlybell.models.signed import SignedBoosting, SignedLogistic

NETWORKS = ("ann_lstm", "grid", "region")
PAPER = ("svm", *NETWORKS)
SCIKIT = ("svm", "decision_tree", "logistic", "random_forest", "gradient_boosting")
RIVER = ("river_logistic", "river_tree")
GENERAL = (*PAPER, *SCIKIT[1:], *RIVER)  # These take any table, not only a course's features.
SERVED = ("signed_logistic", "signed_boosting", *NETWORKS)

_DEADLINE_CHANNEL = SEQUENCE_CHANNELS.index("due")


def make_storable(
    name: str, effort: float = 1.0, deadline_channel: int = _DEADLINE_CHANNEL
) -> Storable:
    if name not in NETWORKS:
        return SignedLogistic() if name == "signed_logistic" else SignedBoosting()
    from earlybell.models.networks import grid, lstm, network, region

    build = {"ann_lstm": lstm.AnnLstm, "grid": grid.Grid, "region": region.Regions}[name]
    return network.NetworkModel(build, effort, deadline_channel)


def make_model(name: str, effort: float = 1.0, deadline_channel: int = _DEADLINE_CHANNEL) -> Model:
    if name in SERVED:
        return make_storable(name, effort, deadline_channel)
    if name in RIVER:
        from earlybell.models.online import RiverModel

        return RiverModel(is_tree=name == "river_tree")
    from earlybell.models import classical

    model: Model = getattr(classical, name)()
    return model
