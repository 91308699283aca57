"""The `boolean` target: the kind of place in which a name stands for a truth value.

@conditional, @loop, @return   an expression that is tested or returned
@connective                    not, and, or, parentheses: its operands stand where it stands
@boolean                       an expression that is plainly true or false
@declared                      a name with a boolean type or default
"""

from tree_sitter import Node

from probeaudit.datasets.code._scopes import Scopes
from probeaudit.datasets.code._syntax import Syntax, leaves

CLASSES = ("assignment", "conditional", "loop", "return")


def labels(scopes: Scopes, *, strict: bool) -> dict[Node, str]:
    """Each occurrence and its class.

    With `strict`, a name counts only if its variable is assigned a boolean or declared one.
    """
    syntax = scopes.syntax
    nodes = syntax.nodes
    assigned = [target for target, value in syntax.assignments() if _is_boolean(syntax, value)]
    found = dict.fromkeys(assigned, "assignment")
    for label in CLASSES[1:]:
        operands = leaves(nodes[label], nodes["connective"].__contains__)
        found |= dict.fromkeys(nodes["name"].intersection(operands), label)
    known = {scopes.entities.get(name) for name in (*assigned, *syntax.bound("declared"))} - {None}
    return {
        name: label
        for name, label in found.items()
        if name not in nodes["ignore"] and (not strict or scopes.entities.get(name) in known)
    }


def _is_boolean(syntax: Syntax, value: Node) -> bool:
    """`a < b or c < d` is a boolean, and `name or "default"` is not."""
    booleans, connectives = syntax.nodes["boolean"], syntax.nodes["connective"]
    return booleans.issuperset(leaves([value], lambda node: node in connectives and node not in booleans))
