"""Renames what can be renamed without changing what the program does.

@dynamic       reaches variables by a name that is computed, as `eval` does
@fixed         text whose words must keep their meaning, such as a macro's body
@member        may name a variable or class that lies outside every function
@keyword       may name a parameter
@keyword.any   may name every parameter
@shorthand     a name that is also a property's key
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from probeaudit.datasets.code._excerpts import Edit, edited
from probeaudit.datasets.code._schemes import CAVEATS, draw
from probeaudit.datasets.code._scopes import Entity, Kind, Scopes
from probeaudit.datasets.code._syntax import Name, Syntax, UnusableError

_WORD = re.compile(r"\w+")
_CHANGED = "programs that renaming would change"


def rename(
    scopes: Scopes, labels: Mapping[Node, str], classes: Sequence[str], *, scheme: str, seed: str
) -> tuple[Syntax, dict[Node, Name]]:
    """The renamed program, and the new name in place of each that was renamed.

    Classes are renamed where they have labels, since their old names would give those away.
    """
    syntax = scopes.syntax
    if syntax.nodes["dynamic"]:
        raise UnusableError("programs that reach variables by name at run time")
    kinds = {Kind.VARIABLE, Kind.CLASS} if "class" in classes else {Kind.VARIABLE}
    free = {entity for entity in scopes.entities.values() if entity.kind in kinds} - set(_pinned(scopes))
    old = [name for name in syntax.names if scopes.entities.get(name.node) in free]

    pools = dict.fromkeys(free, 0)
    for name in reversed(old):
        if name.node in labels:
            pools[scopes.entities[name.node]] = classes.index(labels[name.node])
    rest = edited(syntax.source, 0, len(syntax.source), (Edit(name.start, name.end, b" ") for name in old))
    words = set(_WORD.findall(rest))
    taken = words | {word.lower() for word in words} if syntax.language.folds_class_names else words
    spellings = draw(scheme, pools, classes=len(classes), taken=taken, seed=seed)

    edits = []
    for name in old:
        key = f"{name.spelling}: " if name.node in syntax.nodes["shorthand"] else ""
        edits.append(Edit(name.start, name.end, (key + spellings[scopes.entities[name.node]]).encode()))
    try:
        renamed = Syntax(syntax.language, edited(syntax.source, 0, len(syntax.source), edits).encode())
    except UnusableError:
        raise UnusableError(_CHANGED) from None
    if len(renamed.names) != len(syntax.names) or (
        scheme not in CAVEATS and _structure(Scopes(renamed)) != _structure(scopes)
    ):
        raise UnusableError(_CHANGED)
    new = {before.node: after for before, after in zip(syntax.names, renamed.names, strict=True)}
    return renamed, {name.node: new[name.node] for name in old}


def _structure(scopes: Scopes) -> list[int]:
    """Which names stand for the same thing."""
    numbers: dict[Entity | None, int] = {None: 0}
    return [numbers.setdefault(scopes.entities.get(name.node), len(numbers)) for name in scopes.syntax.names]


def _pinned(scopes: Scopes) -> Iterator[Entity]:
    """What something other than its own occurrences may refer to by name."""
    syntax, nodes = scopes.syntax, scopes.syntax.nodes

    def words(capture: str) -> set[str]:
        texts = (syntax.source[node.start_byte : node.end_byte].decode() for node in nodes[capture])
        return {word for text in texts for word in _WORD.findall(text)}

    fixed, members, keywords = words("fixed"), words("member"), words("keyword")
    declarations = syntax.bound("variable") | syntax.bound("hoisted")
    seen = set()
    for name in syntax.names:
        entity = scopes.entities.get(name.node)
        if name.node in nodes["ignore"] or name.node in nodes["type"]:
            continue
        if entity is None:
            # It may be an inherited field, or the built-in that a global later hides.
            members.add(name.spelling)
        elif entity.scope.is_class and syntax.language.hides_class_bodies:
            # In a class body, `size = size` reads the variable outside.
            if name.node not in declarations and name.node not in nodes["symbol"]:
                fixed.add(name.spelling)
        elif scopes.hides_predefined(entity) and entity not in seen and name.node not in declarations:
            yield entity
        seen.add(entity)
    for entity in set(scopes.entities.values()):
        if (
            entity.spelling in fixed
            or (entity.spelling in members and entity.scope.function is scopes.file)
            or (entity.is_parameter and (entity.spelling in keywords or nodes["keyword.any"]))
        ):
            yield entity
