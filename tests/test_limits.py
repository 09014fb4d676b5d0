import gzip
import tracemalloc

import growth
import pytest

from pgchat.retrieval.documents.reading import read_document
from pgchat.text.words import split_words

FACTS = "It belongs to Bob. The key is in Tavirush."


def test_a_10_megabyte_document_and_a_1000_turn_history_are_taken(tiny_chat, tmp_path):
    # Long words, as the time goes by the word.
    (tmp_path / "a.txt").write_text(f"{'x' * 999} " * 10_000 + f"\n\n{FACTS}")
    history = [*["Nobody locks the door."] * 999, "Hello, I am Zyxqor. Where is the key?"]
    result = tiny_chat({"history": history, "document": read_document(tmp_path / "a.txt")})
    assert result["facts"][-1] == "The key is in Tavirush."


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
    facts = growth.reply(tiny_chat, shape, growth.DOCUMENTS[shape](5000))["facts"]
    assert sum(len(split_words(fact)) for fact in facts) == (1 if shape == "endless-word.txt" else 500)


@pytest.mark.parametrize("shape", ["endless-line.txt", "one endless turn"])
def test_memory_grows_no_faster_than_the_text(tiny_chat, shape):
    peaks = []
    for content in map(growth.SHAPES[shape], (4000, 40_000)):
        tracemalloc.start()
        growth.reply(tiny_chat, shape, content)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 20 * peaks[0]
