import math
import random
import re

import pytest
import reference
from toys import context_of

from pgchat.retrieval.idf import IdfTable
from pgchat.retrieval.index import DocumentIndex, index_document
from pgchat.retrieval.sentence_retrievers import PaperRetriever
from pgchat.text.words import split_words

IDF = IdfTable(100, {"the": 100, "cat": 10, "dog": 10, "reef": 2})


def test_equation_1_by_hand():
    index = DocumentIndex(("The cat saw a cat. The dog ran. A zyxqor sat.",))
    scores = PaperRetriever(IDF).scores(context_of(["cat cat the zyxqor"], [], IDF, 9, 9).conversation, index)
    assert scores.tolist() == pytest.approx([2 * math.log(10), 0, math.log(50)])


def test_ties_go_to_the_earlier_sentence_and_facts_keep_page_order():
    context = context_of(["reef cat dog"], ["A dog ran. No pets here. A cat ran. The reef sank."], IDF, 9, 8)
    assert context.fact_texts == ["A dog ran.", "The reef sank."]


def test_an_overlong_sentence_is_cut():
    assert context_of(["cat"], ["No pets. The cat " + "and more " * 50 + "."], IDF, 9, 4).fact_texts == [
        "The cat and more"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_retrieval_agrees_with_the_literal_version(seed):
    rng = random.Random(seed)
    words = ["the", "cat", "dog", "reef", "rare", "other", "words"]
    sentences = [[*rng.choices(words, k=rng.randint(1, 9)), "."] for _ in range(rng.randint(1, 15))]
    history, budget = rng.choices(words, k=4), rng.randint(1, 60)
    text = " ".join(" ".join(sentence) for sentence in sentences)
    facts = context_of([" ".join(history)], [text], IDF, 9, budget).facts
    assert [fact.words for fact in facts] == reference.retrieve(history, sentences, IDF, budget)


def test_the_history_keeps_its_last_tokens():
    context = context_of(["dropped", "one two three", "", "four"], [], IDF, 5, 9)
    assert context.conversation.history_words == ["two", "three", "</S>", "four", "</S>"]


def test_a_document_is_split_once_for_all_its_turns():
    assert index_document(("One. " + "Two.",)) is index_document(("".join(["One. ", "Two."]),))


@pytest.mark.parametrize("seed", range(3))
def test_sentences_hold_every_word_once_and_facts_fill_the_budget_in_page_order(seed):
    rng = random.Random(seed)
    bits = [
        "cat ",
        "The reef",
        " dog",
        ". ",
        "?",
        "。",
        "\n",
        "\n",
        "\r\n",
        "- ",
        "1. ",
        "# ",
        "|",
        "\t",
        "===",
    ]
    for _ in range(100):
        parts = tuple("".join(rng.choices(bits, k=rng.randrange(30))) for _ in range(2))
        index, budget = DocumentIndex(parts), rng.randint(1, 30)
        kept = "".join(parts[part][start:end] for part, start, end, _ in index.sentences)
        assert re.findall(r"\w", kept) == re.findall(r"\w", "".join(parts))
        context = context_of(["cat"], parts, IDF, 9, budget)
        facts = context.facts
        assert facts == sorted(facts)
        assert all(map(split_words, context.fact_texts))
        everything = sum(len(sentence.words) for sentence in index.sentences)
        assert sum(len(fact.words) for fact in facts) == min(budget, everything)


def test_each_word_of_a_cut_sentence_has_its_place_in_the_text():
    text = "A live-action film, (Dr. No's) \"cook-off\" at 8.1/10, can't cost $4.50-$5 in the U.S."
    for tokens in range(1, len(split_words(text))):
        (fact,) = context_of([], [text], IdfTable(0, {}), 9, tokens).facts
        assert [text[start:end].lower() for start, end in fact.offsets([text], tokens)] == fact.words
