"""The paper's measures, for any model's predictions."""

import math

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from earlybell.models.measures import roc_auc

MEASURES = ("accuracy", "precision", "recall", "f1", "roc_auc")
# Ramaraj et al. (2025), doi:10.11591/ijai.v14.i5.pp4113-4122, on 1,001 unpublished students.
PAPERS_RESULTS = {
    "svm": (0.82, 0.693, 0.697, 0.687, 0.810),
    "region": (0.87, 0.725, 0.734, 0.712, 0.746),
    "ann_lstm": (0.87, 0.723, 0.734, 0.732, 0.717),
    "grid": (0.93, 0.712, 0.701, 0.685, 0.693),
}


def class_figures(classes: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    """With two classes, of finding class 0. With more, the plain mean over the classes."""
    said = shares.argmax(1)
    judged = [0] if shares.shape[1] == 2 else np.unique(classes).tolist()
    precision, recall, f1, _ = precision_recall_fscore_support(
        classes, said, labels=judged, average="macro", zero_division=0
    )
    auc = np.mean([roc_auc(classes == each, shares[:, each]) for each in judged])
    return dict(
        zip(
            MEASURES,
            map(float, ((said == classes).mean(), precision, recall, f1, auc)),
            strict=True,
        )
    )


def score_figures(scores: np.ndarray, said: np.ndarray) -> dict[str, float]:
    errors = (said - scores)[~np.isnan(said - scores)]
    if not len(errors):
        return {"rmse": math.nan, "mae": math.nan}
    return {"rmse": math.sqrt((errors**2).mean()), "mae": float(np.abs(errors).mean())}


def mean_figures(parts: list[dict[str, float]]) -> dict[str, float]:
    """Each figure's mean over the parts in which it could be worked out."""
    known = {
        name: [part[name] for part in parts if not math.isnan(part[name])] for name in parts[0]
    }
    return {name: float(np.mean(values)) if values else math.nan for name, values in known.items()}


def average_precision(failed: np.ndarray, risk: np.ndarray) -> float:
    """The area under the precision-recall curve. Quick enough for a bootstrap."""
    if not failed.any():
        return math.nan
    risks, own = np.sort(risk), np.sort(risk[failed])
    return float(
        ((len(own) - own.searchsorted(own)) / (len(risks) - risks.searchsorted(own))).mean()
    )


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
