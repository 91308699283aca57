"""Finds the parts of a syntax tree that lie around a name."""

from collections.abc import Iterator, Set
from itertools import pairwise

from tree_sitter import Node

from probeaudit.datasets.code._languages import Language


def ancestors(node: Node) -> Iterator[Node]:
    """From the parent up to the root."""
    while parent := node.parent:
        yield parent
        node = parent


def descendants(root: Node, types: Set[str], end: int) -> Iterator[Node]:
    """The outermost nodes of these types that start before the byte `end`, in the order of the source."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in types:
            yield node
        else:
            stack += [child for child in reversed(node.named_children) if child.start_byte < end]


def surroundings(name: Node, language: Language) -> tuple[Node, Node]:
    """The name's unit and its statement.

    The unit is the outermost function around it. Outside any function, it is the statement of the
    module or class body that holds it.
    """
    path = [*reversed(list(ancestors(name))), name]
    statements = [
        node
        for parent, node in pairwise(path)
        if parent.type in language.blocks or node.type in language.clauses
    ]
    functions = [node for node in statements if node.type in language.functions]
    classes = [place for place, node in enumerate(statements[:-1]) if node.type in language.classes]
    unit = functions[0] if functions else statements[classes[-1] + 1 if classes else 0]
    return unit, statements[-1]


def header_end(statement: Node, language: Language) -> int:
    """The byte at which a compound statement's header ends, or a simple statement does."""
    end = statement.start_byte
    for child in statement.children:
        if child.type in language.blocks:
            return end
        if not child.is_extra:
            end = child.end_byte
    return end
