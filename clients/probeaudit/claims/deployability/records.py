"""One record for each pair of arms and each subset of tasks. greedy@1 decides, with coverage beside it."""

from collections.abc import Iterator

from probeaudit.claims import phrases
from probeaudit.claims.audits import group_warnings
from probeaudit.claims.deployability import columns
from probeaudit.claims.deployability.graded import PREDICTED, Graded, Subset, Term
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.outcomes import Obstacle, Wording, conclude
from probeaudit.claims.phrases import counted
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Comparator, Contrast, Estimand, MatchingUnit
from probeaudit.v1.fitting_pb2 import METRIC_ACCURACY
from probeaudit.v1.hint_result_pb2 import HintRun, HintSource
from probeaudit.v1.study_pb2 import Study

_HINTS = {
    columns.NONE: "no hint",
    columns.ORACLE_TYPE: "the true type alone",
    columns.ORACLE_FULL: "the true label",
    columns.PROBE: "the probe's label",
    columns.SURFACE: "the surface classifier's label",
    columns.WRONG: "a wrong label",
    columns.HYBRID: "the probe's type with the surface's parameter",
}
_PAIRS = (
    (columns.ORACLE_FULL, columns.NONE),
    (columns.WRONG, columns.NONE),
    (columns.ORACLE_FULL, columns.WRONG),
    (columns.ORACLE_FULL, columns.ORACLE_TYPE),
    (columns.PROBE, columns.NONE),
    (columns.PROBE, columns.SURFACE),
    (columns.HYBRID, columns.PROBE),
)


def deployability_claims(study: Study, run: HintRun, evidence: Evidence) -> Iterator[Claim]:
    graded = Graded(study, run, evidence)
    for subset in graded.subsets():
        for arm, rival in _PAIRS:
            # Without a parameter, the type is the whole label.
            if {arm, rival} <= set(graded.arms) and (subset.has_parameter or rival != columns.ORACLE_TYPE):
                yield _record(graded, subset, arm, rival)


def _record(graded: Graded, subset: Subset, arm: str, rival: str) -> Claim:
    study, run, tasks = graded.study, graded.run, subset.tasks
    how, groups = graded.uncertainty(arm, rival), graded.groups(tasks)
    headline = graded.contrast(rival, graded.solved(arm), graded.solved(rival), tasks, how)
    headline.required = True
    candidates = [headline]
    limits = [
        "This holds for these prompts and this wording of the hints. It does not show what the model uses "
        "when it has no hint."
    ]
    if graded.coverage:
        covered = [graded.solved(each, coverage=True) for each in (arm, rival)]
        coverage = graded.contrast(f"{rival}, by {graded.coverage}", covered[0], covered[1], tasks, how)
        candidates.append(coverage)
        limits.append(
            f"The outcome rests on greedy@1. By {graded.coverage} the arms score "
            f"{_scores(covered[0][tasks].mean(), coverage, study.margin)}."
        )
    if (arm, rival) == (columns.PROBE, columns.NONE):
        for term in graded.two_terms(tasks):
            candidates.append(term.contrast)
            limits.append(_about_term(term, study.margin))
    limits += _notes(graded, subset, arm, rival)

    sources = _sources(run, arm, rival)
    draft = Claim(
        kind=claim_pb2.KIND_DEPLOYABILITY,
        estimand=Estimand(
            quantity=f"greedy@1, the share of tasks solved, given {_HINTS[arm]} minus given {_HINTS[rival]}",
            metric=METRIC_ACCURACY,
            model=run.model.name,
            layers=sources[-1].layers if sources else [],
            score=graded.solved(arm)[tasks].mean(),
            margin=study.margin,
            target=study.hints.full,
            subset=subset.name,
            variant=f"{arm} minus {rival}",
        ),
        comparator=Comparator(selection="fixed by the method", candidates=candidates),
        matching_unit=MatchingUnit(
            paired="the same tasks, whose prompts differ only in the hint",
            resampled="whole groups, the same draw for both sides",
            rows=len(groups),
            groups=int(groups.max()) + 1,
        ),
        uncertainty=how,
        limits=[*limits, *group_warnings(groups), *run.full.warnings],
        standing=run.standing,
        provenance=run.provenance,
    )
    wording = Wording(
        subject=f"greedy answers given {_HINTS[arm]}",
        rival=f"those given {_HINTS[rival]}",
        supported=f"The model solves more tasks given {_HINTS[arm]} than given {_HINTS[rival]}",
        falsifier="A paired difference on new tasks, or with the hints worded otherwise, whose upper limit "
        "is under the margin.",
    )
    # Both levels' probes often share a fault, which is said once.
    inherited = {
        Obstacle(each.outcome, each.reason, each.mend): None for s in sources for each in s.obstacles
    }
    return conclude(draft, headline, wording, [*inherited, *_obstacles(graded, subset, arm, rival, headline)])


def _sources(run: HintRun, *arms: str) -> list[HintSource]:
    """The probe runs that these arms' hints came from."""
    sources = [run.full] if any(arm in PREDICTED for arm in arms) else []
    return [*sources, run.type] if columns.HYBRID in arms else sources


def _obstacles(
    graded: Graded, subset: Subset, arm: str, rival: str, headline: Contrast
) -> Iterator[Obstacle]:
    tasks, ours, theirs = subset.tasks, graded.solved(arm), graded.solved(rival)
    if not (ours | theirs)[tasks].any():
        yield Obstacle(
            claim_pb2.OUTCOME_UNINFORMATIVE,
            f"no greedy answer in either arm solves any of the {counted(int(tasks.sum()), 'task')}",
            "The same study with a stronger model or easier tasks, so that an arm sometimes succeeds.",
        )
        return

    # A solution that the sandbox could not run may be right. The outcome must not hang on which are.
    differ, how = ~graded.same_prompt(arm, rival), graded.uncertainty(arm, rival)
    ours_open, theirs_open = (
        graded.solved(each, grade=columns.UNSUPPORTED) & differ for each in (arm, rival)
    )
    if unknown := int(ours_open[tasks].sum() + theirs_open[tasks].sum()):
        best = graded.contrast(rival, ours | ours_open, theirs, tasks, how)
        worst = graded.contrast(rival, ours, theirs | theirs_open, tasks, how)
        margin = graded.study.margin
        if best.upper >= margin if headline.upper < margin else worst.lower <= 0 < headline.lower:
            yield Obstacle(
                claim_pb2.OUTCOME_CONFOUNDED,
                f"the outcome depends on {counted(unknown, 'answer')} that the sandbox could not run",
                f"The same study with a prompt that avoids what {columns.FILE} shows as unsupported.",
            )


def _notes(graded: Graded, subset: Subset, arm: str, rival: str) -> Iterator[str]:
    tasks, total = subset.tasks, int(subset.tasks.sum())
    for each in (arm, rival):
        if each in PREDICTED:
            right = int(graded.flags(columns.HINT_RIGHT, each, columns.YES)[tasks, 0].sum())
            yield f"The {each} arm's hint is right for {right:,} of {counted(total, 'task')}."
        if each == columns.WRONG and graded.study.hints.type:
            yield "A wrong label is the true type with a wrong parameter or, failing that, another type."
    if same := int(graded.same_prompt(arm, rival)[tasks].sum()):
        yield f"The arms have the same prompt, so the same answer, for {same:,} of {counted(total, 'task')}."
    for column, value, what in (
        (columns.GRADE, columns.UNSUPPORTED, "Needing what the sandbox lacks, and counted as unsolved"),
        (columns.ENDING, columns.CUT_OFF, "Cut off at `hints.max_new_tokens`, and graded as they stand"),
    ):
        ours, theirs = (graded.flags(column, each, value)[tasks] for each in (arm, rival))
        if ours.any() or theirs.any():
            yield (
                f"{what}: {ours.sum():,} of the {ours.size:,} completions in arm {arm}, and "
                f"{theirs.sum():,} in arm {rival}."
            )


def _about_term(term: Term, margin: float) -> str:
    sentence = (
        f"Two-term check: on the {counted(term.tasks, 'task')} {term.where}, the probe's label and "
        f"{_HINTS[term.rival]} score {_scores(term.score, term.contrast, margin)}."
    )
    if term.same_prompts:
        sentence += (
            f" For {term.same_prompts:,} of them the prompt is the same, so they agree by construction."
        )
    return sentence


def _scores(score: float, contrast: Contrast, margin: float) -> str:
    difference = f"difference {contrast.estimate:+.3f}, interval {phrases.limits(contrast, margin)}"
    return f"{score:.3f} and {contrast.score:.3f} ({difference})"
