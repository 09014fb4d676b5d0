import csv
import datetime
import gzip
import io
import json
from pathlib import Path

import datasets
import openpyxl
import pandas
import pyarrow.parquet
import pytest
from toys import write_jsonl

from pgchat.data_scripts.samples import files as sample_files
from pgchat.data_scripts.samples import tables
from pgchat.data_scripts.samples.files import read_samples
from pgchat.text import samples as samples_pgchat

ROWS = [
    {"history": ["Hi", 'Who is "Zoë"?'], "document": "Line one,\nline; two.", "response": "NA", "tag": "x"},
    {"history": [], "document": "[1] cites.", "response": "1984", "tag": "history"},
]
HEADER = list(ROWS[0])
CELLS = [[json.dumps(row["history"]), *list(row.values())[1:]] for row in ROWS]


def table(rows, delimiter=",", encoding="utf-8", **options):
    csv.writer(file := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return file.getvalue().encode(encoding)


def workbook(*sheets, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(tmp_path, name, content, *arguments, **options):
    (tmp_path / name).write_bytes(content)
    return list(read_samples(tmp_path / name, *arguments, **options))


JSON_LINES = "\r\n\r\n".join(map(json.dumps, ROWS)).encode("utf-8-sig")
UNTIDY = [["History"], [], [" History", "DOCUMENT ", "Response", "tag"], CELLS[0], [""] * 4, CELLS[1], []]
SAME = {
    "plain.jsonl": JSON_LINES,
    "list.json": json.dumps(ROWS, ensure_ascii=False).encode("utf-16"),
    "lines.json": JSON_LINES,
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}).encode(),
    "typed.json": json.dumps(ROWS).replace('"1984"', "1984").replace('"document"', '"Document"').encode(),
    "plain.parquet": pandas.DataFrame(ROWS).to_parquet(),
    "plain.csv": table([HEADER, *CELLS], encoding="utf-8-sig"),
    "excel.csv": b"sep=;\r\n" + table([HEADER, *CELLS], ";", "cp1252"),
    "untidy.CSV": table(UNTIDY, ";"),
    "titled.csv": b"Chats, of, March, 2024\r\n" + table([HEADER, *CELLS]),
    "spaced.csv": table([HEADER, *CELLS], quoting=csv.QUOTE_ALL).replace(b'","', b'", "'),
    "joined.csv": table([HEADER, CELLS[0], HEADER, CELLS[1]]).replace(b"\r\n", b",\r\n"),
    "pandas.csv": pandas.DataFrame(ROWS).to_csv(index=False).encode(),
    "numpy.csv": datasets.Dataset.from_list(ROWS).to_pandas().to_csv(index=False).encode(),
    "lines.tsv": table([HEADER, *(["\r\n".join(r["history"]), *list(r.values())[1:]] for r in ROWS)], "\t"),
    "unicode.tsv": table(UNTIDY, "\t", "utf-16"),
    "untidy.xlsx": workbook([["Read me"]], [[1984 if c == "1984" else c for c in row] for row in UNTIDY]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_samples(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == ROWS
    assert read(tmp_path, f"{name}.gz", gzip.compress(SAME[name])) == ROWS
    assert read(tmp_path, f"{name}.gz", SAME[name], required=()) == ROWS


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (0.5, "0%", "50%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (4.5, "[$€-407]0.00", "€4.50"),
        (7, "000", "007"),
        (4.75, "0.##", "4.75"),
        (1200, "#,##0.##", "1,200"),
        (2.5, "0.0#", "2.5"),
        (50, '0"%"', "50%"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (datetime.date(1984, 1, 2), "d/m/yy", "1984-01-02"),
    ],
)
def test_a_workbook_s_numbers_read_as_they_were_typed(tmp_path, value, style, text):
    def edit(sheet):
        sheet["B2"].number_format = style

    (row,) = read(tmp_path, "a.xlsx", workbook([["history", "response"], ["Hi", value]], edit=edit))
    assert row["response"] == text


def test_a_merged_document_belongs_to_each_of_its_rows(tmp_path):
    rows = [["history", "document"], ["Who?", "Text."], ["When?"]]
    content = workbook(rows, edit=lambda sheet: sheet.merge_cells("B2:B3"))
    assert [row["document"] for row in read(tmp_path, "a.xlsx", content)] == ["Text.", "Text."]


def test_a_formatted_empty_cell_adds_no_rows(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(tables, "shown", lambda cell: shown.append(cell) or cell.value)
    content = workbook([["history"], ["Hi"]], edit=lambda sheet: setattr(sheet["Z900"], "number_format", "0"))
    assert read(tmp_path, "a.xlsx", content) == [{"history": ["Hi"]}]
    assert {cell.coordinate for cell in shown} == {"A1", "A2"}


def test_a_dataset_of_csv_files_keeps_its_numbers_as_written(tmp_path):
    (tmp_path / "train.csv").write_text("history,response\nCode?,007\nPrice?,4.50\n")
    assert [row["response"] for row in read_samples(tmp_path)] == ["007", "4.50"]


def test_other_columns_can_be_named_and_none_is_lost(tmp_path):
    content = b"Export of May\nMy Question;context;history\nWho?;Text.;old\n"
    assert read(tmp_path, "a.csv", content, columns={"history": "my question", "document": "context"}) == [
        {"history": ["Who?"], "document": "Text.", "original_history": "old"}
    ]
    with pytest.raises(ValueError, match="no `passage`; the row has 'My Question', 'context'"):
        read(tmp_path, "a.csv", content, columns={"document": "passage"})


def test_any_required_columns_find_their_header(tmp_path):
    content = b"Chats\n\nConversation;Speaker;Text\n1;Ann;\n"
    assert read(tmp_path, "a.csv", content, ("conversation", "speaker", "text")) == [
        {"conversation": "1", "speaker": "Ann", "text": ""}
    ]


def test_a_dataset_s_split_gives_the_same_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for folder in ("splits", "table"):
        (tmp_path / folder).mkdir()
    write_jsonl(tmp_path / "splits/train.jsonl", ROWS[:1])
    write_jsonl(tmp_path / "splits/test.jsonl", ROWS)
    (tmp_path / "table/train.csv").write_bytes(SAME["plain.csv"])
    datasets.Dataset.from_list(ROWS).save_to_disk("saved")
    for source in ("hf:splits:test", "hf:splits:default:test", "table", "saved"):
        assert list(read_samples(Path(source))) == ROWS
    with pytest.raises(ValueError, match=r"splits \(train, test\), as in hf:splits:train"):
        list(read_samples(Path("splits")))


REFUSED = [
    ("a.jsonl", b'{"history": "a"}\n\n{"history": ', "row 3: cut off or not JSON"),
    ("a.jsonl", b'{"turns": []}', "row 1: no `history`; the row has 'turns'; --history-column"),
    ("a.jsonl", b"[1]", "must be an object"),
    ("a.jsonl", b'{"history": "a", "response": ["b"]}', "`response` must be text"),
    ("a.jsonl", '{"history": "a"}'.encode("utf-16"), "line 1: not UTF-8"),
    ("a.jsonl", b'{"history": ["a", "b", "c", "d"]}', "4 turns, over the limit of 3"),
    ("a.jsonl", b'{"history": "a", "document": ["123456", "789012"]}', "over the limit of 10 characters"),
    ("a.json", b'[{"history": "a"}, {"hist', "cut off or not JSON"),
    ("a.csv", b"Title\n\nhistory,id\na,b\nc,d,e", "row 5: it has more cells"),
    ("a.csv", b'history,id\na,b\nc,"d', "row 3: cut off"),
    ("a.csv", b'history\n"[""a"", ""b"', "row 2: `history` opens a list"),
    ("a.csv", b'history\n"[""a"", b""]"', "row 2: `history` opens a list but is not valid JSON"),
    ("a.tsv", b'history\tdocument\n"Who?\ta\nHow long?\t6"\n', "fewer cells"),
    ("a.csv", b"prompt;topic\nWho?;history", "no `history`; the row has 'prompt', 'topic'"),
    ("a.csv", b"history,documnet\na,b", "--document-column 'documnet'"),
    ("a.csv", b"history,context\na,b", "--document-column 'context'"),
    ("a.csv", b"history,History\na,b", "two columns are `history`"),
    ("a.csv", b"history,tag,tag\na,b,c", "two columns named 'tag'"),
    ("a.csv", SAME["untidy.xlsx"], "binary"),
    ("a.csv.gz", gzip.compress(b"\n" * 2_000_000), "over 1 MB"),
    ("a.jsonl.gz", gzip.compress(b'{"history": "a"}\n')[:-9], "cut off"),
    ("a.xlsx", SAME["untidy.xlsx"][:-99], "cut off"),
    ("a.xlsx", workbook([HEADER], [HEADER]), "all hold samples"),
    ("a.parquet", SAME["plain.parquet"][:-9], "not Parquet"),
    ("a.doc", b"", "must end in"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_bad_file_is_named_with_its_cause(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(sample_files, "_MAX_FILE_BYTES", 10**6)
    monkeypatch.setattr("pgchat.text.turns.MAX_TURNS", 3)
    monkeypatch.setattr(samples_pgchat, "MAX_CHARACTERS", 10)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_named_documents_and_chat_messages_are_read_from_json_and_parquet(tmp_path):
    history = [{"role": "system", "content": None}, {"role": "user", "content": "Hi"}]
    rows = [{"history": history, "document": named} for named in ({"a.md": "A", "b.md": "B"}, {"c.md": "C"})]
    assert read(tmp_path, "a.json", json.dumps(rows).encode()) == rows
    assert read(tmp_path, "struct.parquet", pandas.DataFrame(rows).to_parquet()) == rows
    maps = pyarrow.array([row["document"] for row in rows], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    pyarrow.parquet.write_table(
        pyarrow.table({"history": [history] * 2, "document": maps}), tmp_path / "map.parquet"
    )
    assert list(read_samples(tmp_path / "map.parquet")) == rows


@pytest.mark.parametrize("text", ['[{"name": "Ann"}]', '["a", "b"]', "[]"])
def test_json_text_that_looks_like_a_list_is_text(tmp_path, text):
    row = {"history": text, "document": text, "references": text}
    assert read(tmp_path, "a.jsonl", json.dumps(row).encode()) == [row]


def test_a_sheet_of_questions_needs_no_column_options(tmp_path):
    rows = [["Our FAQ"], ["Topic", "Question", "Answer"], ["Fees", "Hi.\nHow much?", 35], ["", "Pool?", ""]]
    for name, content in (("a.csv", table(rows)), ("a.xlsx", workbook([["Read me"]], rows))):
        assert read(tmp_path, name, content) == [
            {"Topic": "Fees", "history": ["Hi.\nHow much?"], "response": "35"},
            {"Topic": "", "history": ["Pool?"], "response": None},
        ]
    own = {"history": ["Hi"], "question": "kept", "answer": "kept"}
    assert read(tmp_path, "a.json", json.dumps([own]).encode()) == [own]
