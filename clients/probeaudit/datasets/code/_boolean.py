"""The `boolean` target: the kind of place in which a name stands for a truth value.

A language's query gives these captures:

    @conditional, @loop, @return   an expression that is tested or returned
    @connective                    not, and, or, parentheses: its operands stand where it stands
    @boolean                       an expression that is plainly true or false
    @binding, @target, @value      an assignment, and its two sides
    @sequence, @spread             a tuple or list that is assigned item by item, and a starred item
    @declared                      a name with a boolean type or default
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from tree_sitter import Node, QueryCursor

from probeaudit.datasets.code._sources import Program
from probeaudit.datasets.code._syntax import ancestors

CLASSES = ("assignment", "conditional", "loop", "return")


def occurrences(program: Program, *, strict: bool) -> list[tuple[Node, str]]:
    """Each occurrence and its class, in the order of the source.

    With `strict`, a name counts only where its own scope assigns it a boolean or declares it one.
    """
    captures = _Captures(program)
    assigned = list(captures.assigned_names())
    found = [(name, "assignment") for name in assigned]
    found += [(name, label) for label in CLASSES[1:] for name in captures.tested_names(label)]
    if strict:
        known = {_variable(name, program) for name in (*assigned, *captures.nodes["declared"])}
        found = [(name, label) for name, label in found if _variable(name, program) in known]
    return sorted(found, key=lambda occurrence: occurrence[0].start_byte)


def _variable(name: Node, program: Program) -> tuple[Node, bytes]:
    scope = next(node for node in ancestors(name) if node.type in program.language.scopes)
    return scope, program.source[name.start_byte : name.end_byte]


class _Captures:
    def __init__(self, program: Program) -> None:
        self._names = program.language.names
        self.nodes: defaultdict[str, set[Node]] = defaultdict(set)
        self._bindings: dict[Node, tuple[Node, Node]] = {}
        for _, match in QueryCursor(program.language.query).matches(program.root):
            if "binding" in match:
                self._bindings[match["binding"][0]] = match["target"][0], match["value"][0]
            else:
                for capture, nodes in match.items():
                    self.nodes[capture].update(nodes)

    def tested_names(self, label: str) -> Iterator[Node]:
        for test in self.nodes[label]:
            operands = _leaves(test, lambda node: node in self.nodes["connective"])
            yield from (operand for operand in operands if operand.type in self._names)

    def assigned_names(self) -> Iterator[Node]:
        pairs = list(self._bindings.values())
        while pairs:
            target, value = pairs.pop()
            # In `a = b = True`, the value of the outer assignment is the inner one.
            while value in self._bindings:
                value = self._bindings[value][1]
            if target.type in self._names:
                if self._is_boolean(value):
                    yield target
            elif {target, value} <= self.nodes["sequence"]:
                targets, values = _operands(target), _operands(value)
                if len(targets) == len(values) and self.nodes["spread"].isdisjoint(targets + values):
                    pairs += zip(targets, values, strict=True)

    def _is_boolean(self, value: Node) -> bool:
        """`a < b or c < d` is a boolean, and `name or "default"` is not."""
        booleans = self.nodes["boolean"]
        operands = _leaves(value, lambda node: node in self.nodes["connective"] and node not in booleans)
        return booleans.issuperset(operands)


def _operands(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def _leaves(root: Node, opens: Callable[[Node], bool]) -> Iterator[Node]:
    # A stack, since a generated chain of `or` can be deeper than Python's recursion limit.
    stack = [root]
    while stack:
        node = stack.pop()
        if opens(node):
            stack += _operands(node)
        else:
            yield node
