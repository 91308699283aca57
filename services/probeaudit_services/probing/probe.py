"""The probe: standardised L2 logistic regression, with scikit-learn's objective."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike

from probeaudit.claims.metrics import Ints, Reals, ratio
from probeaudit.tensors import Floats
from probeaudit_services.fitting.problems import Linear, Problem, Scores
from probeaudit_services.fitting.scaling import Scaling, blocks
from probeaudit_services.probing.solver import Rows, principal, solve

_CS = (0.001, 0.01, 0.1, 1.0)

_FAR = 6
"""Standard deviations."""
_MOST_CELLS = 1 << 24
"""Classes × regressions × (rows + features) over the stacks in work. The solver holds ten such arrays."""
_WORTH_A_THREAD = 1 << 24
"""The multiplications in a step from which two threads beat one."""


@dataclass(frozen=True)
class _Space:
    """The rows that some problems train on, as the solver sees them."""

    members: Ints
    scaling: Scaling
    components: Reals | None
    """[features, components], applied after the scaling."""
    rows: Rows

    def factor_for(self, own: Scaling) -> Reals:
        if self.components is not None:
            return np.ones(self.components.shape[1])
        return ratio(own.factor, self.scaling.factor)

    def serves(self, members: Ints, scaling: Scaling) -> bool:
        return np.array_equal(self.members, members) and bool(self.scaling.factor[scaling.factor > 0].all())


@dataclass(frozen=True)
class _Regression:
    problem: Problem
    c: float
    factor: Reals
    """Turns its space's scaling into its own. The bias, which has no penalty, makes up for the means."""


class Probe:
    """A learner over [rows, features]."""

    def __init__(
        self, features: Floats, *, c: float | None, pca: int | None, device: torch.device, stacks: int
    ) -> None:
        """`stacks` is how many can be solved side by side."""
        self._features, self._pca, self._device, self._stacks = features, pca, device, stacks
        self.settings: Sequence[float] = _CS if c is None else [c]
        self._latest: _Space | None = None

    def fit(self, problems: Sequence[Problem], threads: Executor) -> Iterator[list[Scores]]:
        found: dict[tuple[int, float], tuple[Linear, bool]] = {}
        for sharing in self._sharing(problems):
            for regression, fitted in self._fit_together(sharing, threads):
                found[id(regression.problem), regression.c] = fitted
        for problem in problems:
            path = [found[id(problem), c] for c in problem.settings]
            odds = self._odds(problem.asked, [linear for linear, _ in path])
            yield [
                Scores(each, converged, linear) for each, (linear, converged) in zip(odds, path, strict=True)
            ]

    def _reduces(self, train: Ints) -> bool:
        """As many components as rows or features would only rotate, which an L2 penalty ignores."""
        return self._pca is not None and self._pca < min(len(train), self._features.shape[1])

    def _sharing(self, problems: Sequence[Problem]) -> list[list[Problem]]:
        """Problems share a space if each trains on a good part of its rows. With PCA, on all of them."""
        spaces: list[tuple[set[int], list[Problem]]] = []
        for same in sorted(_by_training_rows(problems), key=lambda same: -len(same[0].train)):
            train = set(same[0].train.tolist())
            for members, sharing in spaces:
                if not self._reduces(sharing[0].train) and len(members | train) <= 2.5 * len(train):
                    members |= train
                    sharing += same
                    break
            else:
                spaces.append((train, same))
        return [sharing for _, sharing in spaces]

    def _fit_together(
        self, problems: Sequence[Problem], threads: Executor
    ) -> Iterator[tuple[_Regression, tuple[Linear, bool]]]:
        groups = _by_training_rows(problems)
        trains = [same[0].train for same in groups]
        scalings = list(threads.map(lambda train: Scaling.of(self._features, train), trains))
        space = threads.submit(self._space, trains, _narrowest(scalings)).result()
        by_classes: defaultdict[int, list[_Regression]] = defaultdict(list)
        for same, scaling in zip(groups, scalings, strict=True):
            own = space.factor_for(scaling)
            for problem in same:
                by_classes[problem.classes] += [_Regression(problem, c, own) for c in problem.settings]
        stacks = [stack for alike in by_classes.values() for stack in self._cut(alike, space)]
        for stack, fitted in zip(stacks, threads.map(partial(self._solve, space), stacks), strict=True):
            yield from zip(stack, fitted, strict=True)

    def _space(self, trains: Sequence[Ints], scaling: Scaling) -> _Space:
        members = np.unique(np.concatenate(trains))
        if self._reduces(trains[0]):
            values = self._tensor(scaling(self._features, members))
            components = _leading_axes(values)[:, : self._pca]
            return _Space(
                members,
                scaling,
                components.double().numpy(force=True),
                Rows.of(values @ components, far=math.inf),
            )
        # The final fits mostly have the same rows as the validation fits had.
        if not (self._latest and self._latest.serves(members, scaling)):
            self._latest = None
            values = self._tensor(scaling(self._features, members))
            self._latest = _Space(members, scaling, None, Rows.of(values, far=_FAR))
        return self._latest

    def _cut(self, alike: list[_Regression], space: _Space) -> list[list[_Regression]]:
        """Into stacks that fit in memory, and that keep the threads equally busy."""
        rows, width = space.rows.values.shape
        columns = alike[0].problem.classes * len(alike)
        count = math.ceil(columns * (rows + width) * self._stacks / _MOST_CELLS)
        count = max(count, min(self._stacks, columns * rows * width // _WORTH_A_THREAD))
        size = math.ceil(len(alike) / count)
        return [alike[first : first + size] for first in range(0, len(alike), size)]

    def _solve(self, space: _Space, stack: Sequence[_Regression]) -> list[tuple[Linear, bool]]:
        classes = stack[0].problem.classes
        shares = np.zeros((len(stack), classes, len(space.members)), np.float32)
        for place, regression in enumerate(stack):
            problem = regression.problem
            share = 1 / (classes * np.bincount(problem.labels))[problem.labels]
            rows = np.searchsorted(space.members, problem.train)
            shares[place, problem.labels, rows] = share if problem.balanced else 1 / len(rows)
        factors = np.stack([each.factor for each in stack])
        # For two classes scikit-learn penalises the difference of their weights, which is twice as much.
        penalties = [(2 if classes == 2 else 1) / (each.c * len(each.problem.train)) for each in stack]
        solved = solve(space.rows, self._tensor(shares), self._tensor(factors), self._tensor(penalties))

        coefficients = solved.coefficients.double().numpy(force=True)
        weights, biases = coefficients[..., :-1] * factors[:, None], coefficients[..., -1]
        if space.components is not None:
            weights = weights @ space.components.T
        weights *= space.scaling.factor
        biases -= weights @ space.scaling.mean
        return [
            (Linear(weights[place], biases[place]), converged)
            for place, converged in enumerate(solved.converged.tolist())
        ]

    def _odds(self, asked: Ints, path: Sequence[Linear]) -> Reals:
        """[classifiers, rows, classes]. Raw features need double precision: their mean may dwarf the rest."""
        weights = np.concatenate([linear.weights for linear in path])
        odds = np.concatenate([self._features[rows] @ weights.T for rows in blocks(asked, weights.shape[1])])
        odds += np.concatenate([linear.biases for linear in path])
        return np.stack(np.split(odds, len(path), axis=1))

    def _tensor(self, array: ArrayLike) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def _by_training_rows(problems: Sequence[Problem]) -> list[list[Problem]]:
    same = defaultdict(list)
    for problem in problems:
        same[problem.train.tobytes()].append(problem)
    return list(same.values())


def _leading_axes(values: torch.Tensor) -> torch.Tensor:
    if len(values) < values.shape[1]:
        return torch.t(torch.linalg.svd(values, full_matrices=False).Vh)
    return principal(values)[1].flip(1)


def _narrowest(scalings: Sequence[Scaling]) -> Scaling:
    """Each column's scaling where it varies least. One far-off row would round the others' detail away."""
    means, factors = np.stack([each.mean for each in scalings]), np.stack([each.factor for each in scalings])
    narrowest = factors.argmax(axis=0), np.arange(factors.shape[1])
    return Scaling(means[narrowest], factors[narrowest])
