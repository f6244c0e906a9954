"""The paper's preparation of a table (fill, normalise, select), fitted on training rows only."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from earlybell.models.inputs import Inputs

MOST_FEATURES = 60
SELECTION_LEVEL = 0.05
LEAST_CATEGORY = 5
FAR_BELOW_USUAL = -1.0


class Preparation:
    """With no sequence named, the selected features, most telling first, stand in for one."""

    def __init__(self, table: pd.DataFrame, classes: np.ndarray, sequence: Sequence[str]) -> None:
        self._sequence = list(sequence)
        numeric = table.select_dtypes("number").columns.tolist()
        self._encode = make_column_transformer(
            (
                make_pipeline(
                    SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
                    StandardScaler(),
                ),
                numeric,
            ),
            (
                OneHotEncoder(
                    min_frequency=LEAST_CATEGORY,
                    max_categories=30,
                    handle_unknown="infrequent_if_exist",
                    sparse_output=False,
                ),
                [name for name in table if name not in numeric],
            ),
        )
        encoded = self._encode.fit_transform(table)
        (varied,) = (np.ptp(encoded, axis=0) > 0).nonzero()
        with np.errstate(divide="ignore"):
            strength, chance = f_classif(encoded[:, varied], classes)
        kept = np.clip((chance < SELECTION_LEVEL).sum(), 1, MOST_FEATURES)
        self._selected = varied[np.argsort(-strength, kind="stable")[:kept]]
        # One scale for all its steps, so that a fall from one to the next stays a fall.
        steps = pd.Series(table[self._sequence].to_numpy(float).ravel())
        self._centre, self._spread = steps.mean(), steps.std() or 1.0

    def inputs(self, table: pd.DataFrame) -> Inputs:
        features = np.clip(self._encode.transform(table)[:, self._selected], -6, 6).astype(
            np.float32
        )
        if not self._sequence:
            return Inputs.of(features, features[:, :, None])
        steps = (table[self._sequence].to_numpy(float) - self._centre) / self._spread
        return Inputs.of(features, np.nan_to_num(steps).astype(np.float32)[:, :, None])


def table_patterns(sequences: np.ndarray) -> np.ndarray:
    """The grid model's box labels for a table: the values far below the usual."""
    return np.asarray(sequences < FAR_BELOW_USUAL)
