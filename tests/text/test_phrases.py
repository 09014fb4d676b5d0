import pytest

from pgchat.text.phrases import find_phrase, phrase_key


def test_keys_match_whole_words_whatever_their_case_and_punctuation():
    assert phrase_key("Two-factor_AUTH, café!") == " two factor auth café "
    assert phrase_key("the cat") in phrase_key("Feed THE (cat).")
    assert phrase_key("the cat") not in phrase_key("the catalogue")


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("ten days", "Often days; TEN-days; ten days", (12, 20)),
        ("cat", "a catalogue", None),
        ("$5.50", "It costs 5.50 now", (9, 13)),
        ("(a+", "b a", (2, 3)),
        ("...", "wait...", None),
        ("izmir", "İİ Izmir", (3, 8)),
    ],
)
def test_a_phrase_s_first_place(phrase, text, expected):
    assert find_phrase(phrase, text) == expected
