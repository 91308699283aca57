import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeaudit.datasets.tables import read_table
from probeaudit.errors import InputError

CLEAN = 'text,label,score\n"a, b; c",NA,0.5\nd,None,2\n"say ""e""",01,-1\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(name)

    return read


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": 'text;label;score\n"a, b; c";NA;0,5\nd;None;2\n"say ""e""";01;-1\n',
    "tabs": 'text\tlabel\tscore\na, b; c\tNA\t0.5\nd\tNone\t2\nsay "e"\t01\t-1\n',
    "header case": CLEAN.replace("text,label,score", " Text ,LABEL, Score"),
    "empty rows": "\n" + CLEAN.replace("\nd", "\n,,\n\nd") + ",,\n",
    "title": "Results\n\n" + CLEAN,
    "title with another separator": "Results; second run,,\n" + CLEAN,
    "title of as many cells": 'Exported,today,"by me\n' + CLEAN,
    "title that says text": "Text\nThe text, and its label\n" + CLEAN,
    "comma in a name": 'text;label;score;kg, net\n"a, b; c";NA;0,5;1\nd;None;2;1\n"say ""e""";01;-1;1\n',
    "quoted header": CLEAN.replace("text,label,score", '"text","label","score"'),
    "separator line": "sep=,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "saved index": ',text,label,score\n0,"a, b; c",NA,0.5\n1,d,None,2\n2,"say ""e""",01,-1\n',
    "repeated header": CLEAN.replace("\nd", "\ntext,label,score\nd"),
    "padded": 'label, text, score\nNA, "a, b; c", 0.5\nNone, d, 2\n01, "say ""e""", -1\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_as_the_clean_file(read, form):
    table = read(SAVED[form])
    assert table.texts("text") == ["a, b; c", "d", 'say "e"']
    assert table.texts("label") == ["NA", "None", "01"]
    assert table.numbers("score") == [0.5, 2, -1]


@settings(deadline=None, max_examples=150)
@given(
    st.lists(st.text(',;\t|"\n\r a\u2028').map("<{}>".format), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_library_writes_is_never_misread(tmp_path_factory, texts, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("text", "label"), *((text, "x") for text in texts)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(content.getvalue().encode())
    try:
        assert read_table(path).texts("text") == texts
    except InputError as error:
        assert separator == "\t"
        assert "look like rows" in error.message


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.csv", "a,b\n1,2\n1,2,3\n", "line 3: this row has 3 cells, but the header on line 1 has 2"),
        ("rows.csv", "a,b,c\n1,2,3\n1,2\n", "line 3: this row has 2 cells"),
        ("rows.csv", 'a,b\n1,2\n"open,2\n3,4\n', "line 3: a quote .* is not closed"),
        ("rows.tsv", 'a\tb\n"x\t1\ny\t2\nz"\t3\n', "line 2: a quote .* runs on to line 4"),
        ("rows.csv", "a,b,a\n1,2,3\n", "2 columns called 'a'"),
        ("rows.csv", "a,b\n", "no rows"),
        ("rows.csv", "", "no rows"),
        ("rows.csv", "a,b\né,1\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("rows.csv", "a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("rows.jsonl", '{"a": 1}\n\n{"a": 1,}\n', "line 3: not valid JSON"),
        ("rows.jsonl", '{"a": 1, "a": 2}\n', "line 1: the key 'a' appears twice"),
        ("rows.jsonl", '{"a": 1}\n[2]\n', "line 2: this is JSON, but not an object"),
        ("rows.jsonl", "[" * 100_000, "too deep"),
        ("rows.jsonl", '{"a": "x\\ud83d"}\n', "line 1: 'a' holds half of a character"),
        ("rows.jsonl", '{"a": true}\n{"a": 1}\n', "line 2: 'a' is 1 here, but true or false"),
        ("rows.jsonl", '{"a": [1], "b": 2}\n', "not text"),
        ("rows.jsonl", '{"a": 1}\n{"b": 1}\n', "line 2: 'a' is empty.*columns are 'a', 'b'"),
        ("rows.jsonl", '{"A": 1, " a": 1}\n', "could mean"),
        ("rows.csv", "b,c\n1,2\n", "no column 'a'. The columns are 'b', 'c'"),
        ("rows.xls", "PK", "cannot tell the format"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_named_with_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read(content, name).texts("a")


def test_one_column_needs_no_separator(read):
    assert read('Text\na; b\n"c, d"\n').texts("text") == ["a; b", "c, d"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot read"):
        read_table(tmp_path / "gone.csv")


def test_where_counts_the_lines_of_the_file(read):
    table = read('Title\n\ntext,label\n"a\nb",x\n\nc,y\n')
    assert [table.where(index) for index in range(len(table))] == ["rows.csv, line 4", "rows.csv, line 7"]
    assert read_table([{"a": 1}, {"a": None}, {"a": 2}]).where(1) == "row 3"


def test_a_row_that_only_looks_like_the_header_is_data(read):
    assert read("a,b\na,b\nb,a\n").texts("a") == ["a", "b"]


def test_long_cells_and_unicode_line_separators(read):
    assert read(f"a,b\n{'x' * 300_000},1\n").texts("a") == ["x" * 300_000]
    assert read('{"a": "x\u2028y\x85z"}\r\n', "rows.jsonl").texts("a") == ["x\u2028y\x85z"]


def test_a_whole_number_is_one_label_however_it_was_stored(read):
    assert read('{"a": 1}\n{"a": 1.0}\n{"a": "1.0"}\n', "rows.jsonl").texts("a") == ["1", "1", "1.0"]
    assert read("a,b\n1,x\n1.0,x\n1.10,x\n").texts("a") == ["1", "1", "1.10"]
    assert read_table([{"a": np.int64(1)}, {"a": np.float32(1)}]).texts("a") == ["1", "1"]
    assert read_table([{"a": np.True_}, {"a": False}]).texts("a") == ["true", "false"]


@pytest.mark.parametrize("cell", ["1,234", "inf", "NaN", "50%", "", "1e999"])
def test_a_number_is_never_guessed(read, cell):
    with pytest.raises(InputError, match="line 3: 'a' is"):
        read(f"a;b\n1;x\n{cell};x\n").numbers("a")


def test_true_and_false_are_scores(read):
    assert read("a,b\nTRUE,x\nfalse,x\n").numbers("a") == [1, 0]


@pytest.mark.parametrize("dtype", ["float64", "Int64", "object"])
def test_a_gap_in_a_dataframe_is_no_label(dtype):
    frame = pd.DataFrame({"a": pd.Series([1, None], dtype=dtype), "b": ["x", "y"]})
    with pytest.raises(InputError, match=r"^row 2: 'a' is empty.*keep_default_na"):
        read_table(frame).texts("a")
    assert read_table(frame.dropna()).texts("a") == ["1"]


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"group": ["p", "q"], "a": [1, 2]}).set_index("group")
    assert read_table(frame).texts("group") == ["p", "q"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1, 2]}, "cannot read rows from a dict"),
        ([("x", 1)], "row 1: this is a tuple"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns called 'a'"),
    ],
)
def test_other_objects_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_reading_needs_no_pandas():
    check = "import sys, probeaudit.datasets.rows; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
