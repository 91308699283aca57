"""`probeaudit run`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probeaudit.cli.rows_flags import ROWS_HELP, Command, study_flags, study_of

if TYPE_CHECKING:
    from probeaudit.results import Result


def writable(place: Path) -> Path:
    """Finds out now, not after the study."""
    nearest = next(each for each in (place.absolute(), *place.absolute().parents) if os.path.exists(each))  # noqa: PTH110
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise click.BadParameter(f"{nearest} is not a folder that can be written to.", param_hint="--out")
    return place


def _out_option(*, required: bool) -> Callable[[Command], Command]:
    return click.option(
        "--out",
        required=required,
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        callback=lambda _context, _option, folder: folder and writable(folder),
        help="The folder for claims.json, report.html and the evidence."
        + ("" if required else " Default: rows-result, for rows.csv or rows.yaml."),
    )


study_argument = click.argument("study", type=click.Path(path_type=Path))
out_option = _out_option(required=True)
SERVER_HELP = "A server's HOST:PORT. PROBEAUDIT_TOKEN holds your token, and PROBEAUDIT_CA its certificate."
server_option = click.option(
    "--server", metavar="ADDRESS", envvar="PROBEAUDIT_SERVER", show_envvar=True, help=SERVER_HELP
)
model_option = click.option(
    "--model",
    "models",
    metavar="NAME",
    multiple=True,
    help="A hub id or a folder, in place of any that the study names. May be repeated.",
)


@click.command(epilog=ROWS_HELP)
@model_option
@_out_option(required=False)
@study_flags
@server_option
def run(file: Path, out: Path | None, models: tuple[str, ...], server: str | None, **flags: Any) -> None:
    """Run a study file, or probe a file of rows, and print the claims."""
    from probeaudit.client import Client
    from probeaudit.report.terminal import progress_bars

    study, data = study_of(file, models, flags)
    out = out or writable(Path(f"{file.stem}-result"))
    with Client(server) as client, progress_bars() as show:
        result = client.run(study, data, models=models, on_progress=show)
    deliver(result, out)


def deliver(result: "Result", out: Path) -> None:
    from probeaudit.report.terminal import print_findings
    from probeaudit.results import REPORT_FILE

    result.save(out)
    print_findings(result.findings)
    usage = result.findings.usage
    work = f"{usage.forward_tokens:,} tokens in {usage.forward_passes:,} forward passes."
    if usage.extracted_sites or usage.cached_sites:
        work += f" {usage.extracted_sites:,} sites extracted, {usage.cached_sites:,} from the cache."
    click.echo(f"{work} Report: {out / REPORT_FILE}")
