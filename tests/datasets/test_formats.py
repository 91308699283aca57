"""JSON, workbooks, Parquet and Hugging Face datasets give the rows that the same CSV gives."""

import datetime
import json
import zipfile
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from probeaudit.datasets.pairs import read_patch_rows
from probeaudit.datasets.rows import read_probe_rows
from probeaudit.datasets.tables import read_table
from probeaudit.errors import InputError
from probeaudit.studies import load_study
from probeaudit.v1.dataset_pb2 import ProbeRow

ROWS = [
    {"text": " né😀, b; c\n", "label": "NA", "start": 1, "end": 4},
    {"text": "1984", "label": "None", "start": 0, "end": 4},
    {"text": 'say "e"', "label": "01", "start": 0, "end": 3},
]
CLEAN = [ProbeRow(id=str(number), **row) for number, row in enumerate(ROWS, 1)]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FRAME = pd.DataFrame(ROWS)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).write_bytes(content.encode())
    return name


def workbook(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save("rows.xlsx")
    return "rows.xlsx"


def rewritten(name, change):
    with zipfile.ZipFile(name) as source, zipfile.ZipFile("new.xlsx", "w", zipfile.ZIP_DEFLATED) as copy:
        for member in source.namelist():
            content = source.read(member)
            copy.writestr(member, change(content) if member.endswith("sheet1.xml") else content)
    return "new.xlsx"


JSON = {
    "lines": LINES,
    "bom and crlf": "\ufeff" + LINES.replace("\n", "\r\n"),
    "empty rows": "\n" + LINES.replace("\n", '\n\n{}\n{"text": "", "label": null}\n'),
    "key case": LINES.replace('"text"', '" Text"').replace('"label"', '"LABEL"'),
    "indented values": "".join(json.dumps(row, indent=2) for row in ROWS),
    "list": json.dumps(ROWS, indent=1, ensure_ascii=False),
    "list under a key": json.dumps({"version": 2, "data": ROWS}),
    "rows under ids": FRAME.to_json(orient="index"),
    "columns": json.dumps(FRAME.to_dict("list")),
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "records", "split", "table")},
}


@pytest.mark.parametrize("form", JSON)
def test_json_in_each_shape(form):
    assert read_probe_rows(saved("rows.json", JSON[form])).rows == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"train": ROWS, "test": ROWS}), "rows under both 'train' and 'test'"),
        (json.dumps({"text": ["a", "b"], "label": ["x"]}), "differ in length"),
        (json.dumps([ROWS[0], "b"]), "item 2: this is JSON, but not an object"),
        (json.dumps([ROWS[0], {"text": "b"}]), "item 2: 'label' is empty"),
        (LINES.replace("}", "", 1), "line 2: not valid JSON .*in the value from line 1"),
        ("[]", "no rows"),
        ("{}", "no rows"),
    ],
)
def test_ambiguous_json_is_refused(content, message):
    with pytest.raises(InputError, match=f"^rows.json.*{message}"):
        read_probe_rows(saved("rows.json", content))


def as_typed(book):
    """What a spreadsheet makes of 1984 and of 01."""
    book["data"]["A3"] = 1984
    book["data"]["B4"] = 1
    book["data"]["B4"].number_format = "00"


WORKBOOKS = {
    "clean": lambda: workbook(data=GRID),
    "title": lambda: workbook(data=[["Text"], ["Exported", datetime.date(2024, 1, 2)], [], *GRID]),
    "header case": lambda: workbook(data=[[" Text", "LABEL ", "Start", "End"], *GRID[1:]]),
    "empty rows": lambda: workbook(data=[*GRID[:2], [], [None, " "], *GRID[2:]]),
    "empty first column": lambda: workbook(data=[[None, *row] for row in GRID]),
    "repeated header": lambda: workbook(data=[*GRID[:2], GRID[0], *GRID[2:]]),
    "numbers": lambda: workbook(as_typed, data=GRID),
    "other sheets": lambda: workbook(notes=[["key", "value"], ["by", "me"]], data=GRID, empty=[]),
    "hidden sheet": lambda: workbook(
        lambda book: setattr(book["old"], "sheet_state", "hidden"), data=GRID, old=GRID[:2]
    ),
    "named sheet": lambda: workbook(train=GRID[:2], **{"All rows": GRID}) + "#all rows",
    "unused errors": lambda: workbook(data=[[*GRID[0], "note"], *([*row, "#N/A"] for row in GRID[1:])]),
    "wrong size": lambda: rewritten(workbook(data=GRID), lambda xml: xml.replace(b"A1:D4", b"A1:B2")),
}


@pytest.mark.parametrize("form", WORKBOOKS)
def test_a_workbook_as_people_keep_it(form):
    assert read_probe_rows(WORKBOOKS[form]()).rows == CLEAN


def test_a_workbooks_dates_escapes_and_calculated_formulas():
    rows = [["a", "b"], [datetime.datetime(2024, 1, 2), "x_x000D_\ny"], [True, "=UPPER(1)"]]
    name = rewritten(
        workbook(data=rows),
        lambda xml: xml.replace(b'<c r="B3">', b'<c r="B3" t="str">').replace(b"<v />", b"<v>Z</v>"),
    )
    assert read_table(name).texts("a") == ["2024-01-02", "true"]
    assert read_table(name).texts("b") == ["x\r\ny", "Z"]


def second_row(text="b", label="y", start=0):
    return workbook(data=[GRID[0], GRID[1], [], [text, label, start, 1]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: workbook(train=GRID, test=GRID), "sheets 'train', 'test'.*'rows.xlsx#train'"),
        (lambda: workbook(train=GRID) + "#dev", "no sheet 'dev'. Name one of train"),
        (lambda: workbook(data=[]), "no rows"),
        (lambda: second_row(label="#N/A"), "row 4: 'label' is the spreadsheet's error #N/A"),
        (lambda: second_row(start="=1-1"), "row 4: 'start' is a formula that was never calculated"),
        (lambda: second_row(text=datetime.date(2024, 3, 1)), "row 4: 'text' .* format the column as text"),
        (lambda: second_row(text=0.5), "row 4: 'text' is 0.5, which is not text"),
        (lambda: second_row(start=datetime.date(2024, 3, 1)), "row 4: 'start' .* not an offset"),
        (lambda: saved("rows.xlsx", "text,label\n"), "is no .xlsx workbook"),
        (lambda: rewritten(second_row(), lambda xml: xml[:-40]), "damaged"),
        (lambda: rewritten(second_row(), lambda xml: xml + b" " * (1 << 27)), "unpacks to .* the limit"),
        (lambda: rewritten(second_row(), lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml), "damaged"),
        (lambda: saved("rows.parquet", "text,label\n"), "is no Parquet file"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        read_probe_rows(make())


def test_a_study_and_pairs_can_name_a_sheet(tmp_path):
    pairs = [["Pairs, version 2"], ["clean", "corrupt", "answer", "foil"], ["a b", "a c", " d", " e"]]
    workbook(data=GRID, pairs=pairs)
    study = load_study(saved("study.yaml", "model: m\nprobe:\n  data: rows.xlsx#data\n"))
    assert read_probe_rows(study.probe.data).rows == CLEAN
    assert read_patch_rows("rows.xlsx").rows[0].answer == " d"


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.rename(columns=lambda name: f" {name.upper()}"),
        lambda frame: frame.astype({"label": "category", "start": "float32"}),
        lambda frame: frame.reindex([0, 7, 1, 2]),
        lambda frame: frame.set_index("label"),
    ],
)
def test_a_dataframe_and_its_parquet_file(change):
    change(FRAME).to_parquet("rows.parquet")
    assert read_probe_rows("rows.parquet").rows == read_probe_rows(change(FRAME)).rows == CLEAN


def hub_dataset(labels):
    features = datasets.Dataset.from_list(ROWS).features | {
        "label": datasets.ClassLabel(names=["01", "NA", "None"])
    }
    rows = [row | {"label": label} for row, label in zip(ROWS, labels, strict=True)]
    return datasets.Dataset.from_list(rows, datasets.Features(features))


def test_a_hub_datasets_classes_have_their_names():
    dataset = hub_dataset([1, 2, 0])
    dataset.to_parquet("rows.parquet")
    for source in (
        dataset,
        dataset.with_format("numpy", columns=["label"]),
        dataset.select([2, 1, 0]).select([2, 1, 0]),
        dataset.to_iterable_dataset(),
        "rows.parquet",
    ):
        assert read_probe_rows(source).rows == CLEAN


def test_withheld_labels_and_several_splits_are_refused():
    with pytest.raises(InputError, match=r"row 3: 'label' is -1.*withheld"):
        read_probe_rows(hub_dataset([1, 2, -1]))
    with pytest.raises(InputError, match=r"from a DatasetDict.*one split"):
        read_probe_rows(datasets.DatasetDict(train=hub_dataset([1, 2, 0])))


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.conllu", "rows.xlsx", "rows.parquet"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate((1 << 30) + 1)
    with pytest.raises(InputError, match="the limit is 1,073,741,824"):
        read_table(name)


def test_a_small_parquet_file_of_too_many_cells_is_refused():
    pq.write_table(pa.table({"text": pa.nulls(20_000_001)}), "rows.parquet")
    with pytest.raises(InputError, match="limit of 20,000,000 cells"):
        read_table("rows.parquet")
