"""A file's row as a sample: its column names, and the lists and numbers in its cells."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...text.samples import FIELDS, document_parts, is_list, misnamed_document
from ...text.turns import read_turns

Sample = dict[str, Any]

_LISTS = ("history", "document", "references")
_TEXTS = (*_LISTS, "response", "reply")
# How a sheet of questions heads its columns. Without a `history`, they are read as that and `response`.
_SHEET_COLUMNS = {"question": "answer", "questions": "answers", "q": "a"}
_QUESTION = "history, as one turn"
_LIST_OPENING = re.compile(r"""\[\s*(?:["'\]]|\{\s*["'])""")
_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# As NumPy prints them, with no commas. Python would read that as one string.
_SPACED_STRINGS = re.compile(rf"\[(?:\s*+(?:{_STRING}))++\s*\]")


class Fields:
    """`columns` maps a field to the file's name for it. Case and spaces in names are ignored."""

    def __init__(self, required: Sequence[str], columns: Mapping[str, str]) -> None:
        self.required, self.columns = required, columns
        own = {plain_name(field): field for field in (*FIELDS, "reply", *required) if field not in columns}
        self._field_of = own | {plain_name(column): field for field, column in columns.items()}
        self._renamed = lru_cache(maxsize=64)(self._rename)

    def is_field(self, name: str) -> bool:
        return plain_name(name) in (*self._field_of, *_SHEET_COLUMNS, *_SHEET_COLUMNS.values())

    def sample(self, row: Any, from_table: bool) -> Sample:
        if not isinstance(row, dict):
            raise ValueError(f"a sample must be an object with fields, not {type(row).__name__}")
        sample = {}
        for name, value in zip(self._renamed(tuple(row)), row.values(), strict=True):
            if name == _QUESTION:  # one turn, however many lines its cell has
                question = _value("response", value, from_table)
                sample["history"] = [question] if question else None
            else:
                sample[name] = _value(name, value, from_table)
        for field in self.required:
            if sample.get(field) is None:
                raise ValueError(f"no `{field}`; its value is empty")
        read_turns(sample.get("history"))
        document_parts(sample.get("document"))
        if not isinstance(sample.get("response"), str | None):
            raise ValueError(f"`response` must be text, not {sample['response']!r:.80}")
        return sample

    def _rename(self, names: tuple[str, ...]) -> list[str]:
        """If another column is read as NAME, the file's own column NAME is kept as `original_NAME`."""
        renamed = [
            self._field_of.get(plain_name(name), f"original_{name}" if name in self.columns else name)
            for name in names
        ]
        if "history" not in self.columns:
            renamed = _as_sheet_of_questions(renamed)
        for field in dict.fromkeys([*self.columns, *self.required]):
            if field not in renamed and not (field == "history" and _QUESTION in renamed):
                hint = f"; --{field}-column names another" if field in FIELDS else ""
                found = ", ".join(map(repr, names))
                raise ValueError(f"no `{self.columns.get(field, field)}`; the row has {found:.300}{hint}")
        if len(set(renamed)) < len(renamed):
            field = max(renamed, key=renamed.count)
            raise ValueError(f"two columns are `{field}`")
        if "history" in self.required and (name := misnamed_document(renamed)):
            raise ValueError(
                f"no `document`; if {name!r} is the document, give --document-column {name!r}, "
                "and if not, add an empty `document`"
            )
        return renamed


def _as_sheet_of_questions(names: list[str]) -> list[str]:
    plain = list(map(plain_name, names))
    question = next((name for name in _SHEET_COLUMNS if name in plain), None)
    if question is None or "history" in names or "speaker" in plain:
        return names
    fields = {question: _QUESTION} | ({} if "response" in names else {_SHEET_COLUMNS[question]: "response"})
    return [fields.get(key, name) for key, name in zip(plain, names, strict=True)]


def plain_name(name: str) -> str:
    return "_".join(re.split(r"[\s_-]+", name.strip().casefold()))


def _value(field: str, value: Any, from_table: bool) -> Any:
    if isinstance(value, float) and math.isnan(value):  # how pandas writes a missing value
        return None
    if field not in _TEXTS:
        return value
    if field == "document" and (named := _named_texts(value)) is not None:
        return named
    value = list(map(_text, value)) if is_list(value) else _text(value)
    if not isinstance(value, str):
        return value
    # Other formats have lists of their own, so text in them is only ever text.
    if from_table and field in _LISTS and (items := list_in(value)) is not None:
        return items
    if from_table and field in ("history", "references"):
        if value.startswith(('["', "['", '[{"', "[{'")):
            raise ValueError(f"`{field}` opens a list but is not valid JSON; is the cell cut off?")
        return [line.strip() for line in re.split(r"[\r\n]", value) if line.strip()]
    if from_table and field == "response":
        return value or None
    return value.replace("\r\n", "\n") if from_table else value


def _named_texts(value: Any) -> dict[str, Any] | None:
    """A mapping from name to text, if the value is one.

    Arrow gives a map as a list of pairs, and a struct with null under each name that only other rows have.
    """
    is_map = isinstance(value, list) and bool(value) and all(isinstance(pair, tuple) for pair in value)
    if not (is_map or isinstance(value, Mapping)):
        return None
    return {name: _text(text) for name, text in dict(value).items() if text is not None}


def _text(value: Any) -> Any:
    """Text for a value such as 1984, which the program that saved it took for a number."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    return str(value).removesuffix(".0")


def list_in(cell: str) -> list[Any] | None:
    """The list that a cell spells in JSON, or as pandas and `datasets` write one."""
    if not _LIST_OPENING.match(cell):
        return None
    if _SPACED_STRINGS.fullmatch(cell):
        cell = f"[{','.join(re.findall(_STRING, cell))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(cell)
        except (ValueError, SyntaxError, TypeError):
            continue
        return list(map(_text, items)) if isinstance(items, list) else None
    return None
