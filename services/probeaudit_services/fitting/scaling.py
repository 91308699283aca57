"""Standardising dense features."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from probeaudit.claims.metrics import Ints

Real = TypeVar("Real", np.float32, np.float64)

_ROUNDING_ERRORS = 16


def varying(features: NDArray[Real]) -> NDArray[np.bool_]:
    """Which columns vary by more than rounding.

    Rounding depends on the batch that a row was computed in, so on its text's length. Scaled up to
    unit variance, it would be a feature.
    """
    high, low = features.max(axis=0), features.min(axis=0)
    size = np.maximum(np.abs(high), np.abs(low))
    return np.asarray(high - low > _ROUNDING_ERRORS * np.finfo(features.dtype).eps * size)


def standardised(features: NDArray[Real], train: Ints) -> NDArray[Real]:
    """Scales every row by the training rows' mean and deviation, without the columns constant in them."""
    known = features[train]
    kept = varying(known)
    mean, deviation = known.mean(axis=0, dtype=np.float64), known.std(axis=0, dtype=np.float64)
    scaled = features.compress(kept, axis=1)
    scaled -= mean[kept].astype(features.dtype)
    scaled /= deviation[kept].astype(features.dtype)
    return scaled
