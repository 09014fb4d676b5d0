import random
import re

import pytest

from pgchat.text.units import CODE, HEADER, HEADING, ITEM, ROW, SENTENCE, split_units

HANDBOOK = """# Hut

## Rules

Pets are welcome. Never do this:

- Smoke. Not even outside.
  - Cigars
  - Pipes

  The alarm is loud.
- Cook

## Not allowed

We are proud of the hut.

1. Fires
2. Drones

## Prices

A night\fcosts:

| Guest | Price |
| --- | --- |
| Adult. Any age | $5 |

Book with:

```
# one night

book --nights 1
```

Free parking"""


def shown(text, *kinds):
    return [text[unit.start : unit.end] for unit in split_units(text) if unit.kind in kinds or not kinds]


def test_every_field_of_every_unit():
    rules, banned, prices = (("Hut", name) for name in ("Rules", "Not allowed", "Prices"))
    assert [(HANDBOOK[unit.start : unit.end], *unit[2:]) for unit in split_units(HANDBOOK)] == [
        ("Hut", HEADING, (), 1, 0, None),
        ("Rules", HEADING, ("Hut",), 1, 1, None),
        ("Pets are welcome.", SENTENCE, rules, 1, 2, None),
        ("Never do this:", SENTENCE, rules, 1, 2, None),
        ("- Smoke.", ITEM, rules, 1, 3, 3),
        ("Not even outside.", ITEM, rules, 1, 3, 3),
        ("- Cigars", ITEM, rules, 1, 4, 5),
        ("- Pipes", ITEM, rules, 1, 5, 5),
        ("The alarm is loud.", ITEM, rules, 1, 3, 3),
        ("- Cook", ITEM, rules, 1, 6, 3),
        ("Not allowed", HEADING, ("Hut",), 1, 7, None),
        ("We are proud of the hut.", SENTENCE, banned, 1, 8, None),
        ("1. Fires", ITEM, banned, 1, 9, 10),
        ("2. Drones", ITEM, banned, 1, 10, 10),
        ("Prices", HEADING, ("Hut",), 1, 11, None),
        ("A night\fcosts:", SENTENCE, prices, 1, 12, None),
        ("| Guest | Price |", HEADER, prices, 2, 13, 15),
        ("| Adult. Any age | $5 |", ROW, prices, 2, 14, 16),
        ("Book with:", SENTENCE, prices, 2, 15, None),
        ("# one night\n\nbook --nights 1", CODE, prices, 2, 16, 18),
        ("Free parking", SENTENCE, prices, 2, 17, None),
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It runs slower (eg. 20 times).", "Use a cache, e.g. Redis, i.e. A store."],
        ["Take bus No. 5 to St. Ives.", "Is it far?", "No.", "It is near."],
        ["J. R. R. Tolkien met John F. Kennedy.", "Take vitamin C.", "It helps."],
        ["Open setup.cfg or see https://x.org/a.b?c=1.", "Version 3.11.2 is out.", "3 fixes came."],
        ["it is good.", "it works.", "see fig. 2 for more.", "why?", "no idea ."],
        ['"Why?" he asked.', "She left the U.S.", "The rest stayed."],
        ["Bring pens, ink, etc. and paper, tape, etc.", "Doors open at 5 p.m. Monday."],
        ["It won in 1976.[1]", "**It sold well.**", "Well... maybe."],
    ],
)
def test_sentence_ends(sentences):
    assert shown(" ".join(sentences), SENTENCE) == sentences


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("Opening hours", []),
        ("Is it free?", []),
        ("Milk\nEggs\nBread", []),
        ("Milk\n\nEggs\n\nBread", []),
        ("Hut\n\nHistory\n\nIt is old.\n\nPhone: 555 0100\n\nCall us.", ["Hut", "History"]),
        (
            "Soup\n\nIngredients\n1 cup of rice\n2 large red onions\nsalt and pepper\n\nBoil it.",
            ["Soup", "Ingredients"],
        ),
        ("# Hut\n\nFree parking\n\nIt is behind the hut.", ["Hut"]),
        ("Is it free?\nYes\n\nIs it far?\nNo, it is near.", ["Is it free?", "Is it far?"]),
        (
            "Is it free?\nYes, it is free for all who come on foot.\nIs it far?\nNo.",
            ["Is it free?", "Is it far?"],
        ),
        (
            "Inn\n\nPets are not allowed\n\nThe bar opens at six and shuts when the last guest leaves.",
            ["Inn"],
        ),
        ("Q: Is it far? A: No.\n\nWalk there.", []),
        ("Q: It fails.\nA: Try again.", ["Q: It fails."]),
        (
            "# FAQ\n\n3.1 How do I pay?\n\nBy card.\n\n**Is it safe?**\n\nYes.",
            ["FAQ", "3.1 How do I pay?", "Is it safe?"],
        ),
        ("Ask yourself:\n\n1. Is it true?\n2. Is it kind?\n\nThen speak.", []),
        ("# A\n\nIt is so.\n\n- Is it true?\n- Is it kind?\n\nThen speak.", ["A"]),
        ("1. Open the box\n\n  It is taped.\n2. Lift the lid\n\nThat is all.", []),
        ("---\ntitle: x\n---\nHut\n===\n\n## Rules ##\nNo fires.", ["Hut", "Rules"]),
    ],
)
def test_headings(text, headings):
    assert shown(text, HEADING) == headings


def test_a_list_keeps_its_lead_in_past_an_interruption():
    units = split_units("To cancel:\n\n1. Sign in.\n\nThat takes a minute.\n\n2. Press Cancel.")
    assert [unit.lead for unit in units] == [None, 0, None, 0]


def test_a_page_break_may_stand_before_any_block():
    text = "One.\f# Two\n\n| a | b |\n| --- | --- |\n\f\n| 1 | 2 |\n\n\f- Four"
    assert [(unit.kind, unit.page, unit.lead) for unit in split_units(text)] == [
        (SENTENCE, 1, None),
        (HEADING, 2, None),
        (HEADER, 2, None),
        (ROW, 3, 2),
        (ITEM, 4, 1),
    ]
    assert split_units("One.")[0].page is None


def test_an_unclosed_fence_swallows_nothing():
    assert shown("```\nOne. Two.", SENTENCE) == ["One.", "Two."]


@pytest.mark.parametrize("seed", range(3))
def test_units_are_in_order_and_hold_every_word_once(seed):
    rng = random.Random(seed)
    bits = "Cat ; dog;. ;?;\n;\n;\n\n;\r\n;- ;1. ;1.1 ;# ;|;\t;===;```\n;  ;    ;\f;Q: ;:;**;* ; *;> ;a. "
    for _ in range(500):
        text = "".join(rng.choices(bits.split(";"), k=rng.randrange(25)))
        units, spellings = split_units(text), shown(text)
        assert all(spelling and spelling == spelling.strip() for spelling in spellings)
        assert re.findall(r"\w", "".join(spellings)) == re.findall(r"\w", text)
        assert all(unit.lead is None or unit.lead < index for index, unit in enumerate(units))
