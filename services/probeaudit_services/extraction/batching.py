"""Plans the forward passes: which inputs the sites need, and which of them go together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from probeaudit_services.models.alignment import TokenSite
from probeaudit_services.models.architecture import Architecture
from probeaudit_services.models.prompting import TokenIds

_PADDING_SHARE = 1 / 12
"""A pass has a fixed cost of about this share of a full batch, so more padding is worse than a new pass."""


@dataclass(frozen=True)
class Input:
    """One row of a batch."""

    ids: TokenIds
    regime: int
    sites: list[int] = field(default_factory=list)
    """The indices of the sites that are read from it."""


def distinct_inputs(sites: Sequence[TokenSite], architecture: Architecture) -> list[Input]:
    """The fewest inputs that hold every site, shortest first.

    In a causal model an input also serves the sites of any input that it begins with.
    """
    by_tokens: dict[tuple[int, bytes], list[int]] = {}
    for index, site in enumerate(sites):
        by_tokens.setdefault((architecture.regime(len(site.ids)), site.ids.tobytes()), []).append(index)
    inputs: list[Input] = []
    previous = b""
    # In this order, tokens that begin any other input come straight after one that they begin.
    for (regime, tokens), indices in sorted(by_tokens.items(), reverse=True):
        if not (architecture.causal and previous.startswith(tokens) and inputs[-1].regime == regime):
            inputs.append(Input(sites[indices[0]].ids, regime))
        inputs[-1].sites.extend(indices)
        previous = tokens
    return sorted(inputs, key=lambda item: len(item.ids))


def next_batch(waiting: Sequence[Input], *, budget: int, pad: bool) -> list[Input]:
    """The inputs from the end of `waiting` that fit the budget, padding included. Always at least one.

    The longest go first, so that a lack of memory shows at once.
    """
    longest = waiting[-1]
    allowance = budget * _PADDING_SHARE if pad else 0
    batch: list[Input] = []
    for item in reversed(waiting):
        allowance -= len(longest.ids) - len(item.ids)
        full = (len(batch) + 1) * len(longest.ids) > budget
        if batch and (full or allowance < 0 or item.regime != longest.regime):
            break
        batch.append(item)
    return batch
