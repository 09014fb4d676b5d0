import tarfile
from pathlib import Path

import pytest

from pgchat.data_scripts.mix.sources import read_rows
from pgchat.text.phrases import phrase_key

ARCHIVE = Path(__file__).parents[2] / "recipes" / "written_questions.tar.xz"


@pytest.mark.parametrize(("split", "count"), [("train", 6956), ("test", 550)])
def test_the_written_questions_are_credited_and_their_answers_stand_in_their_pages(tmp_path, split, count):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    rows = read_rows(tmp_path / f"written.{split}.jsonl")
    origins = (tmp_path / "written.origins.md").read_text()
    pages = {(row["topic"], name): text for row in rows for name, text in row["document"].items()}
    for source in {source for source, _ in pages}:
        assert f"| {source} |" in origins and (tmp_path / "written.licences" / f"{source}.txt").is_file()
    keys = {page: phrase_key(text) for page, text in pages.items()}
    found = [
        phrase_key(row["answers"][0]) in keys[row["topic"], row["file"]] for row in rows if row["response"]
    ]
    assert len(rows) == count and sum(found) > 0.99 * len(found)
