"""The surface classifiers. Each tries as many settings as the probe does."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from probeaudit.claims.metrics import Ints, Reals
from probeaudit_services.fitting.logistic import logistic_path
from probeaudit_services.fitting.nested import Scores, log_odds
from probeaudit_services.fitting.scaling import standardised

# They give a one-character text some n-grams, and tell `return x` from `return x + 1`.
_BEGIN, _END = "\x02", "\x03"
_WORD = r"\w+|[^\w\s]"


def spelled_out(text: str) -> str:
    """Frames a text, and writes each line break and each run of spaces or tabs as one private-use character.

    scikit-learn would fold them all into one space. The model sees indentation, so its comparators must.
    """

    def symbol(run: re.Match[str]) -> str:
        return chr({" ": 0xE100, "\t": 0xE200}.get(run[0][0], 0xE300) + min(len(run[0]), 255))

    return _BEGIN + re.sub(r" {2,}|\t+|\r\n|[\r\n]", symbol, text) + _END


class Ngrams:
    """Logistic regression on TF-IDF. Case is kept, since the model sees it too."""

    # TF-IDF rows have unit length, so they need far weaker penalties than standardised features.
    settings: Sequence[float] = (1.0, 10.0, 100.0, 1000.0)

    def __init__(self, texts: Sequence[str], *, words: bool) -> None:
        counter = (
            CountVectorizer(token_pattern=_WORD, ngram_range=(1, 2), lowercase=False, dtype=np.float32)
            if words
            else CountVectorizer(analyzer="char", ngram_range=(2, 4), lowercase=False, dtype=np.float32)
        )
        self._counts = csr_array(counter.fit_transform(map(spelled_out, texts)))

    def fit(self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool) -> list[Scores]:
        # Counting once and keeping the training rows' n-grams equals counting for each fit.
        counts = self._counts[:, np.unique(self._counts[train].indices)]
        features = TfidfTransformer(sublinear_tf=True).fit(counts[train]).transform(counts)
        return logistic_path(features, train, labels, settings, balanced=balanced)


class LinearFeatures:
    """Standardised logistic regression on [rows, features]."""

    settings: Sequence[float] = (0.1, 1.0, 10.0, 100.0)

    def __init__(self, features: Reals) -> None:
        self._features = features

    def fit(self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool) -> list[Scores]:
        return logistic_path(standardised(self._features, train), train, labels, settings, balanced=balanced)


class BoostedFeatures:
    """Gradient-boosted trees on [rows, features]. The setting is the leaves of a tree."""

    settings: Sequence[float] = (2, 4, 8, 31)

    def __init__(self, features: Reals) -> None:
        self._features = features

    def fit(self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool) -> list[Scores]:
        models = (
            HistGradientBoostingClassifier(
                max_leaf_nodes=int(leaves),
                min_samples_leaf=5,
                # Early stopping would hold out rows with no regard for their groups.
                early_stopping=False,
                class_weight="balanced" if balanced else None,
                random_state=0,
            )
            for leaves in settings
        )
        fitted = (model.fit(self._features[train], labels) for model in models)
        return [Scores(log_odds(model.decision_function(self._features))) for model in fitted]
