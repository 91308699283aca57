"""Errors as one message and an exit status: 2 for bad input, 130 for Ctrl-C, else 1."""

from typing import Any

import click


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        from probeaudit.errors import InputError, ProbeAuditError

        try:
            return super().invoke(context)
        except ProbeAuditError as error:
            hint = f" Try again in {max(error.retry_after, 1):.0f} s." if error.retry_after else ""
            click.echo(f"Error: {error}{hint}", err=True)
            context.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            context.exit(130)
