"""L2 logistic regression along a path of penalties."""

import warnings
from collections.abc import Sequence

from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from probeaudit.claims.metrics import Ints, Reals
from probeaudit.tensors import Floats
from probeaudit_services.fitting.nested import Scores, frequencies, log_odds

_MOST_STEPS = 100

# Convergence is reported with each fit, and reaches the record. A filter around each fit would not
# be safe in threads.
warnings.filterwarnings("ignore", category=ConvergenceWarning)
warnings.filterwarnings("ignore", message="The number of unique classes is greater than 50%")
warnings.filterwarnings("ignore", message=".*[Ll]ine [Ss]earch")


def logistic_path(
    features: Floats | Reals | csr_array, train: Ints, labels: Ints, cs: Sequence[float], *, balanced: bool
) -> list[Scores]:
    """Fits on the rows `train` of `features` for each inverse penalty, starting from the fit before."""
    rows, width = features.shape
    if width == 0:
        return [frequencies(labels, rows)] * len(cs)
    model = LogisticRegression(
        solver="newton-cg",
        max_iter=_MOST_STEPS,
        warm_start=True,
        class_weight="balanced" if balanced else None,
    )
    known = features[train]
    path = []
    for c in cs:
        model.set_params(C=c).fit(known, labels)
        converged = bool(model.n_iter_.max() < _MOST_STEPS)
        path.append(Scores(log_odds(model.decision_function(features)), converged))
    return path
