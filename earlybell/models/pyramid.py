"""Spatial pyramid pooling: any length of sequence in, a vector of fixed length out.

He, Zhang, Ren and Sun, "Spatial pyramid pooling in deep convolutional networks" (2014).
"""

import numpy as np

LEVELS = (1, 2, 4)
BINS = sum(LEVELS)


def pyramid_bins(length: int, levels: tuple[int, ...] = LEVELS) -> list[slice]:
    """Bins overlap where the length does not divide, so that none is empty."""
    return [
        slice(at * length // level, -(-(at + 1) * length // level))
        for level in levels
        for at in range(level)
    ]


def pyramid_means(sequences: np.ndarray) -> np.ndarray:
    """Rows x steps x channels to rows x (BINS * channels)."""
    return np.hstack([sequences[:, span].mean(1) for span in pyramid_bins(sequences.shape[1])])
