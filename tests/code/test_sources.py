import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from probeaudit.cli.data_code import code
from probeaudit.datasets.code import label_code
from probeaudit.datasets.rows import read_probe_rows
from probeaudit.errors import InputError
from tests.code.marked import described

EACH_CLASS = "def f{n}(a, b):\n    ok = True\n    while a:\n        if b:\n            return ok\n"


@pytest.fixture
def project(tmp_path):
    for name in ("a/m.py", "b/m.py", "top.py"):
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(EACH_CLASS.format(n=n) for n in range(5)))
    return tmp_path / "project"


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
    assert Counter(row.group for row in labelled.rows) == {"a/m": 20, "b/m": 20, "top": 20}
    assert {reason.split()[0]: count for reason, count in labelled.skipped.items()} == dict.fromkeys(
        ["unparseable", "binary", "undecodable", "huge", "unreadable", "files", "folders", "occurrences"], 1
    )


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("p.c", "#define EACH(i) for (i = 0; i < 9; i++)\nint f(int i) { return i; }", "in a macro"),
        ("p.py", "def f(a):\n    if a:\n        b = 1\n      return a", "unparseable"),
        ("p.py", "def f(a):\n    b = 1\n        return a", "unparseable"),
        ("p.h", "class A { int x; };", "unparseable"),
        ("p.py", "def f(a):\nreturn a", "unparseable"),
        ("p.java", "class A { int f(int a) { return a } }", "unparseable"),
        ("p.js", "function f(a) { return a; }".ljust(10**6 + 1), "huge"),
        ("p.js", f"function f(a) {{ {' ' * 10**4} return a; }}", "over 10000 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_code_that_could_be_mislabelled_or_is_too_long_is_skipped(project, name, source, reason):
    (project / name).write_text(source)
    labelled = label_code(project, target="boolean")
    assert [count for skipped, count in labelled.skipped.items() if reason in skipped] == [1]
    assert len(labelled.rows) == 60


def test_files_that_differ_only_in_their_ending_are_one_problem(project):
    (project / "top.cpp").write_text("bool f(bool a) { return a; }")
    (project / "top.h").write_text("class A { bool f(bool a) { return a; } };")
    rows = label_code(project, target="boolean", languages=["C++"]).rows
    assert [(row.group, dict(row.attributes)) for row in rows] == [
        ("top", {"language": "cpp", "problem": "top", "program": program, "name": "a"})
        for program in ("top.cpp", "top.h")
    ]


def test_headers_alone_are_cpp_when_that_is_asked_for(tmp_path):
    (tmp_path / "a.h").write_text("class A { bool f(bool a) { return a; } };")
    assert label_code(tmp_path, target="boolean", languages="cpp").programs == {"cpp": 1}


def test_sampling_is_seeded_and_capped(project):
    def rows(**options):
        return label_code(project, target="boolean", **options).rows

    assert list(Counter(row.label for row in rows(per_class=4)).values()) == [4] * 4
    assert list(Counter(row.group for row in rows(per_program=3)).values()) == [3] * 3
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
    assert {row.group for row in label_code(target="boolean", stdlib=True).rows} == {"top"}


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ([], {}, "give either"),
        (["p.py"], {"stdlib": True}, "give either"),
        (["gone.py"], {}, "gone.py: there is no such file"),
        (["p.rb"], {}, "p.rb: cannot tell the language"),
        (["p.py"], {}, "found no `boolean` occurrence"),
        (["p.py"], {"target": "colour"}, "no target 'colour'"),
        (["p.py"], {"target": "iterator"}, "found no `iterator` occurrence"),
        (["p.py"], {"languages": ["ruby"]}, "no language 'ruby'"),
        (["p.py"], {"rename": "verbs"}, "no renaming scheme 'verbs'"),
        (["p.py"], {"target": "index", "strict": True}, "belongs to the `boolean` target"),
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
    arguments = [str(project), "--target", "boolean", "--per-class", "2", "--seed", "3"]
    result = CliRunner().invoke(code, [*arguments, "--out", str(out)])
    expected = label_code(project, target="boolean", per_class=2, seed=3).rows
    assert described(read_probe_rows(out).rows) == described(expected)
    assert "loop 2 of 15" in " ".join(result.output.split())
    assert "Skipped unparseable programs: 1" in result.output


def test_the_command_does_not_write_over_source(project):
    source = project / "top.py"
    result = CliRunner().invoke(code, [str(project), "--target", "boolean", "--out", str(source)])
    assert result.exit_code == 2
    assert source.read_text().startswith("def ")


def test_help_needs_no_heavy_import():
    check = "import sys, probeaudit.cli.main; sys.exit(bool({'numpy', 'tree_sitter'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
