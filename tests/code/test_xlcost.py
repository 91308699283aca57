import json

import pytest

from probeaudit.datasets.code import label_code
from probeaudit.errors import InputError
from tests.code import marked
from tests.code.xlcost_form import tokenised, translation, write_corpus, write_pair_file

LOOP = "for i in x : NEW_LINE INDENT f ( i ) NEW_LINE DEDENT"


def problems(rows, language):
    return {row.group for row in rows if row.attributes["language"] == language}


def write_titled(file, titles):
    file.parent.mkdir(exist_ok=True)
    lines = [
        {"text": f"{title} | Driver Code", "code": f"{LOOP} g ( {n} )"} for n, title in enumerate(titles)
    ]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def test_programs_come_back_as_they_were_written(tmp_path):
    rows = label_code(write_corpus(tmp_path, [7]), target="iterator").rows
    assert {row.attributes["language"]: row.text for row in rows} == {
        language: translation(language) for language in marked.SUFFIXES
    }
    assert {(row.group, row.attributes["problem"]) for row in rows} == {("7", "7")}
    assert len({row.id for row in rows}) == len(rows)


@pytest.mark.parametrize("language", marked.SUFFIXES)
def test_labels_survive_the_tokenised_form(tmp_path, language):
    file = write_pair_file(tmp_path, language, {1: tokenised(language, marked.source(language))})
    for target in marked.TARGETS:
        found = marked.described(label_code(file, target=target).rows)
        assert [row[1:] for row in found] == [row[1:] for row in marked.expected(language, target)]


@pytest.mark.parametrize(
    ("language", "line", "expected"),
    [
        ("c", "int f ( int a ) { if ( ( long ) a == 1 a > 2 ) return a ; }", "if ((long) a == 1 || a > 2)"),
        ("php", "< ? php if ( ! $ a $ b ) echo 1 ;", "if (!$a || $b)"),
        ("javascript", "let a = 1 let b = a ++ if ( a ) f ( b )", "let a = 1\nlet b = a++\nif (a)\n"),
        ("c", 'int f ( int a ) { printf ( " a ▁ b " return a ; }', 'printf("a b");\n'),
        ("csharp", "class A { class B { } ; bool F ( bool a ) { return a ; } }", "    }\n\n    bool F"),
    ],
)
def test_what_the_tokenizer_lost_is_restored(tmp_path, language, line, expected):
    rows = label_code(write_pair_file(tmp_path, language, {1: line}), target="boolean").rows
    assert expected in rows[0].text


def test_a_gap_that_may_be_a_bitwise_or_is_not_guessed(tmp_path):
    lines = {1: "int f ( int a , int b ) { return ( a b ) ; }", 2: "int f ( int a ) { return a ; }"}
    labelled = label_code(write_pair_file(tmp_path, "c", lines), target="boolean")
    assert (problems(labelled.rows, "c"), labelled.skipped) == ({"2"}, {"unparseable programs": 1})


def test_a_program_in_several_pair_folders_is_taken_once(tmp_path):
    write_pair_file(tmp_path, "python", {1: LOOP, 2: LOOP}, other="java")
    write_pair_file(tmp_path, "python", {2: LOOP, 3: LOOP}, other="php")
    labelled = label_code(tmp_path, target="iterator")
    assert [row.id for row in labelled.rows] == [f"python/{n}:{at}" for n in "123" for at in ("1:5", "2:7")]
    assert not labelled.skipped


def test_languages_share_their_sample_of_problems(tmp_path):
    write_pair_file(tmp_path, "python", dict.fromkeys(range(40), LOOP))
    write_pair_file(tmp_path, "php", dict.fromkeys(range(30, 60), "< ? php foreach ( $ a as $ b ) ;"))

    def rows(**options):
        return label_code(tmp_path, target="iterator", **{"problems": 5} | options).rows

    assert len(problems(rows(), "php")) == 5
    assert problems(rows(), "php") == problems(rows(), "python") == problems(rows(languages="php"), "php")
    assert problems(rows(), "php") != problems(rows(seed=1), "php")
    assert len(problems(rows(problems=12), "php") & problems(rows(problems=12), "python")) == 10


def test_the_hugging_face_form_is_grouped_by_title(tmp_path):
    file = write_titled(tmp_path / "Python-program-level" / "valid.json", ["Sum", "Sum\u00a0", "Sort"])
    labelled = label_code(tmp_path, target="iterator")
    assert (problems(labelled.rows, "python"), labelled.programs) == ({"Sum", "Sort"}, {"python": 3})
    moved = file.rename(tmp_path / "valid.json")
    assert label_code(moved, target="iterator", languages="python").rows == labelled.rows
    with pytest.raises(InputError, match="give one --language"):
        label_code(moved, target="iterator")


def test_ids_and_titles_are_never_mixed(tmp_path):
    write_titled(tmp_path / "Python-program-level" / "valid.json", ["Sum"])
    write_pair_file(tmp_path, "python", {1: LOOP})
    labelled = label_code(tmp_path, target="iterator")
    assert (problems(labelled.rows, "python"), list(labelled.skipped.values())) == ({"1"}, [1])


def test_files_saved_on_windows_give_the_same_rows(tmp_path):
    before = label_code(write_corpus(tmp_path, [1, 2]), target="index").rows
    for file in tmp_path.glob("*/*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert label_code(tmp_path, target="index").rows == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n", "has 1 lines, but val-Python-C-tok.py has 2"),
        ("", "has 0 lines"),
        ("1-Python-1\n1-Python-2\n", "line 1: '1-Python-1' is not a problem's number"),
        ("1\n1\n", "problem 1 has two programs"),
        (None, "val-Python-map.jsonl, which is missing"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, content, message):
    map_file = write_pair_file(tmp_path, "python", {1: LOOP, 2: "x = 1"}).with_name("val-Python-map.jsonl")
    map_file.unlink()
    if content is not None:
        map_file.write_text(content)
    with pytest.raises(InputError, match=message):
        label_code(tmp_path, target="iterator")
