"""One page gives the same sentences and sections in every format.

LibreOffice 7.4 made the files from `saved_page/page.fodt`, with `soffice --convert-to FORMAT`. It
cannot write Markdown, so `page.md` is typed.
"""

from pathlib import Path

import pytest

from pgchat.retrieval.documents import read_document
from pgchat.text.units import HEADING, split_units

FOLDER = Path(__file__).parent / "saved_page"
SECTIONS = {
    (): [
        "The baths opened in 1962 on the site of the old fish market, and the town has run them ever since.",
        "The main pool holds 10⁶ litres of sea water.",
    ],
    ("Prices",): [
        "A season ticket costs $40.",
        "A locker costs $25 for the year.",
        "| Visitor | Weekday | Weekend |",
        "| Adult | $5 | $7 |",
        "| Child | $2 | $3 |",
    ],
    ("Not allowed",): ["- Glass bottles", "- Diving from the wall"],
    ("Booking",): [
        "To book a lane:",
        "1. Call the front desk.",
        "2. Pay when you arrive.",
        "Half of it is paid back with the key.",
    ],
}


@pytest.mark.parametrize("suffix", ["md", "html", "docx", "pdf", "odt"])
def test_a_page_reads_the_same_in_every_format(suffix):
    text = read_document(FOLDER / f"page.{suffix}")
    found = [
        (unit.headings, text[unit.start : unit.end]) for unit in split_units(text) if unit.kind != HEADING
    ]
    assert found == [(("Harbour baths", *path), each) for path, units in SECTIONS.items() for each in units]


def test_a_book_s_stylesheet_strikes_and_raises_its_text():
    # This export has no headings or lists, only styled paragraphs.
    text = read_document(FOLDER / "page.epub")
    assert "10⁶ litres" in text
    assert "A season ticket costs $40. A locker costs $25 for the year." in text
