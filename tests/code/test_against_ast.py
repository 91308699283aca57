"""Holds the tree-sitter labeller against one built on Python's own parser, on real code."""

import ast
import sysconfig
from pathlib import Path

import pytest

from probeaudit.datasets.code import label_code
from tests.code import marked
from tests.code.ast_labeller import by_ast

STDLIB = Path(sysconfig.get_path("stdlib"))


@pytest.mark.parametrize("target", marked.TARGETS)
@pytest.mark.parametrize("name", ["argparse.py", "dataclasses.py"])
def test_labels_and_spans_agree_with_ast(name, target):
    rows = label_code(STDLIB / name, target=target, max_chars=10**6).rows
    assert len(rows) > 30
    ours = {(position, name): label for position, name, label in marked.described(rows)}
    assert ours == by_ast((STDLIB / name).read_text(encoding="utf-8"), target)


@pytest.mark.parametrize("target", marked.TARGETS)
def test_the_ast_labeller_gives_the_expected_labels(target):
    expected = {(position, name): label for position, name, label in marked.expected("python", target)}
    assert by_ast(marked.source("python"), target) == expected


def test_dedented_functions_mean_what_they_did():
    originals = set()
    for node in ast.walk(ast.parse((STDLIB / "argparse.py").read_bytes())):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
            originals.add(ast.dump(node))
    rows = label_code(STDLIB / "argparse.py", target="boolean").rows
    texts = {row.text for row in rows if row.text[:4] == "def "}
    assert len(texts) > 20
    assert {ast.dump(ast.parse(text).body[0]) for text in texts} <= originals
