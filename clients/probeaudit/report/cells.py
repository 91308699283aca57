"""Puts each record in its cell of the matrix, and a reason in each cell that has none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from probeaudit.claims import phrases
from probeaudit.claims.causal.wording import shares
from probeaudit.claims.phrases import short_name
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Estimate, Kind, Outcome
from probeaudit.v1.result_pb2 import Findings, Gap
from probeaudit.v1.study_pb2 import Study

NOT_RUN, COULD_NOT_RUN = "not run", "could not run"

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
        """The score, what it stands against, and the estimate with its interval."""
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


class Cells:
    def __init__(self, findings: Findings, models: Sequence[str]) -> None:
        self._findings, self._models = findings, models
        self._records: dict[tuple[Place, str], list[Entry]] = {}
        for number, claim in enumerate(findings.claims, 1):
            about, kind = claim.estimand, kind_name(claim.kind)
            entry = Entry(kind, about.variant, outcome_name(claim.outcome), claim.statement, claim, number)
            self._records.setdefault(((about.model, about.target, about.subset), kind), []).append(entry)
        offered = _offered(findings.study) if any(models) else {}
        self._asked = {kind for _, kind in self._records} | {kind for kind, (_, on) in offered.items() if on}
        self.unasked = {kind: key for kind, (key, _) in offered.items() if kind not in self._asked}

    def blocks(self, label: Callable[[str, str, str], str]) -> list[list[Row]]:
        """`label` names a place."""
        parts = [[kind for kind in part if kind in self._asked] for part in _PARTS]
        return [rows for kinds in parts if kinds and (rows := self._rows(kinds, label))]

    def _rows(self, kinds: Sequence[str], label: Callable[[str, str, str], str]) -> list[Row]:
        places = [place for place, kind in self._records if kind in kinds]
        models = {model for model, _, _ in places}
        # A gap of no one kind is a probe that could not be fitted, or a model that gave nothing at all.
        gaps = [
            gap
            for gap in self._findings.gaps
            if kind_name(gap.kind) in kinds
            or (not gap.kind and kinds[0] in _PROBING)
            or not (gap.kind or gap.target or gap.subset or gap.model in models)
        ]
        places = list(dict.fromkeys([*places, *((gap.model, gap.target, gap.subset) for gap in gaps)]))
        order = [*self._models, *(model for model, _, _ in places)]
        targets = [*(each.name for each in self._findings.study.probe.targets), *(t for _, t, _ in places)]
        places.sort(key=lambda place: (order.index(place[0]), targets.index(place[1]), place[2]))
        return [
            Row(
                label(*place) or "all rows" * (len(places) > 1),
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
