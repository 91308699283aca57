"""Many L2 logistic regressions on the same rows, solved at once.

Each minimises its weighted mean log-loss plus `penalty / 2` times its squared weights, on features
standardised its own way. The method is conjugate gradients with a Newton line search. The regressions'
weights stand side by side, so a step is two large matrix products for all of them.

Shapes are in terms of K classes, P regressions, N rows and D features.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

_MOST_STEPS = 1000
_TOLERANCE = 1e-6
"""Of the objective: the fall that a Newton step under the preconditioner still promises."""
_MOST_TRIALS = 20
_FLAT = 0.3
"""A line search ends where the slope is down to this share of the first."""


@dataclass(frozen=True)
class Rows:
    """Standardised rows, and their leading principal axes.

    The axes are the preconditioner. They set how fast a regression reaches its minimum, not where it is.
    """

    values: Tensor
    """[N, D]"""
    axes: Tensor
    """[D, axes]"""
    variances: Tensor
    """Along each axis."""
    rest: Tensor
    """The variance that stands for all other directions."""

    @classmethod
    def of(cls, values: Tensor) -> "Rows":
        count, width = values.shape
        # So many axes add at most a quarter to a step's cost.
        rank = max(count // 4, 32)
        if rank < width:
            random = torch.Generator().manual_seed(0)
            sketch = torch.randn(count, rank, generator=random).to(values.device)
            basis = torch.linalg.qr(torch.linalg.multi_dot([values.T, values, values.T, sketch])).Q
            projected = values @ basis
            variances, turn = torch.linalg.eigh(projected.T @ projected / count)
            axes = basis @ turn
        else:
            variances, axes = torch.linalg.eigh(values.T @ values / count)
        variances = variances.clamp(min=0)
        return cls(values, axes, variances, variances[0])


@dataclass(frozen=True)
class Stack:
    """Regressions with the same number of classes."""

    shares: Tensor
    """[K, P, N]: a training row's share of the loss, at its class. Each regression's sum to 1."""
    mean: Tensor
    factor: Tensor
    """[P, D]: a regression's features are `(row - mean) * factor`."""
    penalty: Tensor
    """[P, 1]"""


@dataclass(frozen=True)
class Solved:
    coefficients: Tensor
    """[K, P, D + 1]: weights on each regression's own features, then the bias. They sum to 0 over K."""
    converged: Tensor
    """[P]"""


@dataclass(frozen=True)
class _Search:
    """The regressions that are still being solved. Every tensor is [..., P, last]."""

    places: Tensor
    shares: Tensor
    row_shares: Tensor
    mean: Tensor
    factor: Tensor
    penalties: Tensor
    """[P, D + 1], with 0 for the bias."""
    coefficients: Tensor
    odds: Tensor
    chances: Tensor
    gradient: Tensor
    direction: Tensor

    def only(self, kept: Tensor) -> "_Search":
        return _Search(*(getattr(self, each.name).index_select(-2, kept) for each in fields(self)))


@torch.inference_mode()
def solve(rows: Rows, stack: Stack) -> Solved:
    classes, count, _ = stack.shares.shape
    width = rows.values.shape[1]
    start = stack.shares.new_zeros(classes, count, width + 1)
    start[..., -1] = _centred(stack.shares.sum(dim=2).log())
    odds = start[..., -1:].expand_as(stack.shares).clone()
    search = _Search(
        places=torch.arange(count, device=start.device)[:, None],
        shares=stack.shares,
        row_shares=stack.shares.sum(dim=0),
        mean=stack.mean,
        factor=stack.factor,
        penalties=torch.nn.functional.pad(stack.penalty.expand(count, width), (0, 1)),
        coefficients=start.clone(),
        odds=odds,
        chances=odds.softmax(dim=0),
        gradient=torch.zeros_like(start),
        direction=torch.zeros_like(start),
    )
    solved = Solved(start, torch.zeros(count, dtype=torch.bool, device=start.device))
    for _ in range(_MOST_STEPS):
        done = _aim(rows, search)[:, 0]
        if done.any():
            finished = search.places[done, 0]
            solved.coefficients[:, finished], solved.converged[finished] = search.coefficients[:, done], True
            search = search.only((~done).nonzero()[:, 0])
            if not len(search.places):
                break
        _step(rows, search)
    solved.coefficients[:, search.places[:, 0]] = search.coefficients
    return solved


def _aim(rows: Rows, search: _Search) -> Tensor:
    """Sets the next direction. Returns which regressions are at their minimum, [P, 1]."""
    weighted = search.chances * search.row_shares
    errors = weighted - search.shares
    bias = errors.sum(dim=2, keepdim=True)
    weights = _times(errors, rows.values).addcmul_(bias, search.mean, value=-1).mul_(search.factor)
    shrinking = search.penalties * search.coefficients
    gradient = torch.cat([weights, bias], dim=2).add_(shrinking)

    # The Hessian is taken to be the rows' covariance times each class's mean curvature, plus the penalty.
    curvature = weighted.addcmul_(weighted, search.chances, value=-1).sum(dim=2, keepdim=True).add_(1e-12)
    penalty = search.penalties[:, :1]
    flat = penalty.addcmul(curvature, rows.rest).reciprocal_()
    along = penalty.addcmul(curvature, rows.variances).reciprocal_().sub_(flat)
    turned = _centred(_times(gradient[..., :-1], rows.axes).mul_(along))
    newton = _times(turned, rows.axes.T).addcmul_(gradient[..., :-1], flat)
    newton = _centred(torch.cat([newton, bias / curvature], dim=2))

    # Hestenes and Stiefel's rule keeps directions conjugate though the preconditioner changes.
    change = gradient - search.gradient
    kept = (_dot(newton, change) / _dot(search.direction, change)).nan_to_num_(0, 0, 0).clamp_(min=0)
    search.direction.mul_(kept).sub_(newton)
    search.gradient.copy_(gradient)

    # The curvature is close to the loss where that is small, which is where the size matters.
    size = curvature.sum(dim=0) + _dot(shrinking, search.coefficients) / 2
    return _dot(gradient, newton) <= 2 * _TOLERANCE * size


def _step(rows: Rows, search: _Search) -> None:
    """Moves each regression to near its minimum along its direction."""
    direction = search.direction
    slope = _dot(search.gradient, direction)
    # A loose line search can leave the next direction uphill.
    direction.mul_(-slope.sign())
    slope = first = -slope.abs()
    weights = direction[..., :-1] * search.factor
    bias = direction[..., -1:] - (weights * search.mean).sum(dim=2, keepdim=True)
    move = _times(weights, rows.values.T).add_(bias)

    shrinking = search.penalties * direction
    stiffness = _dot(shrinking, direction)
    fixed = _dot(shrinking, search.coefficients) - _dot(search.shares, move)
    length, low, high = torch.zeros_like(slope), torch.zeros_like(slope), torch.full_like(slope, torch.inf)
    chances, settled = search.chances, slope == 0
    expected = (chances * move).sum(dim=0)
    for _ in range(_MOST_TRIALS):
        spread = (move - expected).square_().mul_(chances).sum(dim=0)
        trial = length - slope / ((spread * search.row_shares).sum(dim=1, keepdim=True) + stiffness)
        trial = torch.where((low < trial) & (trial < high), trial, (low + high) / 2).nan_to_num_(0, 0, 0)
        length = torch.where(settled, length, trial)
        odds = search.odds.addcmul(move, length)
        chances = odds.softmax(dim=0)
        expected = (chances * move).sum(dim=0)
        slope = (
            (expected * search.row_shares).sum(dim=1, keepdim=True).add_(fixed).addcmul_(stiffness, length)
        )
        settled = settled | (slope.abs() <= -_FLAT * first)
        if settled.all():
            break
        low, high = torch.where(slope < 0, length, low), torch.where(slope > 0, length, high)
    search.coefficients.addcmul_(direction, length)
    search.odds.copy_(odds)
    search.chances.copy_(chances)


def _times(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product where `left` sums to 0 over the classes, so that the last class needs none."""
    product = left.new_empty(*left.shape[:2], right.shape[1])
    torch.mm(left[:-1].flatten(end_dim=1), right, out=product[:-1].flatten(end_dim=1))
    torch.sum(product[:-1], dim=0, out=product[-1]).neg_()
    return product


def _centred(values: Tensor) -> Tensor:
    """Adding the same to every class changes no chance, so the minimum has nothing in that direction."""
    return values.sub_(values.mean(dim=0))


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=2, keepdim=True).sum(dim=0)
