import numpy as np
import pytest
from tiny_reader import tiny_reader_chat

from pgchat import read_documents
from pgchat.retrieval import hybrid
from pgchat.retrieval.context import Collection
from pgchat.retrieval.embedder import Embedder
from pgchat.retrieval.hybrid import FEATURE_WEIGHTS, HybridRetriever, Scorer
from pgchat.text.query import Query

CODES = [f"Door {number} opens with the code k{number}x." for number in range(40)]
MANUAL = "".join(f"# Part {number}\n\n{text}\n\n" for number, text in enumerate(CODES))


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return tiny_reader_chat(tmp_path_factory.mktemp("reader")).processor.hybrid.embedder


@pytest.fixture
def embedded(monkeypatch):
    """The texts of the passages that get embedded, under a limit that MANUAL is over."""
    monkeypatch.setattr(hybrid, "_MAX_EMBEDDED_CHARACTERS", 500)
    monkeypatch.setattr(hybrid, "_EMBEDDED_FOR_A_TURN", 4)
    texts, passages = [], Embedder.passages

    def counting(self, windows):
        texts.extend(window.text for window in windows if window.units)
        return passages(self, windows)

    monkeypatch.setattr(Embedder, "passages", counting)
    return texts


def features(index, embedder, turns, text):
    unit = list(map(index.outline.text, range(len(index.outline.units)))).index(text)
    return dict(
        zip(FEATURE_WEIGHTS, Scorer(embedder, index, Query.of(turns)).features([unit])[0], strict=True)
    )


def test_a_long_document_has_only_its_shortlist_embedded_and_that_scores_the_same(embedder, embedded):
    document, turns = Collection.of(MANUAL), ["what is k17x for"]
    short = features(HybridRetriever(embedder).index(document), embedder, turns, CODES[17])
    assert len(embedded) <= 5 and any(CODES[17] in text for text in embedded)
    whole = features(HybridRetriever(embedder).hold(document), embedder, turns, CODES[17])
    assert whole["unit_similarity"] != 0
    np.testing.assert_allclose(list(short.values()), list(whole.values()), atol=2e-3)


def test_files_are_embedded_whole_and_cached_but_other_text_is_not(embedded, tmp_path, monkeypatch):
    monkeypatch.setenv("PGCHAT_CACHE", str(cache := tmp_path / "cache"))
    (tmp_path / "manual.md").write_text(MANUAL)
    files, chat = read_documents(tmp_path / "manual.md"), tiny_reader_chat(tmp_path / "pieces")

    def count_embedded(chat, document):
        embedded.clear()
        chat({"history": ["what is k17x for"], "document": document})
        return len(embedded)

    assert 0 < count_embedded(chat, files | {"visitor": "The cup is red."}) <= 5
    assert len(list(cache.iterdir())) == 1  # the file's text
    assert [count_embedded(chat, dict(files)) for _ in range(2)] == [len(CODES), 0]
    assert count_embedded(tiny_reader_chat(tmp_path / "pieces"), files) == 0


def test_held_text_does_not_count_towards_the_limit(embedder, embedded):
    retriever = HybridRetriever(embedder)
    retriever.hold(Collection.of({"manual": MANUAL}))
    embedded.clear()
    index = retriever.index(Collection.of({"manual": MANUAL, "note": "The lift is broken."}))
    assert len(embedded) == 1 and not index.skipped.any()


def test_a_section_scores_as_its_best_passage(embedder):
    paragraph = "The door is red and " * 5 + "old.\n\n"
    pages = {"a": f"{paragraph}# One\n\n{paragraph * 3}# Two\n\n{paragraph}", "b": paragraph * 2}
    index = HybridRetriever(embedder).index(Collection.of(pages))
    assert index.best_in_section(np.array([9, 1, 3, 2, -1, 4, 5])).tolist() == [9, 3, 3, 3, -1, 5, 5]


def test_units_know_how_near_they_are_to_the_last_quote(embedder):
    pages = {
        "a": "# One\n\nThe door is red. It has a bell.\n\n# Two\n\nThe roof is flat.",
        "b": "The shed is old.",
    }
    index, turns = (
        HybridRetriever(embedder).index(Collection.of(pages)),
        ["door?", "The door is red.", "and?"],
    )
    nearness = {
        text: list(features(index, embedder, turns, text).values())[-4:]
        for text in ("The door is red.", "It has a bell.", "The roof is flat.", "The shed is old.")
    }
    assert list(nearness.values()) == [[1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("history", "query"),
    [
        (["Hi", "Goodbye!", "the key?"], "the key?"),
        (["the key?", "It is red.", "thanks", "You're welcome!", "where?"], "where? | It is red. | the key?"),
        (["Goodbye!", "the key?", "It is red.", "Goodbye!"], "Goodbye! | It is red. | the key?"),
        (["It is red.", "where?"], "where? | It is red."),
    ],
)
def test_earlier_small_talk_is_no_part_of_the_query(tmp_path, history, query):
    assert tiny_reader_chat(tmp_path).processor.conversation(history).query.text == query
