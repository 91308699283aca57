"""L2 logistic regression along a path of penalties."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from probeaudit.claims.metrics import Reals
from probeaudit_services.fitting.problems import Problem, Scores

_MOST_STEPS = 100

# Convergence is reported with each fit, and reaches the record. A filter around each fit would not
# be safe in threads.
warnings.filterwarnings("ignore", category=ConvergenceWarning)
warnings.filterwarnings("ignore", message="The number of unique classes is greater than 50%")
warnings.filterwarnings("ignore", message=".*[Ll]ine [Ss]earch")


def logistic_path(problem: Problem, known: Reals | csr_array, asked: Reals | csr_array) -> list[Scores]:
    """Fits on the training rows' features for each inverse penalty, starting from the fit before."""
    model = LogisticRegression(
        solver="newton-cg",
        max_iter=_MOST_STEPS,
        warm_start=True,
        class_weight="balanced" if problem.balanced else None,
    )
    path = []
    for c in problem.settings:
        model.set_params(C=c).fit(known, problem.labels)
        converged = bool(model.n_iter_.max() < _MOST_STEPS)
        path.append(Scores(log_odds(model.decision_function(asked)), converged))
    return path


def log_odds(decisions: Reals) -> Reals:
    """scikit-learn gives one column for two classes."""
    return decisions if decisions.ndim == 2 else np.stack([np.zeros_like(decisions), decisions], axis=1)
