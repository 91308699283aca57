"""The Python interface and the commands' flags as lines of text, each a way that a program may use them.

Run as a script, it adds today's lines to the promised ones. A test holds that none is lost.
"""

import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click

from probeaudit import datasets
from probeaudit.cli.main import main as client
from probeaudit_services.cli.main import main as server

PROMISED = Path(__file__).parents[1] / "tests" / "promised-interface.txt"
_WHOLE = ("probeaudit.errors", "probeaudit.probes")
"""Public without an `__all__`."""


def interface() -> set[str]:
    readers = [each.name for each in pkgutil.iter_modules(datasets.__path__, "probeaudit.datasets.")]
    lines = {*_command("probeaudit", client), *_command("probeaudit-server", server)}
    for module in map(import_module, ["probeaudit", "probeaudit.studies", *readers, *_WHOLE]):
        own = [name for name, it in vars(module).items() if inspect.getmodule(it) is module]
        for name in own if module.__name__ in _WHOLE else getattr(module, "__all__", ()):
            lines.update(_python(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def _python(name: str, thing: object) -> Iterator[str]:
    if "._" in name:
        return
    yield name
    function = thing.__init__ if inspect.isclass(thing) else thing
    if inspect.isfunction(function) or inspect.ismethod(function):
        yield from _calls(name, inspect.signature(function))
    if inspect.isclass(thing):
        for member in vars(thing):
            yield from _python(f"{name}.{member}", getattr(thing, member))


def _calls(name: str, signature: inspect.Signature) -> Iterator[str]:
    """The shortest call, and each argument by its name and at its place."""
    named = [
        each
        for each in signature.parameters.values()
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    yield f"{name}({', '.join(each.name for each in named if each.default is each.empty)})"
    for place, each in enumerate(named):
        yield f"{name} {each.name}" + ("" if each.kind == each.KEYWORD_ONLY else f" at {place}")


def _command(name: str, command: click.Command) -> Iterator[str]:
    yield " ".join([name, *(each.opts[0] for each in command.params if each.required)])
    for each in command.params:
        if isinstance(each, click.Option):
            yield from (f"{name} [{flag}]" for flag in (*each.opts, *each.secondary_opts))
    if isinstance(command, click.Group):
        for word, child in command.commands.items():
            if not child.hidden:
                yield from _command(f"{name} {word}", child)


if __name__ == "__main__":
    kept = {*PROMISED.read_text().splitlines(), *interface()}
    PROMISED.write_text("".join(f"{line}\n" for line in sorted(kept)))
