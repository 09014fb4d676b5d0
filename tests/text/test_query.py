import pytest

from pgchat.text.query import Query


def numbered(letter, count, first=0):
    return " ".join(f"{letter}{number}" for number in range(first, count))


@pytest.mark.parametrize(
    ("turns", "text", "parts", "last_reply"),
    [
        ([], "", [""], ""),
        ([" Is it\n\topen? "], "Is it open?", ["Is it open?"], ""),
        (["Dogs?", "No.", "Cats?"], "Cats? | No. | Dogs?", ["Cats?", " | No.", " | Dogs?"], "No."),
        (["Dogs?", "", "Cats?"], "Cats? | Dogs?", ["Cats?", "", " | Dogs?"], ""),
        (list("abcdefg"), "g | f | e | c", ["g", " | f", " | e", "", " | c"], "f"),
    ],
)
def test_the_latest_turn_comes_first(turns, text, parts, last_reply):
    query = Query.of(turns)
    assert (query.text, query.latest, query.last_reply) == (text, parts[0], last_reply)
    assert [query.text[start:end] for start, end in query.turns] == parts


def test_long_turns_keep_the_latest_one_s_end_and_the_others_openings():
    query = Query.of([numbered(letter, 100) for letter in "abcde"])
    kept = [numbered("e", 100, first=40), numbered("d", 16), numbered("c", 20), numbered("a", 12)]
    assert query.text == " | ".join(kept)
    assert query.last_reply == numbered("d", 100)
