"""Questions and long texts to time with: those of a given file, or else the project's own."""

import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from questions import read_questions

from pgchat import read_documents
from pgchat.data_scripts.samples.files import Sample, read_samples
from pgchat.text.samples import document_parts
from pgchat.text.units import HEADING, SENTENCE, split_units

ROOT = Path(__file__).parents[1]
_FILE_WORDS = 3000


def folder_questions(path: Path | None) -> list[Sample]:
    """Rows about folders, one folder after another. Without a file, they ask about the manual's headings."""
    if path:
        return sorted(read_questions(path), key=lambda row: row["source"])
    manual = read_documents(ROOT / "docs")
    headings = _units(manual, HEADING)
    return [
        {"history": [f"What should I know about {text.lower()}?"], "document": manual} for text in headings
    ]


def paragraph_questions(path: Path | None) -> Iterator[Sample]:
    """One row for each distinct paragraph of a sample file, and then the same again under a new number.

    Without a file, each paragraph is five of the manual's sentences, and its first is the question.
    """
    if path:
        rows = {"\n\n".join(document_parts(row["document"])): row for row in read_samples(path)}
    else:
        rng, sentences = random.Random(0), _units(read_documents(ROOT / "docs"), SENTENCE)
        draws = (rng.sample(sentences, 5) for _ in range(20_000))
        rows = {" ".join(drawn): {"history": drawn[:1]} for drawn in draws}
    for number, (text, row) in enumerate(cycle(rows.items())):
        document = text if number < len(rows) else f"{text} Copy {number}."
        yield {"history": row["history"], "document": document}


def write_documents(folder: Path, documents: dict[str, str]) -> None:
    for name, text in documents.items():
        (path := folder / Path(name).with_suffix(".md")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def write_folder(folder: Path, path: Path | None, words: int) -> list[list[str]]:
    """Write Markdown files of `words` words in all, and return a history that asks about each paragraph."""
    histories, written = [], 0
    files: dict[int, list[str]] = {}
    for row in paragraph_questions(path):
        if written >= words:
            break
        files.setdefault(written // _FILE_WORDS, []).append(row["document"])
        histories.append(row["history"])
        written += len(row["document"].split())
    write_documents(folder, {str(number): "\n\n".join(paragraphs) for number, paragraphs in files.items()})
    return histories


def _units(documents: dict[str, str], kind: str) -> list[str]:
    return [
        text[unit.start : unit.end]
        for text in documents.values()
        for unit in split_units(text)
        if unit.kind == kind
    ]
