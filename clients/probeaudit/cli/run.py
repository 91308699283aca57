"""`probeaudit run`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from probeaudit.results import Result


def _writable(_context: click.Context, _option: click.Parameter, folder: Path) -> Path:
    """Finds out now, not after the study."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise click.BadParameter(f"{nearest} is not a folder that can be written to.")
    return folder


study_argument = click.argument("study", type=click.Path(path_type=Path))
out_option = click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_writable,
    help="The folder for claims.json, report.html and the evidence.",
)
SERVER_HELP = "A server's HOST:PORT. PROBEAUDIT_TOKEN holds your token, and PROBEAUDIT_CA its certificate."
server_option = click.option(
    "--server", metavar="ADDRESS", envvar="PROBEAUDIT_SERVER", show_envvar=True, help=SERVER_HELP
)
model_option = click.option(
    "--model",
    "models",
    metavar="NAME",
    multiple=True,
    help="Use this model in place of the study's. May be repeated.",
)


@click.command()
@study_argument
@out_option
@model_option
@server_option
def run(study: Path, out: Path, models: tuple[str, ...], server: str | None) -> None:
    """Run a study file, here or on a server, and print its claims."""
    from probeaudit.client import Client
    from probeaudit.report.terminal import progress_bars

    with Client(server) as client, progress_bars() as show:
        result = client.run(study, models=models, on_progress=show)
    deliver(result, out)


def deliver(result: "Result", out: Path) -> None:
    from probeaudit.report.terminal import print_claims
    from probeaudit.results import REPORT_FILE

    result.save(out)
    print_claims(result.claims)
    usage = result.findings.usage
    click.echo(
        f"{usage.extracted_sites:,} sites extracted in {usage.forward_passes:,} forward passes, "
        f"{usage.cached_sites:,} from the cache. Report: {out / REPORT_FILE}"
    )
