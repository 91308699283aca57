"""What a report shows beside the records."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Users' text is drawn as it is, never read as TeX, and the same result gives the same bytes.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "probeaudit",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Exhibit:
    """A figure, a table or both. Exhibits are made and drawn under STYLE."""

    title: str
    note: str
    figure: Figure | None = None
    table: Sequence[Sequence[str]] = ()
    """The header, then the rows."""


def as_svg(figure: Figure) -> bytes:
    out = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()
