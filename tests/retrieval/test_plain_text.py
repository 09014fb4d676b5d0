import random
import re
import textwrap

import pytest

from pgchat.retrieval.documents.plain_text import plain_text

MANUAL = """\
The Hut
=======

Contents

  1. Rules ........ 1
  2. Prices ....... 2

1. Rules

The hut stands on a ridge above the lake, and is a well-
known stop for us.  Some things are never done in
it:

  * fires of any kind, whether in the hut or anywhere on
    the ridge
      (a) stoves
      (b) candles
  * drones
\f
2. Prices

  Guest     Price
  -----     -----
  Adult     $5
  Child     $2

Book from a shell:

    book --nights 1
      --guests 2

OPENING HOURS

Monday     closed
Tuesday    9 to 5
"""
MARKDOWN = """\
# The Hut

## 1. Rules

The hut stands on a ridge above the lake, and is a well-known stop for us. Some things are never done in it:

- fires of any kind, whether in the hut or anywhere on the ridge
  (a) stoves
  (b) candles
- drones

\f## 2. Prices

| Guest | Price |
| --- | --- |
| Adult | $5 |
| Child | $2 |

Book from a shell:

```
book --nights 1
  --guests 2
```

### OPENING HOURS

|  |  |
| --- | --- |
| Monday | closed |
| Tuesday | 9 to 5 |"""


def test_a_manual_s_layout_becomes_markdown():
    assert plain_text(MANUAL) == plain_text(MANUAL.replace("\n", "\r\n")) == MARKDOWN


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("", ""),
        (
            "1. Is it free?\n\n   Yes.\n\n2. It crashes.\n\n   Restart it.",
            "# 1. Is it free?\n\nYes.\n\n# 2. It crashes.\n\nRestart it.",
        ),
        ("* Is it free?\n\nYes.", "# Is it free?\n\nYes."),
        ("Install it as root.\n\n# make install", "Install it as root.\n\n```\n# make install\n```"),
        (
            "The keeper of the light lives in the\n\ftower all year.",
            "The keeper of the light lives in the\ftower all year.",
        ),
        (
            "The manual is long, and it is the only man-\nual that we have.",
            "The manual is long, and it is the only manual that we have.",
        ),
        ("Key\tMeaning\na|b\teither", "| Key | Meaning |\n| --- | --- |\n| a\\|b | either |"),
        ("**********\n* Mind the *\n* gap.     *\n**********", "Mind the gap."),
    ],
)
def test_layouts(text, markdown):
    assert plain_text(text) == markdown


def letters(text):
    return re.findall(r"[\w\f]", text)


@pytest.mark.parametrize(
    "text",
    [
        "Pets are ok.\n\n- Dogs\n- Cats\n- Birds\n\nDogs\n\nOn leads.\n\nCats\n\nIn bags.\n\nBirds\n\nCaged.",
        "Is there wifi?\nYes\n\nIs there a bar?\nNo\n\nIs there a pool?\nNo\n\n" * 2,
        "Do this:\n\n1. Wash\n2. Dry\n3. Fold\n\n1. Wash\n\nHot.\n\n2. Dry\n\nIn air.\n\n3. Fold\n\nTwice.",
        "Contents\n\n- One tent\n- Ten pegs\n- A mallet\n\nPitch it on level ground.",
    ],
)
def test_text_that_only_resembles_a_table_of_contents_is_kept(text):
    assert letters(plain_text(text)) == letters(text)


@pytest.mark.parametrize("seed", range(3))
def test_wrapped_paragraphs_come_back_whole(seed):
    rng = random.Random(seed)
    words = "the Tower Dr. Lee stood, (or 12%) on 1874 a reef. Ships pass it".split()
    for _ in range(100):
        paragraphs = [f"It {' '.join(rng.choices(words, k=rng.randint(20, 60)))} ends." for _ in range(3)]
        width = rng.randint(50, 100)
        wrapped = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
        assert plain_text(wrapped) == "\n\n".join(paragraphs)


@pytest.mark.parametrize("seed", range(3))
def test_no_letter_or_page_is_lost(seed):
    rng = random.Random(seed)
    bits = "Cat ;The reef; dog;. ;?;\n;\n;\n\n;- ;1. ;1.1 ;# ;|;\t;===;```\n;  ;    ;\f;Q: ;:;**;* ; *;> ;a. "
    for _ in range(500):
        text = "".join(rng.choices(bits.split(";"), k=rng.randrange(25)))
        markdown = plain_text(text)
        assert re.findall(r"\w", markdown) == re.findall(r"\w", text)
        assert markdown.count("\f") == text.count("\f")


GRID = """\
┌─────┬───────────────┐
│Guest│Price          │
│type │               │
├─────┼───────────────┤
│Adult│$5, or $4 in   │
│     │winter         │
├─────┼───────────────┤
│Child│free           │
└─────┴───────────────┘
"""
ASCII_GRID = GRID.translate(str.maketrans("┌┬┐├┼┤└┴┘─│", "+++++++++-|"))


@pytest.mark.parametrize("grid", [GRID, ASCII_GRID, ASCII_GRID.replace("+-----+---------------+\n|C", "|C")])
def test_a_drawn_grid_is_a_table_with_whole_cells(grid):
    assert plain_text(grid) == (
        "| Guest type | Price |\n| --- | --- |\n| Adult | $5, or $4 in winter |\n| Child | free |"
    )


def headings(text):
    return re.findall(r"^#+ .*", re.sub(r"(?s)```.*?```", "", plain_text(text)), re.MULTILINE)


def test_comments_in_a_manual_do_not_make_it_markdown():
    examples = "# Let it ring\nset bell\n\n" * 5 + "## Keep this one too\nset lamp\n"
    assert headings(f"1.1. Settings\n\nThese are all that there are.\n\n{examples}") == ["# 1.1. Settings"]


def test_a_chapter_stands_above_the_sections_that_open_it():
    section = "Chapter 2. Use\n\n1. Settings\n\n1.100. bell_volume\n\nType: number\n\nIt is loud.\n"
    assert headings(f"It is a hut.\n\n{section}") == [
        "# Chapter 2. Use",
        "## 1. Settings",
        "### 1.100. bell_volume",
    ]


def test_a_title_under_a_rule_stands_above_its_underlined_sections():
    text = "It is a hut.\n\n==========\n1. FEES\n\nAll pay.\n\n1.1 Adults\n----------\n\nThey pay more.\n"
    assert headings(text) == ["# 1. FEES", "## 1.1 Adults"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'-R'\n     Go down.\n\n'-f'\n     Force it.", "'-R': Go down.\n\n'-f': Force it."),
        ("Note\n\nIt is cold.\n\nIt is far.", "Note: It is cold.\n\nIt is far."),
        ("The first line has to be\n\n    x = 1", "The first line has to be\n\n```\nx = 1\n```"),
        ("Run it:\n\n    $ hut\n    =====\n    a=1", "Run it:\n\n```\n$ hut\n=====\na=1\n```"),
    ],
)
def test_options_notes_and_examples_head_no_section(text, expected):
    assert plain_text(f"It is a hut.\n\n{text}\n") == f"It is a hut.\n\n{expected}"


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("/", "dev/sdb", "/dev/sdb"),
        ("GNU/", "Linux", "GNU/Linux"),
        ("/", "var", "/var"),
        ("“", "index”", "“index”"),
        ("/", "and", "/ and"),
        ("new/", "folder", "new/ folder"),
    ],
)
def test_a_wrapped_path_or_quote_gains_no_space(end, start, joined):
    opening = "On GNU/Linux the logs are in /var, and the rest is in"
    assert plain_text(f"{opening} {end}\n{start} too.") == f"{opening} {joined} too."


def test_an_appendix_has_headings_and_loses_its_contents():
    titles = ["A.1. Lamps", "A.1.1. Oil", "A.2. Bells"]
    sections = "".join(f"\n\n{title}\n\nThey are old." for title in titles)
    text = "It is a hut.\n\nAppendix A. Tools\n\nTable of Contents\n\n" + "\n".join(titles) + sections
    assert headings(text) == ["# Appendix A. Tools", "## A.1. Lamps", "### A.1.1. Oil", "## A.2. Bells"]
    assert plain_text(text).count("Lamps") == 1


MERGED_GRID = """\
┌─────┬──────┬───┐
│Guest│Season│Fee│
├─────┼──────┼───┤
│     │summer│$5 │
│Adult├──────┼───┤
│     │winter│$4 │
│     ├──────┤   │
│     │spring│   │
└─────┴──────┴───┘
"""


@pytest.mark.parametrize(
    "grid", [MERGED_GRID, MERGED_GRID.translate(str.maketrans("┌┬┐├┼┤└┴┘─│", "+++++++++-|"))]
)
def test_a_grid_s_merged_cell_stands_in_each_of_its_rows(grid):
    assert plain_text(grid).splitlines()[2:] == [
        "| Adult | summer | $5 |",
        "| Adult | winter | $4 |",
        "| Adult | spring | $4 |",
    ]


def test_an_option_keeps_its_wrapped_meaning():
    text = "Its options are:\n\n\t-a\ttells it to ring the bells that\n\t\tare named.\n\n\t-b   rings none.\n"
    assert plain_text(text).split("\n\n")[1:] == [
        "-a: tells it to ring the bells that are named.",
        "-b: rings none.",
    ]


@pytest.mark.parametrize(
    "example", ["set bell=90\nset lamp=15", 'hook  date  "~d<1d"   "%H"\nhook  date  "~A"      "%m"']
)
def test_an_example_that_is_not_indented_keeps_its_lines(example):
    assert plain_text(f"Write this:\n\n{example}\n") == f"Write this:\n\n```\n{example}\n```"


@pytest.mark.parametrize("text", ["tea    $2\ncake   $3", "lamp_oil 5.5\n------------\n\nIt burns."])
def test_prices_and_titles_are_no_examples(text):
    assert "```" not in plain_text(f"We have these:\n\n{text}\n")


def test_justified_text_that_opens_with_an_option_gains_no_colon():
    text = "-a is  the option that rings all of the bells in the tower\nat noon."
    assert plain_text(text) == " ".join(text.split())
