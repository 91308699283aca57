"""`probeaudit data pairs`."""

from pathlib import Path

import click

from probeaudit.cli._options import FILE, json_lines, rows_out_option


@click.command()
@click.argument("task", type=click.Choice(["class-function", "indirect-object"]))
@rows_out_option
@click.option(
    "--probe-rows",
    type=FILE,
    callback=json_lines,
    help="For class-function: also write the prompts as probe rows.",
)
@click.option("--per-template", default=6, show_default=True, help="Pairs from each of the 48 templates.")
@click.option("--seed", default=0, show_default=True, help="Seeds the draws.")
def pairs(task: str, out: Path, probe_rows: Path | None, per_template: int, seed: int) -> None:
    """Make pairs of prompts to patch."""
    # Imported here so that --help does not wait for numpy.
    from probeaudit.datasets import pair_templates
    from probeaudit.datasets.pairs import write_patch_rows
    from probeaudit.datasets.rows import write_probe_rows

    if probe_rows and (task != "class-function" or probe_rows.resolve() == out.resolve()):
        raise click.UsageError("--probe-rows is for class-function, and needs a file other than --out.")
    build = (
        pair_templates.class_function_pairs
        if task == "class-function"
        else pair_templates.indirect_object_pairs
    )
    made = build(per_template=per_template, seed=seed)
    write_patch_rows(made, out)
    click.echo(f"Wrote {len(made):,} pairs to {out}, from {len({pair.group for pair in made})} templates.")
    if probe_rows:
        write_probe_rows(pair_templates.class_function_rows(made), probe_rows)
        click.echo(f"Wrote {2 * len(made):,} rows to {probe_rows}.")
