"""Draws every exhibit of a result, and sorts them into the page's sections."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from probeaudit.claims.evidence import content_hash, from_csv
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.records import runs_of
from probeaudit.report import forest, hints, layers, mistakes, patching, scores
from probeaudit.report.exhibits import Exhibit, as_svg, styled
from probeaudit.report.matrix import Matrix
from probeaudit.report.scores import Scored
from probeaudit.v1.claim_pb2 import KIND_BEYOND_SURFACE, OUTCOME_CONFOUNDED, Claim
from probeaudit.v1.hint_result_pb2 import HintRun
from probeaudit.v1.patch_result_pb2 import PatchRun

MOST_DRAWN = 24
"""Further probes get their tables alone, which keeps the page small."""


@dataclass(frozen=True)
class Plate:
    """An exhibit whose figure, if it has one, is now a file."""

    label: str
    title: str
    note: str
    table: Sequence[Sequence[str]]
    file: str = ""
    inches: float = 0


@dataclass(frozen=True)
class Probe:
    label: str
    plates: Sequence[Plate]
    sides: Sequence[mistakes.Side]
    drawn: bool
    confounded: bool


@dataclass
class Gallery:
    differences: list[Plate] = field(default_factory=list)
    scores: list[Plate] = field(default_factory=list)
    patching: list[Plate] = field(default_factory=list)
    hints: list[Plate] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    figures: dict[str, bytes] = field(default_factory=dict)
    """SVG files, by name."""
    unread: list[str] = field(default_factory=list)
    """Evidence files that are missing or altered, from which nothing is drawn."""

    def hung(self, exhibits: Iterable[Exhibit], label: str = "") -> list[Plate]:
        plates = []
        for exhibit in exhibits:
            file, inches = "", 0.0
            if exhibit.figure is not None:
                words = "-".join(re.findall("[a-z0-9]+", f"{exhibit.title} {label}".lower()))[:80]
                file, inches = f"{len(self.figures) + 1:02}-{words}.svg", exhibit.figure.get_figwidth()
                self.figures[file] = as_svg(exhibit.figure)
            plates.append(Plate(label, exhibit.title, exhibit.note, exhibit.table, file, inches))
        return plates


def draw(matrix: Matrix, files: Mapping[str, bytes]) -> Gallery:
    gallery, findings = Gallery(), matrix.findings
    study, plain, renamed = findings.study, list[Scored](), list[Scored]()
    by_evidence: dict[str, list[Claim]] = {}
    for claim in findings.claims:
        by_evidence.setdefault(claim.provenance.evidence, []).append(claim)

    with styled():
        gallery.differences = gallery.hung(forest.exhibits(matrix))
        for run in runs_of(findings):
            name, model = run.provenance.evidence, run.model.name
            if content_hash(files.get(name, b"")) != run.provenance.evidence_hash:
                gallery.unread.append(name)
                continue
            evidence, claims = from_csv(files[name]), by_evidence.get(name, [])
            if isinstance(run, PatchRun):
                found = patching.exhibits(study, run, evidence, claims)
                gallery.patching += gallery.hung(found, matrix.label(model))
            elif isinstance(run, HintRun):
                gallery.hints += gallery.hung(
                    hints.exhibits(study, run, evidence, claims), matrix.label(model)
                )
            elif run.HasField("renaming"):
                label = ", ".join(
                    filter(None, [matrix.label(model, run.target, run.subset), run.renaming.name])
                )
                renamed.append(Scored(label, HeldOut(study, run, evidence), claims[0]))
            elif not run.HasField("transfer"):
                whole = HeldOut(study, run, evidence)
                records = [claim for claim in claims if claim.kind == KIND_BEYOND_SURFACE]
                plain += [
                    Scored(matrix.label(model, run.target, claim.estimand.subset), held_out, claim)
                    for held_out, claim in zip((whole, *whole.parts()), records, strict=True)
                ]
                _add_probe(gallery, matrix.label(model, run.target, run.subset), whole, claims)
        gallery.scores = gallery.hung([*scores.against_surface(plain), *scores.renamed(renamed)])
    return gallery


def _add_probe(gallery: Gallery, label: str, held_out: HeldOut, claims: Sequence[Claim]) -> None:
    drawn = len(gallery.probes) < MOST_DRAWN
    exhibits = [layers.exhibit(held_out, claims, drawn=drawn), mistakes.confusions(held_out, drawn=drawn)]
    plates, sides = gallery.hung(exhibits, label), mistakes.disagreements(held_out)
    confounded = any(claim.outcome == OUTCOME_CONFOUNDED for claim in claims)
    gallery.probes.append(Probe(label, plates, sides, drawn, confounded))
