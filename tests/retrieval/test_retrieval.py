import math
import random
import textwrap
import unicodedata

import pytest
import reference
import spacy

from pgchat.retrieval.context import Context
from pgchat.retrieval.idf import IdfTable
from pgchat.retrieval.index import DocumentIndex, index_document
from pgchat.text.words import split_words, word_offsets

IDF = IdfTable(100, {"the": 100, "cat": 10, "dog": 10, "reef": 2})


def sentences_of(text):
    index = DocumentIndex((text,))
    return [index.text(sentence) for sentence in index.sentences]


def test_words_are_spacy_s():
    text = "Dr. O'Neil can't pay $4.50 (or 12%) in the U.S.; I cannot e-mail a@b.org, gonna try https://x.org/a?b=1!"
    assert split_words(text) == [token.lower_ for token in spacy.blank("en")(text)]


def test_quotes_and_unicode_forms_give_the_same_words():
    assert (
        split_words("“Don’t, Zoe\u0308”")
        == split_words('"Don\'t, Zoë"')
        == ['"', "do", "n't", ",", "zoë", '"']
    )


@pytest.mark.parametrize("seed", range(3))
def test_offsets_point_at_their_words_and_miss_no_letter(seed):
    rng = random.Random(seed)
    bits = [
        "can't",
        "İ",
        "e\u0301",
        "😀",
        "漢字",
        " ",
        " ",
        "\n",
        "\xa0",
        "\x1b",
        "\x85",
        ".",
        "(",
        "$5",
        "Ab",
        "<S>",
        "x" * 150,
    ]
    for _ in range(100):
        text = "".join(rng.choices(bits, k=12))
        spellings = [text[start:end] for start, end in word_offsets(text)]
        assert [unicodedata.normalize("NFC", spelling.lower()) for spelling in spellings] == split_words(text)
        assert "".join(spellings) == "".join(text.replace("\x1b", "").split())


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee moved to the U.S. in 1990.", "Why?", '"It rained!"', "It cost $4.50."],
        ["A line that is\nwrapped goes on.", "the next one , tokenised ."],
        ["A title\n\n", "A paragraph\r\n\r\n", "More"],
        ["# Heading\n", "Text\n", "- one\n", "- two\n", "1. First step\n", "2. Second step"],
        ["Opening hours\n", "The museum opens at ten on every day but Monday."],
        ["Hours\n", "=====\n", "| Adult | $5 |\n", "Child\t$2\n", "Dogs go free."],
        ["Bring:\n", "• a coat\n", "• boots\n", "The path is steep and wet for most of the year."],
        ["Built by\nAda Vance, it has stood on the reef for a hundred and fifty years."],
        ["The ferry to the island leaves at\n10.", "It takes an hour."],
        ["灯台は高い。", "誰が建てた？"],
    ],
)
def test_sentence_boundaries(sentences):
    assert sentences_of(" ".join(sentences).replace("\n ", "\n")) == [
        sentence.strip() for sentence in sentences
    ]


def test_equation_1_by_hand():
    index = DocumentIndex(("The cat saw a cat. The dog ran. A zyxqor sat.",))
    scores = index.similarity(["cat", "cat", "the", "zyxqor"], IDF)
    assert scores.tolist() == pytest.approx([2 * math.log(10), 0, math.log(50)])


def test_ties_go_to_the_earlier_sentence_and_facts_keep_page_order():
    index = DocumentIndex(("A dog ran. No pets here. A cat ran. The reef sank.",))
    facts = index.retrieve(["reef", "cat", "dog"], IDF, 8)
    assert [index.text(fact) for fact in facts] == ["A dog ran.", "The reef sank."]


def test_an_overlong_sentence_is_cut():
    index = DocumentIndex(("No pets. The cat " + "and more " * 50 + ".",))
    assert [index.text(fact) for fact in index.retrieve(["cat"], IDF, 4)] == ["The cat and more"]


@pytest.mark.parametrize("seed", range(20))
def test_retrieval_agrees_with_the_literal_version(seed):
    rng = random.Random(seed)
    words = ["the", "cat", "dog", "reef", "rare", "other", "words"]
    sentences = [[*rng.choices(words, k=rng.randint(1, 9)), "."] for _ in range(rng.randint(1, 15))]
    history, budget = rng.choices(words, k=4), rng.randint(1, 60)
    index = DocumentIndex((" ".join(" ".join(sentence) for sentence in sentences),))
    facts = index.retrieve(history, IDF, budget)
    assert [fact.words for fact in facts] == reference.retrieve(history, sentences, IDF, budget)


def test_the_history_keeps_its_last_tokens():
    context = Context.retrieve(["dropped", "one two three", "", "four"], DocumentIndex(()), IDF, 5, 9)
    assert context.history_words == ["two", "three", "</S>", "four", "</S>"]


def test_a_document_is_split_once_for_all_its_turns():
    assert index_document(("One. " + "Two.",)) is index_document(("".join(["One. ", "Two."]),))


@pytest.mark.parametrize("seed", range(3))
def test_wrapping_line_ends_quotes_and_unicode_form_change_no_sentence(seed):
    rng = random.Random(seed)
    words = "the Tower Dr. Lee café Zoë's 등대 isn't (or 12%) U.S. #1 x=y built, stood 1874 \"so\"".split()
    for _ in range(60):
        sentences = [" ".join(["It", *rng.choices(words, k=rng.randint(1, 25))]) for _ in range(4)]
        ends = rng.sample([" café.", "?", rng.choice([" at 10.", " - so!"]), "!"], 4)
        text = " ".join(sentence + end for sentence, end in zip(sentences, ends, strict=True))
        other = textwrap.fill(text, rng.randint(30, 100), break_on_hyphens=False)
        other = unicodedata.normalize("NFD", other.replace("\n", "\r\n").replace("'", "’"))
        clean, varied = (DocumentIndex((form,)).sentences for form in (text, other))
        assert [sentence.words for sentence in varied] == [sentence.words for sentence in clean]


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
        kept = "".join(index.text(sentence) for sentence in index.sentences)
        assert "".join(kept.split()) == "".join("".join(parts).split())
        facts = index.retrieve(["cat"], IDF, budget)
        assert facts == sorted(facts)
        assert all(split_words(index.text(fact)) for fact in facts)
        everything = sum(len(sentence.words) for sentence in index.sentences)
        assert sum(len(fact.words) for fact in facts) == min(budget, everything)


def test_each_word_of_a_cut_sentence_has_its_place_in_the_text():
    text = "A live-action film, (Dr. No's) \"cook-off\" at 8.1/10, can't cost $4.50-$5 in the U.S."
    for tokens in range(1, len(split_words(text))):
        (fact,) = DocumentIndex((text,)).retrieve([], IdfTable(0, {}), tokens)
        assert [text[start:end].lower() for start, end in fact.offsets([text], tokens)] == fact.words
