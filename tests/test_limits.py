import gc
import gzip
import itertools
import sys
import tracemalloc

import growth
import numpy as np
import pytest

from pgchat.retrieval.documents.reading import read_document
from pgchat.retrieval.index import index_document
from pgchat.text.words import split_words

FACTS = "It belongs to Bob. The key is in Tavirush."


def test_a_fact_is_found_in_a_10_megabyte_document_after_a_1000_turn_history(tiny_chat, tmp_path):
    prose = growth.english(10_000_000)
    assert len(prose) == 10_000_000 and len(prose.split()) > 1_500_000
    middle = prose.index("\n\n", len(prose) // 2)
    (tmp_path / "a.txt").write_text(f"{prose[:middle]}\n\n{FACTS}{prose[middle:]}")
    history = [*["Nobody locks doors."] * 999, "Hello, key please?"]
    result = tiny_chat({"history": history, "document": read_document(tmp_path / "a.txt")})
    assert "The key is in Tavirush." in result["facts"]


def test_past_the_limits_nothing_is_split(tiny_chat, tmp_path, monkeypatch):
    monkeypatch.setattr("pgchat.retrieval.index.split_sentences", pytest.fail)
    text = "a" * 20_000_001
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.encode(), 1))
    with pytest.raises(ValueError, match=r"a\.txt\.gz: the document is over the limit of 20,000,000"):
        read_document(tmp_path / "a.txt.gz")
    with pytest.raises(ValueError, match="`document` is over the limit"):
        tiny_chat({"history": "Hi", "document": [text[:99], text[99:]]})
    monkeypatch.undo()
    with pytest.raises(ValueError, match="100,001 turns, over the limit of 100,000"):
        tiny_chat({"history": ["Hi"] * 100_001, "document": FACTS})


@pytest.mark.parametrize("shape", growth.DOCUMENTS)
def test_a_document_of_any_shape_gives_at_most_500_tokens_of_facts(tiny_chat, shape):
    facts = tiny_chat(growth.sample(shape, growth.DOCUMENTS[shape](5000)))["facts"]
    assert sum(len(split_words(fact)) for fact in facts) == (1 if shape == "endless-word.txt" else 500)


def calls_and_memory(chat, shape, size):
    """Function calls and peak bytes to read an input and encode it. Both repeat, unlike a time."""
    content, calls = growth.SHAPES[shape](size), itertools.count()
    # A first run fills the caches of words, whose state would otherwise depend on earlier tests.
    chat.preprocess(growth.sample(shape, content))
    index_document.cache_clear()
    gc.collect()
    tracemalloc.start()
    sys.setprofile(lambda *_: next(calls))
    try:
        chat.preprocess(growth.sample(shape, content))
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return np.array([next(calls), peak])


@pytest.mark.parametrize("shape", growth.SHAPES)
def test_ten_times_the_text_takes_about_ten_times_the_work_and_memory(tiny_chat, shape):
    small, large = (calls_and_memory(tiny_chat, shape, size) for size in (5000, 50_000))
    assert all(large <= 12 * small), large / small
