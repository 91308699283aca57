import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from probeaudit.cli.data import data
from probeaudit.datasets.code import label_code
from probeaudit.datasets.rows import read_probe_rows
from probeaudit.errors import InputError

EACH_CLASS = "def f{n}(a, b):\n    ok = True\n    while a:\n        if b:\n            return ok\n"


@pytest.fixture
def label(tmp_path):
    def label(source, **options):
        (tmp_path / "p.py").write_bytes(source if isinstance(source, bytes) else source.encode())
        return label_code([tmp_path / "p.py"], target="boolean", **options).rows

    return label


@pytest.fixture
def project(tmp_path):
    for name in ("a/m.py", "b/m.py", "top.py"):
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(EACH_CLASS.format(n=n) for n in range(5)))
    return tmp_path / "project"


def found(rows):
    return " ".join(f"{row.text[row.start : row.end]}:{row.label}" for row in rows)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = True; b = 1; c = x < y; d = not x", "a:assignment c:assignment d:assignment"),
        ("a = x or y; b = (x < 1 or isinstance(x, y)); c = len(x)", "b:assignment"),
        ("a = b = False; self.c = True; d[e] = True; f(g=True)", "a:assignment b:assignment"),
        ("a, b = 0, True; c, d, e = *x, True, *y", "b:assignment"),
        ("if (a := x > 1): pass", "a:assignment"),
        ("if a and not (b or c.d) or e(f): pass\nelif g: pass", "a:conditional b:conditional g:conditional"),
        ("x = a if b else c", "b:conditional"),
        ("x = (a if  # why\n b  # so\n else c)", "b:conditional"),
        ("x = [a for a in b if c]", "c:conditional"),
        ("while not done and n > 0: pass", "done:loop"),
        ("def f():\n return a\n return b, c\n return not d\n return e + 1", "a:return d:return"),
        ("'if a: b = True'  # while c:\nassert d\nif e: pass", "e:conditional"),
    ],
)
def test_the_boolean_rule(label, source, expected):
    assert found(label(source)) == expected


def test_strict_needs_evidence_in_the_same_scope(label):
    source = (
        "def f(a: bool, b=False, c=0):\n d = c > 1\n if a or b or c:\n  return d\n return c\n"
        "def g(d):\n return d\n"
    )
    assert found(label(source, strict=True)) == "d:assignment a:conditional b:conditional d:return"
    assert len(label(source)) == 7


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_a_method_is_dedented_but_its_strings_are_not(label, line_end, indent):
    source = 'class A:\n>@x\n>def f(é):\n>>s = """😀\n>>two"""\n# left\n>>def g():\n>>>"ü"; return é\n'
    [row] = label("\ufeff" + source.replace(">", indent).replace("\n", line_end))
    expected = 'def f(é):\n>s = """😀\n>>two"""\n# left\n>def g():\n>>"ü"; return é'.replace(">", indent)
    assert (row.text, row.start, row.end) == (expected, len(expected) - 1, len(expected))
    assert row.id == f"p.py:8:{3 * len(indent) + 13}"


def test_code_outside_functions_gets_its_own_statement(label):
    rows = label("import x\nfor i in x:\n    if i: pass\nclass A:\n    y = 1\n    on = True\n")
    assert [row.text for row in rows] == ["for i in x:\n    if i: pass", "on = True"]


def test_a_coding_line_is_honoured(label):
    assert found(label("# coding: latin-1\ncafé = True\n".encode("latin-1"))) == "café:assignment"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("if i and is_in(i, ii):  # i\n    go(i)", "if <mask> and is_in(<mask>, ii):"),
        ("if 0: pass\nelif f or f'f':\n    pass\nelse: pass", "elif <mask> or f'f':"),
        ("def f():\n    while (a and\n           b()): pass", "while (<mask> and\n       b()):"),
        ("def f():\n    x = 1; return x  # x", "return <mask>"),
        ("match x:\n    case 1 if a: pass", "case 1 if <mask>:"),
        ("@cache(1 if a else 2)\ndef f(): pass", "@cache(1 if <mask> else 2)"),
    ],
)
def test_the_masked_statement(label, source, expected):
    [row] = label(source)
    assert row.views == {"masked_statement": expected}


def test_a_very_long_chain_is_labelled(label):
    assert found(label("x = " + " or ".join(["a < 1"] * 1500))) == "x:assignment"


def test_what_is_skipped_is_counted(project):
    (project / "broken.py").write_text("ok = True\ndef (:\n")
    (project / "binary.py").write_bytes(b"ok = True\0")
    (project / "latin.py").write_bytes(b"ok = True\n\n\n# \xe9\n")
    (project / "huge.py").write_text("ok = True\n" * 100_001)
    (project / "gone.py").symlink_to(project / "nowhere")
    (project / "notes.txt").write_text("ok = True")
    (project / "long.py").write_text(f"ok = {'x' * 200} > 1")
    (project / ".venv").mkdir()
    (project / ".venv" / "lib.py").write_text("ok = True")
    labelled = label_code([project, project / "top.py"], target="boolean", max_chars=100)
    assert Counter(row.group for row in labelled.rows) == {"a/m.py": 20, "b/m.py": 20, "top.py": 20}
    assert {reason.split()[0]: count for reason, count in labelled.skipped.items()} == dict.fromkeys(
        ["unparseable", "binary", "undecodable", "huge", "unreadable", "files", "folders", "occurrences"], 1
    )


def test_sampling_is_seeded_and_capped(project):
    def rows(**options):
        return label_code(project, target="boolean", **options).rows

    assert list(Counter(row.label for row in rows(per_class=4)).values()) == [4] * 4
    assert list(Counter(row.group for row in rows(per_file=3)).values()) == [3] * 3
    assert len(rows(per_class=4, sample=10)) == 10
    assert rows(sample=10) == rows(sample=10) != rows(sample=10, seed=1)
    assert all(row in rows() for row in rows(sample=10))


def test_ids_do_not_depend_on_where_the_folder_is(project):
    before = label_code(project, target="boolean").rows
    assert label_code(project.rename(project.with_name("moved")), target="boolean").rows == before


def test_stdlib_leaves_out_tests_and_packages(project, monkeypatch):
    (project / "a").rename(project / "test")
    (project / "b").rename(project / "site-packages")
    monkeypatch.setattr("sysconfig.get_path", {"stdlib": project}.get)
    assert {row.group for row in label_code(target="boolean", stdlib=True).rows} == {"top.py"}


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ([], {}, "give either"),
        (["p.py"], {"stdlib": True}, "give either"),
        (["gone.py"], {}, "gone.py: there is no such file"),
        (["p.rb"], {}, "p.rb: cannot tell the language"),
        (["p.py"], {}, "found no `boolean` occurrence"),
        (["p.py"], {"target": "colour"}, "no target 'colour'"),
        (["p.py"], {"sample": 0}, "sample is 0"),
    ],
)
def test_bad_arguments(tmp_path, paths, options, message):
    (tmp_path / "p.py").write_text("x = 1")
    (tmp_path / "p.rb").write_text("x = true")
    with pytest.raises(InputError, match=message):
        label_code([tmp_path / path for path in paths], **{"target": "boolean"} | options)


def test_the_command_writes_rows_and_reports(project, tmp_path):
    (project / "broken.py").write_text("def (:")
    out = tmp_path / "out" / "rows.jsonl"
    arguments = ["code", str(project), "--target", "boolean", "--per-class", "2", "--seed", "3"]
    result = CliRunner().invoke(data, [*arguments, "--out", str(out)])
    assert read_probe_rows(out).rows == label_code(project, target="boolean", per_class=2, seed=3).rows
    assert "loop 2 of 15" in " ".join(result.output.split())
    assert "Skipped unparseable files: 1" in result.output


def test_the_command_does_not_write_over_source(project):
    source = project / "top.py"
    result = CliRunner().invoke(data, ["code", str(project), "--target", "boolean", "--out", str(source)])
    assert result.exit_code == 2
    assert source.read_text().startswith("def ")


def test_help_needs_no_heavy_import():
    check = "import sys, probeaudit.cli.data; sys.exit(bool({'numpy', 'tree_sitter'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
