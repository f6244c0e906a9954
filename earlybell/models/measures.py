"""How good a risk is, given who failed."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

A = TypeVar("A")
R = TypeVar("R")


def roc_auc(failed: np.ndarray, risk: np.ndarray) -> float:
    """NaN unless some failed and some did not. Far quicker than scikit-learn's in a bootstrap."""
    if failed.all() or not failed.any():
        return math.nan
    others = np.sort(risk[~failed])
    below = others.searchsorted(risk[failed], "left") + others.searchsorted(risk[failed], "right")
    return float(below.mean() / (2 * len(others)))


def log_loss(failed: np.ndarray, logits: np.ndarray) -> float:
    return float((np.logaddexp(0, logits) - failed * logits).mean())


def timed(step: Callable[[A], R], argument: A) -> tuple[R, float]:
    started = time.perf_counter()
    return step(argument), time.perf_counter() - started
