import random
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy

from pgchat.text import words
from pgchat.text.words import split_words, word_offsets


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


def test_one_thread_at_a_time_is_inside_spacy(monkeypatch):
    tokenizer, inside, counts = words._spacy_tokenizer(), [], []

    def slow_tokenizer(text):
        inside.append(text)
        time.sleep(0.01)
        counts.append(len(inside))
        inside.remove(text)
        return tokenizer(text)

    monkeypatch.setattr(words, "_spacy_tokenizer", lambda: slow_tokenizer)
    with ThreadPoolExecutor(4) as threads:
        split = list(threads.map(split_words, [f"(thread{number})" for number in range(8)]))
    assert split == [["(", f"thread{number}", ")"] for number in range(8)] and counts == [1] * 8
