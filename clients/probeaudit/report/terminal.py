"""The claim matrix and progress bars, in a terminal."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from probeaudit.claims.phrases import limits, shared_limits, short_name
from probeaudit.v1.claim_pb2 import Claim, Kind, Outcome
from probeaudit.v1.orchestrator_pb2 import Operation, Team

_COLOURS = {"SUPPORTED": "green", "BOUNDED": "blue", "INCONCLUSIVE": "yellow", "CONFOUNDED": "red"}


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup read in it and no control character left to drive the terminal."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text), style)


def print_claims(claims: Sequence[Claim]) -> None:
    console = Console(highlight=False)
    table = Table(
        "claim", "outcome", "score", "against", "difference", "interval", box=box.SIMPLE_HEAD, padding=0
    )
    for claim in claims:
        outcome = short_name(Outcome.Name(claim.outcome))
        table.add_row(
            f"{short_name(Kind.Name(claim.kind))} ",
            Text(f"{outcome} ", f"bold {_COLOURS.get(outcome, '')}"),
            f"{claim.estimand.score:.3f} ",
            f"{claim.comparator.score:.3f}",
            f" {claim.estimate:+.3f}",
            f" {limits(claim, claim.estimand.margin)}",
        )
    console.print(table)

    shared = shared_limits(claims)
    for claim in claims:
        console.print(
            Text.assemble((f"{short_name(Kind.Name(claim.kind))}. ", "bold"), plain(claim.statement))
        )
        for limit in claim.limits:
            if limit not in shared:
                console.print(plain(f"- {limit}", "dim"))
        console.print(plain(f"- Falsifier: {claim.falsifier.test}", "dim"), end="\n\n")
    for limit in shared:
        console.print(Text.assemble(("Note: ", "bold yellow"), plain(limit)))


def team_line(team: Team) -> str:
    def of(quota: int) -> str:
        return f" of {quota:,}" if quota else ""

    return (
        f"{team.name}: weight {team.weight:g}; {team.open_studies:,}{of(team.max_open_studies)} studies "
        f"open; {team.stored_bytes:,}{of(team.max_stored_bytes)} bytes stored; "
        f"{team.worker_seconds:,.1f} worker seconds and {team.forward_tokens:,} tokens used"
    )


@contextmanager
def progress_bars() -> Iterator[Callable[[Operation], None]]:
    """Gives a function that shows an operation's stages on stderr: bars or, in a log, lines."""
    console = Console(stderr=True, highlight=False)
    columns = (TextColumn("{task.description:<9}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars: dict[str, TaskID] = {}
    quarters: dict[str, int] = {}
    progress = Progress(*columns, console=console)

    def show(operation: Operation) -> None:
        for stage in operation.stages:
            if console.is_terminal:
                progress.start()
                if stage.name not in bars:
                    bars[stage.name] = progress.add_task(stage.name)
                progress.update(bars[stage.name], completed=stage.done, total=stage.total)
            elif quarters.get(stage.name) != (quarter := 4 * stage.done // max(stage.total, 1)):
                quarters[stage.name] = quarter
                console.print(plain(f"{stage.name} {stage.done}/{stage.total}"))

    try:
        yield show
    finally:
        if bars:
            progress.stop()
