import random

import pytest

from pgchat.data_scripts.dstc7.text import context_turns, mend
from pgchat.text.sentences import split_sentences


def sentences(text):
    return [sentence.words for sentence in split_sentences([text])]


@pytest.mark.parametrize(
    ("spaced", "ordinary"),
    [
        ("i do n't know . it 's late ! is it ?", "I don't know. It's late! Is it?"),
        ("i 'm sure we 've won , and they 'll pay .", "I'm sure we've won, and they'll pay."),
        ("ohio ' s mayor doesn ’ t swim .", "Ohio's mayor doesn't swim."),
        ("the u . s . navy met dr . lee . he left .", "The U.S. Navy met Dr. Lee. He left."),
        ("j . k . ames vs . john f . ward at 5 p . m . today", "J.K. Ames vs. John F. Ward at 5 p.m. today"),
        ("it cost 3.5 million . see ' the sea ' now .", "It cost 3.5 million. See 'The Sea' now."),
    ],
)
def test_mended_text_reads_as_ordinary_text_does(spaced, ordinary):
    assert sentences(mend(spaced)) == sentences(ordinary)


def test_the_word_i_is_not_an_initial():
    assert sentences(mend("so do i . go on")) == [["so", "do", "i", "."], ["go", "on"]]


@pytest.mark.parametrize(
    ("context", "turns"),
    [
        ("START", []),
        ("START EOS a title EOS eos is a goddess", ["a title", "eos is a goddess"]),
        ("... cut off EOS ... well", ["cut off", "... well"]),
        ("... EOS one EOS EOS two EOS", ["one", "two"]),
        ("no marks", ["no marks"]),
    ],
)
def test_context_marks_are_not_text(context, turns):
    assert context_turns(context) == turns


@pytest.mark.parametrize("seed", range(3))
def test_a_context_gives_back_each_turn_with_only_spacing_case_and_apostrophes_changed(seed):
    rng = random.Random(seed)
    tokens = "u s i dr vs . . ' ’ 'm t ll eos start ... 3.5 é 灯台 \" \\ <p>".split()

    def letters(text):
        return text.lower().replace(" ", "").replace("’", "'")

    for _ in range(200):
        turns = [" ".join(rng.choices(tokens, k=rng.randint(1, 12))) for _ in range(rng.randint(1, 5))]
        context = rng.choice(["START EOS ", "... ", "... EOS "]) + " EOS ".join(turns)
        assert list(map(letters, context_turns(context))) == list(map(letters, turns))
