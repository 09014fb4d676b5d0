import random
from collections import Counter

import pytest

from pgchat.data_scripts.dstc7.pages import clean_page

PAGE = """\
<title> marl island - wikipedia </title>
<h1> marl island </h1>
from wikipedia , the free encyclopedia
jump to navigation
this article is thin . please help improve it by adding sources .
<p> marl island lies in a lake . [ 1 ] [ 2 ] : 8 – 13 it has
one
farm . [ citation needed ] </p>
<h2> contents </h2>
1 history
<h2> <anchor> history </anchor> [ edit ] </h2>
<h3> monks </h3>
<p> monks came first . </p>
in 1204
<h2> travel </h2>
a ferry calls there twice a week .
<hr>
<h2> references [ edit ] </h2>
<h3> books </h3>
<p> a long book about lakes , 1990 . </p>
<h2> today </h2>
<p> nobody lives there now .
<p> monks came first . </p>
^ a note that reads like a sentence .
<p> copyright 2017 , all rights reserved . </p>"""


def clean(text, domain="en.wikipedia.org"):
    report = Counter()
    return clean_page(text.split("\n"), domain, report), report


def test_only_the_article_is_left():
    page, report = clean(PAGE)
    assert page.parts == [
        "marl island",
        "marl island lies in a lake . it has one farm .",
        "history",
        "monks",
        "monks came first .",
        "in 1204",
        "a ferry calls there twice a week .",
        "nobody lives there now .",
    ]
    assert page.linked == range(2, 6)
    assert report == {
        "page passages kept": 8,
        "page passages dropped: boilerplate": 3,
        "page passages dropped: heading": 3,
        "page passages dropped: not prose": 3,
        "page passages dropped: reference or link section": 3,
        "page passages dropped: repeated": 2,
    }


@pytest.mark.parametrize(
    "start",
    ["<anchor>\n<h2> notes </h2>", "<h2> <anchor> </anchor> notes </h2>", "<h2> <anchor> notes </h2>"],
)
def test_a_linked_section_is_kept_whatever_it_is_called(start):
    page, _ = clean(f"<p> it is far . </p>\n{start}\nsee map\n<h2> more </h2>\n<p> it is cold . </p>")
    assert [page.parts[number] for number in page.linked] == ["notes", "see map"]


def test_a_title_loses_only_the_name_of_its_site():
    assert clean("<title> owls | the daily owl </title>", "www.thedailyowl.org")[0].parts == ["owls"]
    assert clean("<title> owls - a history </title>", "example.org")[0].parts == ["owls - a history"]


def test_no_arrangement_of_tags_leaks_markup():
    rng = random.Random(0)
    tags = [f"<{end}{name}>" for name in ("p", "title", "h2", "hr", "anchor") for end in ("", "/")]
    for _ in range(300):
        page, _ = clean(" ".join(rng.choices([*tags, "\n", "owls", "fly far .", "references"], k=25)))
        assert all(part and "<" not in part for part in page.parts)
        assert set(page.linked) <= set(range(len(page.parts)))
