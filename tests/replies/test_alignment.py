import pytest

from pgchat.layers.reader_inputs import Intent
from pgchat.replies.alignment import Target, closest_quote, find_quote, target_for
from pgchat.retrieval.context import Collection
from pgchat.retrieval.outline import Outline
from pgchat.retrieval.passage_index import PassageIndex

LEAVE = """# Leave

Staff get ten days of paid leave. Managers approve requests within a week. Unused days expire in March.

# Summary

Remember the ten days of paid leave.

| Grade | Bonus |
| --- | --- |
| Senior | 500 |
"""
INDEX = PassageIndex(Outline(Collection.of([LEAVE, "Interns get ten days of paid leave."])))


@pytest.mark.parametrize(
    ("response", "part", "expected"),
    [
        ("Staff get ten days of paid leave.", None, [1]),
        ("Sure! Your manager approves the request in a week.", None, [2]),
        ("Managers approve requests within a week, and unused days expire in March", None, [2, 3]),
        ("Staff get ten days of paid leave.", 1, [8]),
        ("It is in the car of a friend.", None, []),
        ("", None, []),
    ],
)
def test_the_units_that_a_reply_came_from(response, part, expected):
    assert find_quote(INDEX, response, part) == expected


@pytest.mark.parametrize(
    ("quote", "answers", "expected"),
    [
        ([0, 1, 2], [], ([1, 2], [1, 2], None)),
        ([1, 2], ["Ten days"], ([1, 2], [1], (1, 10, 18))),
        ([1], ["ten days of paid leave"], ([1], [1, 5], (1, 10, 32))),
        ([1, 2], ["a fortnight"], ([1, 2], [1, 2], None)),
        ([6, 7], [], ([6, 7], [7], None)),
        ([0], ["Leave"], ((), (), None)),
    ],
)
def test_the_units_that_hold_the_answer(quote, answers, expected):
    assert target_for(INDEX.outline, quote, answers, Intent.REMARK) == Target(Intent.REMARK, *expected)


@pytest.mark.parametrize(
    ("wanted", "expected"), [([1], (1,)), ([2], (2, 3)), ([1, 2], (1, 2, 3)), ([5], None)]
)
def test_the_closest_allowed_quote(wanted, expected):
    assert closest_quote(INDEX.outline, [(1,), (1, 2, 3), (2, 3)], wanted) == expected
