import pytest

from pgchat.evaluation.grounding import grounding_flags

FACT = "The lamp was lit by Orla Finch in 1871 and burned 1,200 litres."
SAMPLE = {
    "history": ["Is the lamp near Dunmore?"],
    "facts": [FACT],
    "document": f"{FACT} It has 3 floors, designed by Tomas.",
}
ELSEWHERE = {
    "history": [],
    "document": "From Green Bay to Green Isle, green boats sail by Galway.",
    "reply": "",
}


@pytest.mark.parametrize(
    ("reply", "uses_fact", "unsupported"),
    [
        ("It was Finch's.", True, False),
        ("It took 1200.", True, False),
        ("It was the lamp in Dunmore.", False, False),
        ("I think Tomas gave it three floors.", False, False),
        ("Lovely! Maybe I'll go. Didn't you?", False, False),
        ("It was lit in 1872.", True, True),
        ("It has four floors.", False, True),
        ("Ask Bridget.", False, True),
        ("Galway is lovely.", False, True),
        ("i like galway", False, True),
        ("Green is lovely.", False, False),
        ("", False, False),
    ],
)
def test_flags(reply, uses_fact, unsupported):
    flags = grounding_flags([SAMPLE | {"reply": reply}, ELSEWHERE])
    assert (flags["uses_fact"][0], flags["unsupported"][0]) == (uses_fact, unsupported)


def test_the_document_stands_in_only_for_missing_facts():
    rows = [SAMPLE | {"reply": "Many floors.", "facts": facts} for facts in (None, [])]
    assert grounding_flags(rows)["uses_fact"] == [True, False]
