"""Reading replies, DSTC7 references and lists of keys, and joining them into rows to score."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ..data_scripts.samples.dataset_rows import is_dataset
from ..data_scripts.samples.files import SUFFIXES, Sample, read_samples, suffix_of
from ..data_scripts.samples.text_lines import numbered_lines
from ..files.reading import located
from .report import are_questions
from .scoring import check_rows

# The second reference is the organisers' "human" system, so their scorer takes the next in its place.
_HUMAN_SYSTEM = 1
_REFERENCES_PER_ITEM = 6


def read_references(path: Path) -> dict[str, list[str]]:
    """For each hash of a `test.refs`, the six references that the official scorer uses."""
    references: dict[str, list[str]] = {}
    for number, (key, *cells) in _tab_separated(path):
        if not cells or not all("|" in cell for cell in cells):
            raise ValueError(f"{path}, line {number}: expected a hash, then `score|reference` columns")
        texts = [cell.split("|")[1] for cell in cells]
        indices = [index % len(texts) for index in range(_REFERENCES_PER_ITEM)]
        chosen = [texts[(index + 1) % len(texts) if index == _HUMAN_SYSTEM else index] for index in indices]
        if references.setdefault(key, chosen) != chosen:
            raise ValueError(f"{path}, line {number}: {key} already has other references")
    if not references:
        raise ValueError(f"{path} has no references")
    return references


def read_keys(path: Path) -> list[str]:
    keys = list(dict.fromkeys(cells[0].strip() for _, cells in _tab_separated(path)))
    if not keys:
        raise ValueError(f"{path} has no keys")
    return keys


def read_replies(
    path: Path,
    references: Mapping[str, Sequence[str]] | None = None,
    keys: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Sample]:
    """The rows to score: those in `keys`, else those in `references`, else all."""
    is_submission = suffix_of(path) not in SUFFIXES or (suffix_of(path) == ".tsv" and references is not None)
    if is_dataset(path) or not is_submission:
        by_id = references is not None or keys is not None
        rows = list(read_samples(path, ("id",) if by_id else (), columns))
    elif references is None:
        raise ValueError(f"{path} is read as a DSTC7 submission, which needs --refs")
    else:
        rows = list(_submission_rows(path))
    with located(path):
        if references is not None:
            rows = _with_references(rows, references, list(references) if keys is None else keys)
        elif keys is not None:
            rows = [row for group in _grouped(rows, keys).values() for row in group]
        if not are_questions(rows):
            check_rows(rows)
    return rows


def _submission_rows(path: Path) -> Iterator[Sample]:
    for number, cells in _tab_separated(path):
        if len(cells) < 2:
            raise ValueError(f"{path}, line {number}: expected a hash and a reply, separated by tabs")
        yield {"id": cells[0], "reply": cells[-1]}


def _with_references(
    rows: list[Sample], references: Mapping[str, Sequence[str]], keys: Sequence[str]
) -> list[Sample]:
    _require_all(keys, references, "references")
    joined = []
    for key, (row, *repeats) in _grouped(rows, keys).items():
        if any(repeat.get("reply") != row.get("reply") for repeat in repeats):
            raise ValueError(f"item {key} has several different replies")
        joined.append(row | {"references": references[key]})
    return joined


def _grouped(rows: list[Sample], keys: Sequence[str]) -> dict[str, list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for row in rows:
        groups.setdefault(str(row["id"]), []).append(row)
    _require_all(keys, groups, "reply")
    return {key: groups[key] for key in keys}


def _require_all(keys: Sequence[str], present: Collection[str], what: str) -> None:
    if missing := [key for key in keys if key not in present]:
        raise ValueError(f"no {what} for {len(missing)} of the {len(keys)} scored items, first {missing[0]}")


def _tab_separated(path: Path) -> Iterator[tuple[int, list[str]]]:
    return ((number, line.split("\t")) for number, line in numbered_lines(path))
