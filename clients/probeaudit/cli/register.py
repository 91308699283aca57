"""`probeaudit register`."""

from pathlib import Path
from typing import Any

import click

from probeaudit.cli._options import model_option, server_option
from probeaudit.cli.rows_flags import ROWS_HELP, study_flags, study_of


@click.command(epilog=ROWS_HELP)
@model_option
@study_flags
@server_option
def register(file: Path, models: tuple[str, ...], server: str | None, **flags: Any) -> None:
    """Note a study and its data in the ledger, before any run on those rows."""
    from probeaudit.client import Client
    from probeaudit.v1.claim_pb2 import REGISTRATION_REGISTERED

    with Client(server) as client:
        answer = client.register(*study_of(file, models, flags), models=models)
    standing = answer.standing
    word = "registered" if standing.status == REGISTRATION_REGISTERED else "exploratory"
    click.echo(f"Study {answer.spec_hash} is in the ledger ({standing.ledger}).")
    click.echo(f"Its records will be {word}. {standing.reason}")
