"""What several runs of tokens have in common."""

from collections.abc import Sequence


def shared_length(rows: Sequence[list[int]]) -> int:
    """How many tokens they all begin with."""
    first, last = min(rows), max(rows)
    return next((at for at, token in enumerate(first) if token != last[at]), len(first))
