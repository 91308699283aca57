"""Holds the tree-sitter labeller against one built on Python's own parser, on real code."""

import ast
import sysconfig
from pathlib import Path

import pytest

from probeaudit.datasets.code import label_code

STDLIB = Path(sysconfig.get_path("stdlib"))
PREDICATES = {"all", "any", "bool", "callable", "hasattr", "isinstance", "issubclass"}


def operands(node):
    match node:
        case ast.Name():
            return [node]
        case ast.UnaryOp(op=ast.Not()):
            return operands(node.operand)
        case ast.BoolOp():
            return [name for value in node.values for name in operands(value)]
    return []


def is_boolean(node):
    match node:
        case ast.Constant(value=bool()) | ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name in PREDICATES
        case ast.BoolOp():
            return all(map(is_boolean, node.values))
    return False


def assigned(target, value):
    match target, value:
        case ast.Name(), _ if is_boolean(value):
            return [target]
        case (ast.Tuple(left) | ast.List(left), ast.Tuple(right) | ast.List(right)):
            if len(left) == len(right) and not any(isinstance(item, ast.Starred) for item in left + right):
                return [name for pair in zip(left, right, strict=True) for name in assigned(*pair)]
    return []


def labelled(node):
    match node:
        case ast.If() | ast.IfExp():
            return "conditional", operands(node.test)
        case ast.comprehension():
            return "conditional", [name for test in node.ifs for name in operands(test)]
        case ast.match_case():
            return "conditional", operands(node.guard)
        case ast.While():
            return "loop", operands(node.test)
        case ast.Return():
            return "return", operands(node.value)
        case ast.Assign():
            return "assignment", [name for target in node.targets for name in assigned(target, node.value)]
        case ast.AnnAssign() | ast.NamedExpr():
            return "assignment", assigned(node.target, node.value)
    return None, []


def by_ast(path):
    lines = path.read_bytes().splitlines()
    for label, names in map(labelled, ast.walk(ast.parse(path.read_bytes()))):
        for name in names:
            column = len(lines[name.lineno - 1][: name.col_offset].decode())
            yield f"{path.name}:{name.lineno}:{column + 1}", name.id, label


@pytest.mark.parametrize("name", ["argparse.py", "dataclasses.py", "tarfile.py", "asyncio/base_events.py"])
def test_labels_and_spans_agree_with_ast(name):
    rows = label_code(STDLIB / name, target="boolean").rows
    assert len(rows) > 30
    assert {(row.id, row.text[row.start : row.end], row.label) for row in rows} == set(by_ast(STDLIB / name))


@pytest.mark.parametrize("name", ["argparse.py", "tarfile.py"])
def test_dedented_functions_mean_what_they_did(name):
    originals = set()
    for node in ast.walk(ast.parse((STDLIB / name).read_bytes())):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
            originals.add(ast.dump(node))
    texts = {row.text for row in label_code(STDLIB / name, target="boolean").rows if row.text[:4] == "def "}
    assert len(texts) > 20
    assert {ast.dump(ast.parse(text).body[0]) for text in texts} <= originals
