"""Cuts the text of a row out of its program."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from tree_sitter import Node

from probeaudit.datasets.code._sources import Program
from probeaudit.datasets.code._syntax import descendants, header_end

_MASK = b"<mask>"
_INDENT = re.compile(rb"[ \t]*")


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    replacement: bytes = b""


class Excerpt:
    """A node's source, moved to the left margin."""

    def __init__(self, program: Program, node: Node) -> None:
        self._source = program.source
        self._start = node.start_byte
        self._edits = _dedents(program, node, node.end_byte)
        self.text = _edited(self._source, self._start, node.end_byte, self._edits)

    def span(self, name: Node) -> tuple[int, int]:
        """Where the name is in `text`, in code points."""
        before = self._edits[: bisect_right(self._edits, name.start_byte, key=lambda edit: edit.end)]
        start = len(_edited(self._source, self._start, name.start_byte, before))
        return start, start + len(self._source[name.start_byte : name.end_byte].decode())


def masked_statement(program: Program, statement: Node, name: Node) -> str:
    """A simple statement or a compound one's header, with each identifier spelled like `name` masked."""
    source, end = program.source, header_end(statement, program.language)
    masks = [
        _Edit(node.start_byte, node.end_byte, _MASK)
        for node in descendants(statement, program.language.names, end)
        if source[node.start_byte : node.end_byte] == source[name.start_byte : name.end_byte]
    ]
    return _edited(source, statement.start_byte, end, sorted(masks + _dedents(program, statement, end)))


def _dedents(program: Program, node: Node, end: int) -> list[_Edit]:
    """Takes the first line's indentation off the others, except within a string, whose value it is."""
    source, start = program.source, node.start_byte
    indent = _INDENT.findall(source, source.rfind(b"\n", 0, start) + 1, start)[0]
    if not indent or source.find(b"\n", start, end) < 0:
        return []
    strings = [string.byte_range for string in descendants(node, program.language.strings, end)]
    long_strings = [(first, last) for first, last in strings if b"\n" in source[first:last]]
    return [
        _Edit(line.start() + 1, line.end())
        for line in re.compile(b"\n" + indent).finditer(source, start, end)
        if not any(first <= line.start() < last for first, last in long_strings)
    ]


def _edited(source: bytes, start: int, end: int, edits: Iterable[_Edit]) -> str:
    pieces = []
    for edit in edits:
        pieces += [source[start : edit.start], edit.replacement]
        start = edit.end
    return b"".join([*pieces, source[start:end]]).decode()
