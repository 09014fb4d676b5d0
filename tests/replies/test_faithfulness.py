import pytest
from toys import context_of

from pgchat.replies.faithfulness import Faithfulness, is_grounded
from pgchat.retrieval.idf import IdfTable

#       0     1      2   3    4    5       6 7   8     9   10 11   12  13
TEXT = "Puffins nest on Skerry Point in June. The ferry sails in May only."
WORDS = "puffins nest on skerry point in june . the ferry sails in may only .".split()


def judge(*turns, last="When?"):
    return Faithfulness(context_of([*turns, last], [TEXT], IdfTable(0, {}), 50, 50))


def reply(*parts):
    """A number copies that word of the text; a string is generated."""
    return [(WORDS[part], part) if isinstance(part, int) else (part, None) for part in parts]


NESTING, SAILING = reply(*range(8)), reply(*range(8, 15))
SPLICED, CUT = reply(0, 1, 5, 12, 13, 14), reply(0, 1, 2, 3, ".")
NO_ANSWER = reply("i", "can", "not", "say", ".")


@pytest.mark.parametrize(
    ("candidate", "splices", "cuts"),
    [
        (NESTING, False, False),
        (NESTING + SAILING, False, False),
        (reply(0, 1, 5, 6, 14), False, False),
        (SPLICED, True, False),
        (reply(0, 1, "and", 10, "."), True, False),
        (CUT, False, True),
        (reply(0, 1, 2, 3), False, True),
        (reply(0, 1, 2, 3, "point"), False, False),
    ],
)
def test_faults(candidate, splices, cuts):
    assert (judge().splices(candidate), judge().cuts_a_name(candidate)) == (splices, cuts)


def test_only_a_copied_content_word_grounds_a_reply():
    assert [is_grounded(r) for r in (NESTING, NO_ANSWER, reply(8, "cat", 7))] == [True, False, False]
    assert is_grounded([("it", 0), ("is", 1), ("ten", 2)])
    assert not is_grounded([("to", 0), ("know", 1), ("more", 2)])


def test_sound_candidates_are_chosen_and_there_is_always_one():
    assert judge().best([SPLICED, CUT, NESTING, SAILING]) == [2, 3]
    assert judge().best([SPLICED, CUT]) == [0, 1]


def test_the_bot_does_not_repeat_itself_but_may_repeat_the_user():
    said = "Puffins nest on Skerry Point in June."
    assert judge("Where?", said).best([NESTING, SAILING]) == [1]
    assert judge(said, "Indeed.").best([NESTING, SAILING]) == [0, 1]


def test_a_repeat_that_answers_gives_way_only_to_another_that_does():
    asked_again = judge("Where?", "Puffins nest on Skerry Point in June.", last="When do puffins nest?")
    assert asked_again.best([NESTING, SAILING]) == [0]
    assert asked_again.best([NESTING, SAILING, reply(0, 1, 5, 6, 7)]) == [2]


def test_avoiding_a_repeat_never_turns_no_answer_into_a_quote():
    assert judge("Why?", "I can not say.").best([NO_ANSWER, NESTING]) == [0]
