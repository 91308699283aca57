import pytest

from probeaudit.datasets.rows import read_probe_rows
from probeaudit.errors import InputError
from probeaudit.v1.study_pb2 import Columns


def line(number, form, upos="_", feats="_", misc="_"):
    return f"{number}\t{form}\t_\t{upos}\t_\t{feats}\t_\t_\t_\t{misc}\n"


TREEBANK = "".join(
    [
        "# newdoc id = a\n# sent_id = a1\n# text = I don't, I do\n",
        line(1, "I", "PRON", "Number=Sing"),
        line("2-3", "don't", misc="SpaceAfter=No"),
        line(2, "do", "AUX"),
        line(3, "n't", "PART"),
        line(3.1, "go", "VERB"),
        line(4, ",", "PUNCT"),
        line(5, "I", "PRON", "Case=Nom|Number=Sing"),
        line(6, "do", "AUX"),
        "\n# newdoc id = b\n# sent_id = b1\n# text = du # 10 000\n",
        line("1-2", "du"),
        line(1, "de", "ADP"),
        line(2, "le", "DET", "Number=Plur"),
        line(3, "#", "SYM"),
        line(4, "10 000", "NUM"),
        "\n",
    ]
)


@pytest.fixture
def read(tmp_path):
    def read(content, **columns):
        (tmp_path / "t.conllu").write_bytes(content.encode())
        return read_probe_rows(tmp_path / "t.conllu", Columns(**{"label": "upos"} | columns)).rows

    return read


SAVED = {
    "clean": TREEBANK,
    "bom and crlf": "\ufeff" + TREEBANK.replace("\n", "\r\n"),
    "empty lines": "\n" + TREEBANK.replace("\n\n", "\n\n \n\n"),
    "no last line break": TREEBANK.rstrip(),
    "a comment above": "# Exported today\n\n" + TREEBANK,
    "no text": "".join(each for each in TREEBANK.splitlines(True) if not each.startswith("# text")),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_word_gets_its_own_span(read, form):
    rows = read(SAVED[form])
    assert {row.text for row in rows} == {"I don't, I do", "du # 10 000"}
    assert [(row.id, row.group, row.start, row.end, row.label) for row in rows] == [
        ("a1:1", "a", 0, 1, "PRON"),
        ("a1:2", "a", 2, 4, "AUX"),
        ("a1:3", "a", 4, 7, "PART"),
        ("a1:4", "a", 7, 8, "PUNCT"),
        ("a1:5", "a", 9, 10, "PRON"),
        ("a1:6", "a", 11, 13, "AUX"),
        ("b1:1", "b", 0, 2, "ADP"),
        ("b1:2", "b", 0, 2, "DET"),
        ("b1:3", "b", 3, 4, "SYM"),
        ("b1:4", "b", 5, 11, "NUM"),
    ]


def test_a_feature_can_be_the_label_and_fused_words_left_out(read):
    rows = read(TREEBANK, label="feats.Number", where={"feats.Number": "Sing|Plur"})
    assert [(row.id, row.label) for row in rows] == [("a1:1", "Sing"), ("a1:5", "Sing"), ("b1:2", "Plur")]
    assert {"ADP", "DET"}.isdisjoint(row.label for row in read(TREEBANK, where={"fused": "false"}))


def test_without_documents_the_group_is_the_sentence(read):
    assert {row.group for row in read(TREEBANK.replace("# newdoc id = b\n", ""))} == {"a1", "b1"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("I don't, I", "I don't; I", "line 4: .* has ';' where the word is ','"),
        ("10 000\n", "10 000 more\n", "line 16: .* goes on past the last word"),
        (line(2, "le", "DET", "Number=Plur"), "", "line 16: .* must follow the token 'du'"),
        ("\tSYM\t_", "\tSYM", "line 16: .* lacks a field"),
        ("\tSYM", "\t_", "line 19: 'upos' is empty"),
        ("4\t,", "x\t,", "line 4: .* not a valid ID"),
        ("\n\n#", "\n#", "line 4: .* where the word is 'I'"),
        ("\t", " ", "line 4: .* tabs"),
    ],
)
def test_a_broken_sentence_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TREEBANK.replace(old, new))
