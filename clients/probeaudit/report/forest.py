"""Forest plots. Kinds whose estimates are read against different lines never share one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from probeaudit.claims.causal.wording import GERUNDS, shares
from probeaudit.claims.outcomes import AUDITED
from probeaudit.claims.phrases import METRIC_NAMES
from probeaudit.report.cells import Entry, Row
from probeaudit.report.exhibits import WIDTH, Exhibit, wrapped
from probeaudit.report.matrix import QUESTIONS, TONES, Matrix
from probeaudit.v1.claim_pb2 import Claim, Estimate

_ADVANTAGES = ("DECODABILITY", "SELECTIVITY", "BEYOND_SURFACE", "TRANSFER")
_MOST_MIXED, _MOST_LINES = 8, 40

_OBSTRUCTED = " Hollow points are confounded or uninformative: their intervals establish nothing."
_ADVANTAGE = (
    "An interval wholly left of the dashed margin is bounded. Otherwise one wholly right of zero is "
    "supported, if every other required comparator is beaten too."
)
_NOTES = {
    "RENAMING": "The claim is that little is lost, so the dashed line is minus the margin. An interval "
    "wholly right of it is supported, if the probe still beats chance, and one wholly left of it is bounded.",
    "CAUSAL": "The dashed line is the gate's recovery. A record has one outcome for both directions, and "
    "support also needs the gate's effect and every control beaten. A sweep tests nothing.",
}


@dataclass(frozen=True)
class _Line:
    label: str
    entry: Entry
    claim: Claim
    value: Claim | Estimate | None
    text: str


def exhibits(matrix: Matrix) -> Iterator[Exhibit]:
    records = list(matrix.records())
    few = sum(entry.kind in _ADVANTAGES for _, entry, _ in records) <= _MOST_MIXED
    families = [(kind,) for kind in QUESTIONS if not (few and kind in _ADVANTAGES)]
    for kinds in [_ADVANTAGES] * few + families:
        own = [record for record in records if record[1].kind in kinds]
        lines = [line for record in own for line in _lines(*record, mixed=len(kinds) > 1)]
        reach = [end for line in lines if line.value for end in (line.value.lower, line.value.upper)]
        for start in range(0, len(lines), _MOST_LINES):
            some = lines[start : start + _MOST_LINES]
            title = "The probe minus its comparator" if len(kinds) > 1 else kinds[0]
            yield Exhibit(
                title + " (continued)" * bool(start),
                _NOTES.get(kinds[0], _ADVANTAGE) + _OBSTRUCTED * any(map(_obstructed, some)),
                _forest(some, reach),
            )


def _lines(row: Row, entry: Entry, claim: Claim, *, mixed: bool) -> Iterator[_Line]:
    label = row.name(entry) if mixed else ", ".join(filter(None, [row.label, entry.variant])) or entry.kind
    measured = [each for each in claim.patching.directions if each.HasField("recovery")]
    for each in measured:
        yield _Line(f"{label}, {GERUNDS[each.name]}", entry, claim, each.recovery, shares(each.recovery))
    if not measured:
        yield _Line(label, entry, claim, None if entry.kind == "CAUSAL" else claim, entry.numbers[-1])


def _obstructed(line: _Line) -> bool:
    return line.claim.outcome in AUDITED


def _forest(lines: Sequence[_Line], reach: Sequence[float]) -> Figure:
    """The axis covers `reach`, so that the parts of a long plot have one scale."""
    kind, about = lines[0].entry.kind, lines[0].claim.estimand
    labels = [wrapped(line.label) for line in lines]
    height = 0.36 + 0.13 * max(max(label.count("\n") for label in labels) - 1, 0)
    figure = Figure(figsize=(WIDTH, 0.6 + height * len(lines)))
    axes = figure.subplots()
    threshold = -about.margin if kind == "RENAMING" else about.margin
    axes.update_datalim([(end, 0) for end in (0, threshold, *reach)])
    axes.axvline(0, color="0.25", linewidth=0.8)
    axes.axvline(threshold, color="0.25", linewidth=0.8, linestyle="--")
    for place, line in enumerate(lines):
        tone, void = TONES[line.entry.status], _obstructed(line)
        if place % 2 == 0:
            axes.axhspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
        if value := line.value:
            axes.plot([value.lower, value.upper], [place] * 2, ":" if void else "-", color=tone, linewidth=2)
            axes.plot(value.estimate, place, "o", color=tone, markerfacecolor="white" if void else tone)
        beside = {"transform": axes.get_yaxis_transform(), "fontsize": 8}
        axes.text(1.02, place - 0.04, line.entry.status, beside, color=tone, weight="bold", va="bottom")
        axes.text(1.02, place + 0.04, line.text, beside, va="top")
    axes.set_yticks(range(len(lines)), labels, fontsize=8)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=6)
    if kind == "CAUSAL":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel(f"share of the gap recovered (dashed: {100 * threshold:g}%)")
    else:
        metric = "the share of tasks solved" if kind == "DEPLOYABILITY" else METRIC_NAMES[about.metric]
        what = f"{metric} after minus before" if kind == "RENAMING" else f"difference in {metric}"
        axes.set_xlabel(f"{what} (dashed: {threshold:+g})")
    return figure
