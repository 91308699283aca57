"""The probe: standardised L2 logistic regression."""

from collections.abc import Sequence

from sklearn.decomposition import PCA

from probeaudit.claims.metrics import Ints
from probeaudit.tensors import Floats
from probeaudit_services.fitting.logistic import logistic_path
from probeaudit_services.fitting.nested import Scores
from probeaudit_services.fitting.scaling import standardised

_CS = (0.001, 0.01, 0.1, 1.0)


class Probe:
    """A learner over [rows, features]."""

    def __init__(self, features: Floats, *, c: float | None, pca: int | None) -> None:
        self.features, self.pca = features, pca
        self.settings: Sequence[float] = _CS if c is None else [c]

    def fit(self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool) -> list[Scores]:
        features = standardised(self.features, train)
        # As many components as rows or features would only rotate, which an L2 penalty ignores.
        if self.pca is not None and self.pca < min(len(train), features.shape[1]):
            features = PCA(self.pca, random_state=0).fit(features[train]).transform(features)
        return logistic_path(features, train, labels, settings, balanced=balanced)
