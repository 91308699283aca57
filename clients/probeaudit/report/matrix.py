"""The reporting matrix: models, targets and subsets by kinds of claim, with every cell accounted for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from probeaudit.claims import phrases
from probeaudit.claims.causal.wording import shares
from probeaudit.claims.phrases import counted, listed, short_name
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Estimate, Kind, Outcome
from probeaudit.v1.result_pb2 import Findings, Gap
from probeaudit.v1.study_pb2 import Study

COLUMNS = ("claim", "outcome", "score", "against", "estimate (interval)")
NOT_RUN, COULD_NOT_RUN = "not run", "could not run"
TONES = {
    "SUPPORTED": "#1a7f37",
    "BOUNDED": "#0b5cad",
    "INCONCLUSIVE": "#8a5c00",
    "CONFOUNDED": "#c1272d",
    "UNINFORMATIVE": "#57606a",
}

QUESTIONS = {
    "DECODABILITY": "Does the probe beat guessing?",
    "SELECTIVITY": "Does it do more than remember span texts?",
    "BEYOND_SURFACE": "Does it beat classifiers that never run the model?",
    "RENAMING": "Does its score survive a renaming?",
    "TRANSFER": "Does it transfer better than the surface?",
    "CAUSAL": "Does patching the site move the model's answer?",
    "DEPLOYABILITY": "Does a hint help the model?",
    "COMPARISON": "Does one column beat another?",
}
# The kinds of one part of a study share their rows.
_PROBING = ("DECODABILITY", "SELECTIVITY", "BEYOND_SURFACE", "RENAMING", "TRANSFER")
_PARTS = (_PROBING, ("CAUSAL",), ("DEPLOYABILITY",), ("COMPARISON",))
_NEEDS = {
    "SELECTIVITY": "It needs a span in every row and a target without `given` or `accept`, and is not split "
    "by `probe.by`.",
    "RENAMING": "It needs an altered copy of the target's rows, and is not split by `probe.by`.",
    "TRANSFER": "It needs another subset in `probe.transfer_from`, and is not split by `probe.by`.",
}

Place = tuple[str, str, str]
"""A model, a target and a subset."""


@dataclass(frozen=True)
class Entry:
    """A record, or the reason why there is none."""

    kind: str
    variant: str
    status: str
    """An outcome's name, NOT_RUN or COULD_NOT_RUN."""
    sentence: str
    claim: Claim | None = None
    number: int = 0
    """The record's place in claims.json, counted from 1."""

    @property
    def name(self) -> str:
        return f"{self.kind} ({self.variant})" if self.variant else self.kind

    @property
    def numbers(self) -> tuple[str, str, str]:
        """The last three of COLUMNS."""
        claim = self.claim
        if claim is None:
            return "", "", ""
        if claim.kind == claim_pb2.KIND_CAUSAL:
            # A recovery is a share of the gap, and no difference of two scores.
            measured = any(each.HasField("recovery") for each in claim.patching.directions)
            recovery = Estimate(estimate=claim.estimate, lower=claim.lower, upper=claim.upper)
            return "", "", shares(recovery) if measured else "no recovery"
        margin = claim.estimand.margin
        form = f".{phrases.decimals(margin)}f"
        difference = f"{claim.estimate:+{form}} ({phrases.limits(claim, margin)})"
        return f"{claim.estimand.score:{form}}", f"{claim.comparator.score:{form}}", difference


@dataclass(frozen=True)
class Row:
    label: str
    """Empty if there is nothing to tell it from."""
    cells: Mapping[str, Sequence[Entry]]
    """By kind. None is empty."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for cell in self.cells.values() for entry in cell]

    def name(self, entry: Entry) -> str:
        return ", ".join(filter(None, [self.label, entry.name]))


class Matrix:
    def __init__(self, findings: Findings) -> None:
        self.findings, study = findings, findings.study
        self.models = list(study.models) or [study.model]
        self.title = study.title or "Probe audit" + f" of {listed(self.models, most=3)}" * any(self.models)
        self.shared_limits = phrases.shared_limits(findings.claims)
        self._records: dict[tuple[Place, str], list[Entry]] = {}
        for number, claim in enumerate(findings.claims, 1):
            about, kind = claim.estimand, kind_name(claim.kind)
            entry = Entry(kind, about.variant, outcome_name(claim.outcome), claim.statement, claim, number)
            self._records.setdefault(((about.model, about.target, about.subset), kind), []).append(entry)

        offered = _offered(study) if any(self.models) else {}
        asked = {kind for _, kind in self._records} | {kind for kind, (_, on) in offered.items() if on}
        self.unasked = {kind: key for kind, (key, _) in offered.items() if kind not in asked}
        """The study key that would ask for each kind."""
        parts = [[kind for kind in part if kind in asked] for part in _PARTS]
        self.blocks = [rows for kinds in parts if kinds and (rows := self._rows(kinds))]
        """The rows of each part of the study."""
        self.rows = [row for block in self.blocks for row in block]

    def label(self, model: str, target: str = "", subset: str = "") -> str:
        """Names the model only among several, and without its owner if that is enough."""
        names = [PurePosixPath(each).name for each in self.models]
        if len(names) == 1:
            model = ""
        elif len(set(names)) == len(names):
            model = PurePosixPath(model).name
        return ", ".join(filter(None, [model, target, subset]))

    def records(self) -> Iterator[tuple[Row, Entry, Claim]]:
        for row in self.rows:
            yield from ((row, entry, entry.claim) for entry in row.entries if entry.claim is not None)

    def tally(self) -> str:
        claims = self.findings.claims
        if not claims:
            return "No claim was tested."
        counts = Counter(claim.outcome for claim in claims).most_common()
        outcomes = listed([f"{count:,} {outcome_name(outcome).lower()}" for outcome, count in counts])
        return f"{counted(len(claims), 'claim')} {'was' if len(claims) == 1 else 'were'} tested: {outcomes}."

    def about_intervals(self) -> str:
        claims, interval = self.findings.claims, self.findings.study.interval
        if not claims:
            return ""
        # In a family-wise study, a record that an audit stopped keeps the study's own level.
        levels = sorted({claim.uncertainty.level for claim in claims})
        level, own = (f"{100 * each:.6g}%" for each in (levels[-1], interval.level))
        if len(claims) == 1:
            return f"The interval is {level}."
        if interval.family_wise:
            if levels == [interval.level]:
                return (
                    f"An audit stopped every record, so each interval is {own} on its own, not family-wise."
                )
            stopped = f" A record that an audit stopped keeps its own {own}." * (len(levels) > 1)
            return f"The intervals are family-wise: {own} for all at once, {level} each.{stopped}"
        return (
            f"Each interval is {level} on its own, not family-wise. `interval.family_wise: true` makes them "
            "hold for all the claims at once."
        )

    def absences(self) -> list[str]:
        """Why cells have no record. Each reason is given once."""
        alike: dict[tuple[str, str], list[tuple[Row, Entry]]] = {}
        for row in self.rows:
            for entry in row.entries:
                if entry.claim is None:
                    alike.setdefault((entry.status, entry.sentence), []).append((row, entry))
        lines = []
        for (status, reason), cells in sorted(alike.items(), key=lambda item: item[0][0]):
            what = listed(list(dict.fromkeys(entry.name for _, entry in cells)))
            labels = list(dict.fromkeys(row.label for row, _ in cells if row.label))
            where = "; ".join(labels) if len(labels) <= 3 else counted(len(labels), "row") + " of the matrix"
            lines.append(f"{status.capitalize()}: {what}{f' for {where}' * bool(where)}. {reason}")
        return lines

    def about_unasked(self) -> str:
        by_key = groupby(self.unasked, self.unasked.get)
        kinds = "; ".join(f"{listed(list(some))} (`{key}`)" for key, some in by_key)
        return kinds and f"Not run, since the study does not ask: {kinds}."

    def about_numbers(self) -> str:
        """What the estimates are, for a reader who has the matrix alone."""
        alike: dict[str, dict[str, None]] = {}
        for _, entry, claim in self.records():
            metric, margin = phrases.METRIC_NAMES[claim.estimand.metric], claim.estimand.margin
            reading = {
                "RENAMING": f"{metric} after minus before, against a margin of {-margin:g}",
                "CAUSAL": f"the share of the gap that the patch recovers, against {100 * margin:g}%",
                "DEPLOYABILITY": f"a difference in the share of tasks solved, against a margin of {margin:g}",
            }.get(entry.kind, f"a difference in {metric}, against a margin of {margin:g}")
            alike.setdefault(reading, {})[entry.kind] = None
        return " ".join(
            f"{f'For {listed(list(kinds))} the' if len(alike) > 1 else 'The'} estimate is {reading}."
            for reading, kinds in alike.items()
        )

    def notes(self) -> list[str]:
        """What must stand under any form of the matrix."""
        count = f"{self.tally()} {self.about_intervals()}".strip()
        return list(filter(None, [count, self.about_numbers(), *self.absences(), self.about_unasked()]))

    def _rows(self, kinds: Sequence[str]) -> list[Row]:
        places = [place for place, kind in self._records if kind in kinds]
        models = {model for model, _, _ in places}
        # A gap of no one kind is a probe that could not be fitted, or a model that gave nothing at all.
        gaps = [
            gap
            for gap in self.findings.gaps
            if kind_name(gap.kind) in kinds
            or (not gap.kind and kinds[0] in _PROBING)
            or not (gap.kind or gap.target or gap.subset or gap.model in models)
        ]
        places = list(dict.fromkeys([*places, *((gap.model, gap.target, gap.subset) for gap in gaps)]))
        order = [*self.models, *(model for model, _, _ in places)]
        targets = [*(each.name for each in self.findings.study.probe.targets), *(t for _, t, _ in places)]
        places.sort(key=lambda place: (order.index(place[0]), targets.index(place[1]), place[2]))
        return [
            Row(
                self.label(*place) or "all rows" * (len(places) > 1),
                {kind: self._cell(place, kind, gaps) for kind in kinds},
            )
            for place in places
        ]

    def _cell(self, place: Place, kind: str, gaps: Sequence[Gap]) -> list[Entry]:
        def missing(gap: Gap) -> Entry:
            reason = f"{gap.reason[:1].upper()}{gap.reason[1:].removesuffix('.')}."
            return Entry(kind, gap.variant, COULD_NOT_RUN, reason)

        model, target, subset = place
        here = [g for g in gaps if g.model == model and g.target in ("", target) and g.subset in ("", subset)]
        return (
            [*self._records.get((place, kind), []), *(missing(g) for g in here if kind_name(g.kind) == kind)]
            or [missing(gap) for gap in here if not gap.kind][:1]
            or [Entry(kind, "", NOT_RUN, _NEEDS.get(kind, "The study gives no such record for these rows."))]
        )


def kind_name(kind: Kind.ValueType) -> str:
    return short_name(Kind.Name(kind))


def outcome_name(outcome: Outcome.ValueType) -> str:
    return short_name(Outcome.Name(outcome))


def _offered(study: Study) -> dict[str, tuple[str, bool]]:
    """For each kind, the key that asks for it and whether this study has that key."""
    probe = study.probe
    return {
        **dict.fromkeys(_PROBING[:3], ("probe", study.HasField("probe"))),
        "RENAMING": ("probe.renamed", bool(probe.renamed) or any(each.renamed for each in probe.targets)),
        "TRANSFER": ("probe.transfer_from", bool(probe.transfer_from)),
        "CAUSAL": ("patch", study.HasField("patch")),
        "DEPLOYABILITY": ("hints", study.HasField("hints")),
    }
