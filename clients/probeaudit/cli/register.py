"""`probeaudit register`."""

from pathlib import Path

import click

from probeaudit.cli.run import model_option, server_option, study_argument


@click.command()
@study_argument
@model_option
@server_option
def register(study: Path, models: tuple[str, ...], server: str | None) -> None:
    """Note a study and its data in the ledger, before any run on those rows."""
    from probeaudit.client import Client
    from probeaudit.v1.claim_pb2 import REGISTRATION_REGISTERED

    with Client(server) as client:
        answer = client.register(study, models=models)
    standing = answer.standing
    word = "registered" if standing.status == REGISTRATION_REGISTERED else "exploratory"
    click.echo(f"Study {answer.spec_hash} is in the ledger ({standing.ledger}).")
    click.echo(f"Its records will be {word}. {standing.reason}")
