"""`probeaudit schema`."""

from importlib.resources import files

import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of a study file, for an editor."""
    click.echo((files("probeaudit") / "study.schema.json").read_text("utf-8"), nl=False)
