"""`probeaudit data code`."""

from collections import Counter
from pathlib import Path

import click

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--target", required=True, type=click.Choice(["boolean"]), help="What to label.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .jsonl file to write."
)
@click.option("--stdlib", is_flag=True, help="Label the installed standard library, in place of PATH.")
@click.option("--strict", is_flag=True, help="Keep only names that their scope shows to be booleans.")
@click.option("--max-chars", type=_COUNT, metavar="N", help="Skip texts longer than this.")
@click.option("--per-file", type=_COUNT, metavar="N", help="Draw at most N rows from each file.")
@click.option("--per-class", type=_COUNT, metavar="N", help="Then at most N rows of each class.")
@click.option("--sample", type=_COUNT, metavar="N", help="Then at most N rows in all.")
@click.option("--seed", default=0, show_default=True, help="Seeds the draws.")
def code(
    paths: tuple[Path, ...],
    target: str,
    out: Path,
    stdlib: bool,
    strict: bool,
    max_chars: int | None,
    per_file: int | None,
    per_class: int | None,
    sample: int | None,
    seed: int,
) -> None:
    """Label the names in Python files or folders, one row for each occurrence."""
    # Imported here so that --help does not wait for numpy and the grammars.
    from probeaudit.datasets.code import label_code
    from probeaudit.datasets.rows import write_probe_rows

    if out.suffix.lower() != ".jsonl":
        raise click.BadParameter("rows are JSON Lines, so end the name in .jsonl.", param_hint="--out")
    labelled = label_code(
        paths,
        target=target,
        stdlib=stdlib,
        strict=strict,
        max_chars=max_chars,
        per_file=per_file,
        per_class=per_class,
        sample=sample,
        seed=seed,
    )
    write_probe_rows(labelled.rows, out)

    written = Counter(row.label for row in labelled.rows)
    groups = len({row.group for row in labelled.rows})
    click.echo(
        f"Wrote {len(labelled.rows):,} rows to {out}, from {groups:,} of {labelled.files:,} parsed files."
    )
    for label, found in labelled.found.items():
        click.echo(f"  {label:<12} {written[label]:>7,} of {found:,}")
    for reason, count in sorted(labelled.skipped.items()):
        click.echo(f"Skipped {reason}: {count:,}")


COMMANDS = [code]
