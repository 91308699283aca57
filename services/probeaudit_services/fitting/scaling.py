"""Standardising dense features."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from probeaudit.claims.metrics import Reals, ratio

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


@dataclass(frozen=True)
class Scaling:
    """Standardises as `(row - mean) * factor`. The factor of a constant column is 0."""

    mean: Reals
    factor: Reals

    @classmethod
    def of(cls, known: NDArray[Real]) -> "Scaling":
        mean = known.mean(axis=0, dtype=np.float64)
        centred = known - mean.astype(known.dtype)
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred, dtype=np.float64) / len(known))
        return cls(mean, ratio(varying(known).astype(np.float64), deviation))

    def __call__(self, rows: NDArray[Real]) -> NDArray[Real]:
        scaled = rows - self.mean.astype(rows.dtype)
        scaled *= self.factor.astype(rows.dtype)
        return scaled
