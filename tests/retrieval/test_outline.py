import random

import pytest
from random_documents import random_document

from pgchat.retrieval.context import Collection
from pgchat.retrieval.outline import Outline
from pgchat.text.units import HEADING

GUIDE = "# Guide\n\nIt is red.\n\n## Trips\n\n### Gear\n\nBring:\n\n- a hat\n  - wide\n- a map"


def outline_of(document):
    return Outline(Collection.of(document))


def sentences(*lengths):
    return " ".join(f"It {'is ' * (length - 2)}red." for length in lengths)


def test_units_of_later_parts_point_into_the_whole_outline():
    outline = outline_of(["It is old.", "", GUIDE])
    assert list(map(outline.text, range(5, 9))) == ["Bring:", "- a hat", "- wide", "- a map"]
    assert [outline.leads(unit) for unit in range(5, 9)] == [[], [5], [5, 6], [5]]
    assert [entry.heading for entry in outline.units] == [None, None, 1, 1, 3, 4, 4, 4, 4]
    assert [unit for unit in range(-1, 11) if outline.follows(unit)] == [6, 7, 8]
    assert outline.passages == [range(1), range(2, 3), range(5, 9)]
    assert outline.part_passages == [range(1), range(1, 1), range(1, 3)]
    assert outline.overlapping(2, GUIDE.index("ing:"), GUIDE.index("- wide")) == range(5, 7)
    assert [outline.nearest(*place) for place in ((0, 99), (1, 0), (2, 0))] == [0, None, 1]


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        (sentences(25, 25, 5, 3), [55, 3]),
        (sentences(19, 80), [99]),
        (f"{sentences(19)}\n\n{sentences(5)}\n\n{sentences(5)}", [24, 5]),
        (f"{sentences(20)} Bring this:\n\n" + f"- {sentences(39)}\n" * 3, [20, 82, 40]),
        (f"Bring this:\n\n- {sentences(99)}", [102]),
    ],
)
def test_where_passages_end(text, lengths):
    outline = outline_of(text)
    assert list(map(outline.length, outline.passages)) == lengths


@pytest.mark.parametrize(
    ("name", "units", "text"),
    [
        ("docs/field_notes.md", [1], "field notes > overview > Guide: It is red. "),
        ("guide.md", [1], "overview > Guide: It is red. "),
        ("guide.md", [6], "Guide > Trips > Gear: Bring: - a hat - wide "),
    ],
)
def test_a_window_shows_its_title_headings_and_lead_ins(name, units, text):
    outline = outline_of({name: GUIDE})
    window = outline.window(units)
    assert window.text == text
    assert [text[start:end] for start, end in window.offsets] == list(map(outline.text, window.units))


def test_the_budget_cuts_no_passage_and_neighbours_share_a_window():
    outline = outline_of("\n\n".join([sentences(30)] * 4 + ["# Next", sentences(3), "# Last", sentences(3)]))
    assert outline.within([3, 0, 1, 2], 31) == [3, 0]
    assert outline.within([4, 5, 0], 40) == [4, 5]  # a short passage counts as 20 words
    assert [window.units for window in outline.windows([4, 3, 2, 1, 0], 90)] == [[0, 1, 2], [3], [4, 5]]


def test_passages_hold_every_unit_once_and_fragments_lose_nothing():
    rng = random.Random(0)
    for _ in range(60):
        outline = outline_of([random_document(rng), random_document(rng)])
        texts = [unit for unit, entry in enumerate(outline.units) if entry.kind != HEADING]
        assert [unit for passage in outline.passages for unit in passage] == texts
        assert all(unit in outline.passages[outline.passage_of(unit)] for unit in texts)
        assert all(outline.follows(unit) for passage in outline.passages for unit in passage[1:])
    for text in ("word " * 900 + "end", "x" * 2000 + " y"):
        outline = outline_of(text)
        fragments = list(map(outline.text, range(len(outline.units))))
        assert "".join("".join(fragments).split()) == "".join(text.split())
        assert max(map(len, fragments)) <= 351
        assert [entry.cut_before for entry in outline.units] == [False] + [True] * (len(fragments) - 1)
        assert [entry.cut_after for entry in outline.units] == [True] * (len(fragments) - 1) + [False]
