"""Numbers and names as the records write them. Limits are rounded outwards, never inwards."""

import math
import re
from collections.abc import Callable, Sequence

from probeaudit.v1 import fitting_pb2
from probeaudit.v1.claim_pb2 import Claim, Contrast, Estimate

METRIC_NAMES = {
    fitting_pb2.METRIC_MACRO_F1: "macro-F1",
    fitting_pb2.METRIC_ACCURACY: "accuracy",
    fitting_pb2.METRIC_BALANCED_ACCURACY: "balanced accuracy",
    fitting_pb2.METRIC_MEAN: "mean score",
}


# Control characters, those that reorder the text around them, and those that XML forbids.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def decimals(margin: float) -> int:
    """Enough to show a difference beside the margin."""
    return max(3, 1 - math.floor(math.log10(margin)))


def round_up(value: float, places: int) -> float:
    # The inner rounding keeps 0.1 + 0.2 from becoming 0.301.
    return math.ceil(round(value * 10.0**places, 6)) / 10.0**places


def outwards(interval: Claim | Contrast | Estimate, places: int) -> tuple[float, float]:
    # Subtracting from 0 gives +0.0, where negating would give -0.0.
    return 0 - round_up(-interval.lower, places), round_up(interval.upper, places)


def limits(difference: Claim | Contrast, margin: float) -> str:
    places = decimals(margin)
    lower, upper = outwards(difference, places)
    return f"{lower:+.{places}f} to {upper:+.{places}f}"


def listed(items: Sequence[str], *, most: int = 8) -> str:
    """Joins as "a, b and c"."""
    shown = list(items) if len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def short_name(enum_name: str) -> str:
    """Turns KIND_BEYOND_SURFACE into BEYOND_SURFACE. For enums whose own name is one word."""
    return enum_name.partition("_")[2]


def shared_limits(claims: Sequence[Claim]) -> list[str]:
    """The limits that several records all carry, which a page or a terminal need say only once."""
    if len(claims) < 2:
        return []
    return [limit for limit in claims[0].limits if all(limit in claim.limits for claim in claims)]


def visible(text: str, *, keep: str = "") -> str:
    """Spells out each character that would act and not show, but for those in `keep`."""
    return _UNSEEN.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def clipped(text: str, most: int) -> str:
    """One line of at most so many characters. Names tend to differ at their ends, so the middle goes."""
    line = visible(text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[most // 2 + 1 - most :]}"


def with_keys(sentence: str, text: Callable[[str], str], key: Callable[[str], str]) -> list[str]:
    """Sets a sentence's pieces in some markup. It names a study's keys between backticks."""
    pieces = re.split(r"(?<!`)`((?:probe|patch|hints|interval)[a-z_.: ]*)`(?!`)", sentence)
    return [(key if place % 2 else text)(piece) for place, piece in enumerate(pieces)]
