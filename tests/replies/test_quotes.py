import random
from functools import cache

import pytest
from random_documents import check_quote, has_plain_sentence, random_document

from pgchat.replies.quote_spans import quote_spans
from pgchat.replies.quotes import allowed_quotes
from pgchat.replies.sources import sources_of
from pgchat.retrieval.context import Collection
from pgchat.retrieval.outline import Outline
from pgchat.text.units import split_units


def outline_of(document):
    return Outline(Collection.of(document))


def shown(outline, quote):
    return "".join(span["text"] for span in quote_spans(outline, quote))


def quotes(document, read=None):
    outline = outline_of(document)
    return {shown(outline, quote) for quote in allowed_quotes(outline, read or range(len(outline.units)))}


def long_sentence(name, words):
    return f"{name} is {'very ' * (words - 3)}long."


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("", set()),
        ("# Only a heading", set()),
        ("Is it open?", set()),
        ("It is red. It is old.", {"It is red.", "It is old.", "It is red. It is old."}),
        ("# One\n\nIt is red.\n\n# Two\n\nIt is old.", {"It is red.", "It is old."}),
        (["It is red.", "It is old."], {"It is red.", "It is old."}),
        ("Q: Is it open?\n\nIt is shut.", {"It is shut."}),
        ("Is it open? It is shut.", {"It is shut.", "Is it open? It is shut."}),
        ("Look at this:", {"Look at this:"}),
        ("Bring:\n\n- hats\n- maps", {"Bring:\n- hats", "Bring:\n- maps", "Bring:\n- hats\n- maps"}),
        ("# Not allowed\n\n- dogs", {"Not allowed\n- dogs"}),
        (
            "# Not allowed\n\nWe are strict.\n\n- dogs",
            {"We are strict.", "Not allowed\n- dogs", "Not allowed\nWe are strict.\n- dogs"},
        ),
        ("Do:\n\n- Stop. Then wait.", {"Do:\n- Stop. Then wait."}),
        ("Bring:\n\n- hats:\n  - red", {"Bring:\n- hats:\n  - red"}),
        (
            "| Day | Fee |\n| --- | --- |\n| Mon | 2 |\n| Tue | 3 |",
            {
                f"| Day | Fee |\n|---|---|\n{rows}"
                for rows in ("| Mon | 2 |", "| Tue | 3 |", "| Mon | 2 |\n| Tue | 3 |")
            },
        ),
        ("Run:\n\n```\nif a:\n    b\n```", {"Run:\nif a:\n    b"}),
    ],
)
def test_every_quote_of_a_small_document(document, expected):
    assert quotes(document) == expected


def test_steps_after_an_interruption_keep_their_lead_in():
    found = quotes("Never do this:\n\n1. Shout.\n\nIt is rude.\n\n2. Run.")
    assert {quote for quote in found if "Run" in quote} == {
        "Never do this:\n2. Run.",
        "Never do this:\nIt is rude.\n2. Run.",
        "Never do this:\n1. Shout.\nIt is rude.\n2. Run.",
    }


@pytest.mark.parametrize("question", ["1. Can I park? ", "- Can I park?\n  - ", "**Can I park?** "])
def test_a_question_is_never_quoted_without_its_answer(question):
    found = quotes(f"# Visits\n\n{question}{long_sentence('Parking', 50)}")
    assert found and all("Parking" in quote for quote in found)


def test_a_long_list_gives_whole_items_and_shows_that_more_follow():
    items = [f"- {long_sentence(f'Part{n}', 24)} {long_sentence('It', 25)}" for n in range(6)]
    found = quotes("Check these:\n\n" + "\n".join(items))
    # Three items of 50 words are the most that fit in 160.
    assert {quote for quote in found if "Part0" in quote and "Part1" in quote} == {
        "\n".join(["Check these:", *items[:3], "…"])
    }
    assert "\n".join(["Check these:", *items[3:]]) in found


@pytest.mark.parametrize(
    ("document", "quote", "expected"),
    [
        ("Do:\n\n- a\n- b\n- c", (0, 1), "Do:\n- a"),
        ("Do:\n\n- a\n- b\n- c", (0, 1, 2), "Do:\n- a\n- b\n…"),
        ("Do:\n\n- a\n- b\n- c", (0, 2, 3), "Do:\n- b\n- c"),
        ("Do:\n\n- a\n- b\n\nThen:\n\n- c", (0, 1, 2), "Do:\n- a\n- b"),
        ("Do:\n\n- a\n- b\n  - c\n  - d", (0, 1, 2, 3), "Do:\n- a\n- b\n  - c\n…"),
        ("Do:\n\n1. a\n2. b\n\n```\nrun\n```\n\n3. c", (0, 1, 2), "Do:\n1. a\n2. b\n…"),
        ("Follow these steps.\n\n1. a\n2. b", (0,), "Follow these steps. …"),
        ("It is red.\n\nIt is old.\n\n- a", (0, 1), "It is red.\nIt is old."),
    ],
)
def test_an_ellipsis_shows_that_a_list_goes_on(document, quote, expected):
    assert shown(outline_of(document), quote) == expected


@pytest.mark.parametrize("read", [[0, 1], [0, 2], [0, 3]])
def test_an_item_that_was_read_only_in_part_is_quoted_whole(read):
    item = "- Dogs may come. They stay outside. Cats may not."
    assert quotes(f"Mind:\n\n{item}", read) == {f"Mind:\n{item}"}


def test_every_allowed_quote_is_sound_and_every_item_that_was_read_is_in_one():
    rng, units_of, checked = random.Random(0), cache(split_units), 0
    for _ in range(150):
        outline = outline_of(text := random_document(rng))
        passages = [passage for passage in range(len(outline.passages)) if rng.random() < 0.7]
        read = {unit for window in outline.windows(passages, 170) for unit in window.units}
        allowed = list(allowed_quotes(outline, read))
        assert all(read.issuperset(quote) for quote in allowed)
        for quote in allowed:
            check_quote(quote_spans(outline, quote), [text], units_of)
        statements = {unit for unit in read if outline.text(unit).endswith("lamp.")}
        assert statements <= {unit for quote in allowed for unit in quote}
        assert allowed or len(passages) < len(outline.passages) or not has_plain_sentence(text)
        checked += len(allowed)
    assert checked > 3000


def test_spans_and_sources_say_where_a_quote_stands():
    text = "# Visits\n\nWe open at nine.\f## Not allowed\n\n- dogs\n- kites\n- drums"
    outline = outline_of({"other.md": "Nothing here.", "rules.md": text})
    spans = quote_spans(outline, (3, 5))
    heading, kites = text.index("Not allowed"), text.index("- kites")
    assert spans == [
        {"text": "Not allowed", "source": "document", "index": 1, "start": heading, "end": heading + 11},
        {"text": "\n", "source": "generated"},
        {"text": "- kites", "source": "document", "index": 1, "start": kites, "end": kites + 7},
    ]
    place = {"name": "rules.md", "section": ["Visits", "Not allowed"], "page": 2}
    assert sources_of(spans, outline) == [
        place | {"start": heading, "end": heading + 11},
        place | {"start": kites, "end": kites + 7},
    ]
    whole_list = quote_spans(outline, (3, 4, 5, 6))
    assert sources_of(whole_list, outline) == [place | {"start": heading, "end": len(text)}]


def test_a_source_does_not_reach_over_a_row_that_was_left_out():
    outline = outline_of("| A | B |\n| --- | --- |\n| ✓ | ✗ |\n| ✗ | ✓ |")
    assert [(one["start"], one["end"]) for one in sources_of(quote_spans(outline, (0, 2)), outline)] == [
        (0, 9),
        (34, 43),
    ]
    assert len(sources_of(quote_spans(outline, (0, 1)), outline)) == 1


@pytest.mark.parametrize(
    ("text", "copied", "section"),
    [
        ("# Fees\n\nIt is free.", "#", ["Fees"]),
        ("# Fees\n\n| a |\n| --- |\n| b |", "---", ["Fees"]),
        ("# Fees\n\n```python\nrun\n```", "python", ["Fees"]),
        ("# Fees\n\nIt is free.\n\n---", "---", ["Fees"]),
        ("---", "---", []),
    ],
)
def test_a_model_without_a_reader_may_copy_what_belongs_to_no_unit(text, copied, section):
    place = {"start": text.index(copied), "end": text.index(copied) + len(copied)}
    span = {"text": copied, "source": "document", "index": 1} | place
    assert sources_of([span], outline_of({"a": "# A\n\nBefore.", "b": text, "c": "# C\n\nAfter."})) == [
        {"name": "b", "section": section, "page": None} | place
    ]
