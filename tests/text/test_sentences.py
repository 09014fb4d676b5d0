import random
import textwrap
import unicodedata

import pytest

from pgchat.text.sentences import split_sentences


def sentences_of(text):
    return [text[sentence.start : sentence.end] for sentence in split_sentences([text])]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee moved to the U.S. in 1990.", "Why?", '"It rained!"', "It cost $4.50."],
        ["A line that is\nwrapped goes on.", "the next one , tokenised ."],
        ["A title\n\n", "A paragraph\r\n\r\n", "More"],
        ["Text\n", "- one\n", "- two\n", "1. First step\n", "2. Second step"],
        ["Opening hours\n", "The museum opens at ten on every day but Monday."],
        ["Hours\n", "| Adult | $5 |\n", "Child\t$2\n", "Dogs go free."],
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
        clean, varied = (split_sentences([form]) for form in (text, other))
        assert [sentence.words for sentence in varied] == [sentence.words for sentence in clean]
