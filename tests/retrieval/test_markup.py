"""HTML, Markdown and reStructuredText read as the rendered page shows them."""

import random
from html import escape

import pytest

from pgchat.retrieval.documents.reading import extract_text

PROSE = (
    "The lighthouse was built in 1874 by the town, after three cargo ships sank on the reef in one winter."
)

HTML = [
    ("10<sup>3</sup> l, 10<sup>-2</sup> m<sup>2</sup>, H<sub>2</sub>O", "10³ l, 10⁻² m², H₂O"),
    ("2<sup>k+1</sup> on the 21<sup>st</sup>, 5<sub>b</sub>", "2^(k+1) on the 21st, 5_b"),
    ("$25<sup>1</sup> each.<sup>2</sup> In 1874<sup>[3]</sup>", "$25 each. In 1874"),
    ('1874<a href="#n"><sup>1</sup></a> and 1875<a href="#n">2</a>', "1874 and 1875"),
    ('See rule <a href="#r">2</a>.', "See rule 2."),
    ('10<span style="vertical-align: super">3</span>', "10³"),
    ("$<del>50</del><ins>40</ins> is <s>not</s> due", "$40 is due"),
    ("<style>.c1{text-decoration:line-through}</style><p>Do <span class=c1>not</span> run", "Do run"),
    ("x = <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "x = 1/2"),
    ('<ol start=3><li>A<li value=7>B<ol type="a"><li>C<li>D</ol></ol>', "3. A\n7. B\n  a. C\n  b. D"),
    ('<ol reversed type="I"><li>A<li>B</ol>', "II. A\nI. B"),
    ("<ul><li>A</li><ul><li>B</li><li>C</li></ul><li>D</ul>", "- A\n  - B\n  - C\n- D"),
    ("<ol><li><p>A</p><p>B</p><pre>c\n d</pre><li>E</ol>", "1. A\n\n  B\n\n  ```\n  c\n   d\n  ```\n2. E"),
    ("<ul><li><h3>Dogs?</h3><p>No.</ul>", "### Dogs?\n\nNo."),
    ("<pre>```\nx</pre><p># of beds", "````\n```\nx\n````\n\n\\# of beds"),
    (
        "<h2>Pets<a href='#pets'>¶</a></h2><p><b>Dogs</b><br>No.<p><b>Keep out</b>",
        "## Pets\n\n### Dogs\n\nNo.\n\nKeep out",
    ),
    ("<h1>A</h1><details><summary>Dogs</summary>No.</details>", "# A\n\n## Dogs\n\nNo."),
    ("<dl><dt>Height<dd>30 m<dt>Why?<dd>Reefs.</dl>", "Height: 30 m\n\n## Why?\n\nReefs."),
    ("It was built<br>on a rock.<br>It is tall.", "It was built on a rock.\n\nIt is tall."),
    ("<p>Contents<ul><li><a href=#a>A</a><li><a href=#b>B</a></ul><p>C.", "C."),
    (
        "<table><tr><th>Day<th colspan=2>Fee<tr><td rowspan=2>Mon<td>a|b<td><p>1<p>2"
        "<tr><td colspan=2>3</table>",
        "| Day | Fee | Fee |\n| --- | --- | --- |\n| Mon | a\\|b | 1; 2 |\n| Mon | 3 | 3 |",
    ),
    (
        "<table><tr><td>Adult<td>$5<tr><td>Child<td>$2</table>",
        "|  |  |\n| --- | --- |\n| Adult | $5 |\n| Child | $2 |",
    ),
    ("<table><tr><td><h1>A</h1><p>B.<td>C.</table>", "# A\n\nB.\n\nC."),
]


@pytest.mark.parametrize(("markup", "text"), HTML)
def test_html_keeps_its_structure_and_meaning(markup, text):
    assert extract_text(markup.encode(), "a.html") == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('<aside class="warning">No bleach.</aside><aside>Read next.</aside>', "No bleach."),
        ('<div class="section" id="comments">Use #.</div><div id="comments">First!</div>', "Use #."),
        ('<div id="parental-consent"><h2>Parental consent</h2>Sign.</div>', "## Parental consent\n\nSign."),
        ("<p>Press <button>Reset</button> now.</p><button>Share</button>", "Press Reset now."),
        ('<section hidden>Old.</section><ul><li style="display:none">Secret<li>Shown</ul>', "- Shown"),
        ("<button aria-expanded=false aria-controls=a>Dogs</button><p id=a hidden>No.", "## Dogs\n\nNo."),
        ('<h3>Dogs?</h3><div style="display:none">No.</div>', "### Dogs?\n\nNo."),
        (
            "<h3><a class=toc-backref href=#a>Dogs?</a><a class=headerlink>Link</a></h3>No.",
            "### Dogs?\n\nNo.",
        ),
        ('<section class="cookie-banner">We use cookies.</section><p>End.', "End."),
        ('<div class="mw-portlet"><ul><li><a href="/de">Deutsch</a></ul></div><p>End.', "End."),
        ('<div class="related"><a href="/a">One</a><a href="/b">Two</a></div><p>End.', "End."),
        ('<div class="recommended">Take one a day.</div>', "Take one a day."),
    ],
)
def test_an_article_is_what_a_reader_sees_of_it(markup, text):
    assert extract_text(f"<main><p>{PROSE}</p>{markup}</main>".encode(), "a.html") == f"{PROSE}\n\n{text}"


def test_teasers_beside_the_running_text_go_and_prose_stays():
    teasers = "<h3><a href=/a>Ten towers</a></h3><p>Tall ones.<h3><a href=/b>Ten reefs</a></h3><p>Sharp."
    page = f"<h1>Tower</h1><div><p>{PROSE}</div><div>{teasers}</div><div>Open daily.</div>"
    assert extract_text(page.encode(), "a.html") == f"# Tower\n\n{PROSE}\n\nOpen daily."


def test_deep_nesting_is_read_or_meets_a_stated_limit():
    assert extract_text(b"<font size=2>Tall.<br>" * 3000, "a.html").count("Tall.") == 3000
    assert extract_text(b'<div class="comments">' * 2000 + b"Tall.", "a.html") == "Tall."
    with pytest.raises(ValueError, match="nest over 2,000 deep"):
        extract_text(b"<div>" * 3000 + b"Tall.", "a.html")
    items = "".join(f"{'  ' * depth}- item\n" for depth in range(12))
    assert extract_text(f"{items}\nEnd.".encode(), "a.md") == f"{items}\nEnd."
    with pytest.raises(ValueError, match="nest over 49 deep"):
        extract_text(b"> " * 200 + b"Deep.", "a.md")


def test_no_word_of_a_random_page_is_lost_joined_or_moved():
    rng = random.Random(0)
    tags = [
        "p",
        "div",
        "ul",
        "ol",
        "li",
        "b",
        "h2",
        "dl",
        "dt",
        "dd",
        "pre",
        "details",
        "summary",
        "blockquote",
    ]
    tags += ["table", "tr", "td", "br"]
    for _ in range(300):
        words = [f"word{index}x" for index in range(20)]
        markup = "".join(f"<{rng.choice(['', '', '/'])}{rng.choice(tags)}> {escape(word)} " for word in words)
        found = [
            word.strip(":;") for word in extract_text(markup.encode(), "a.html").split() if "word" in word
        ]
        assert sorted(found) == sorted(words), markup
        assert "<table" in markup or found == words, markup


MARKDOWN = [
    ('---\ntitle: "Fees: 2024"\ntags:\n  - a\n---\nPay.', "# Fees: 2024\n\nPay."),
    (
        "+++\ntitle = 'Fees'\n+++\nPay.\n# How\nCash.\n# When\nNow.",
        "# Fees\n\nPay.\n\n## How\n\nCash.\n\n## When\n\nNow.",
    ),
    ("---\ntitle: Draft\n---\n# Fees\nPay.", "# Fees\n\nPay."),
    (
        "---\nNote: it leaves at ten.\n\nNo dogs.\n\n---\n\nEnd.",
        "Note: it leaves at ten.\n\nNo dogs.\n\nEnd.",
    ),
    ("It leaves at ~~ten~~ <s>nine</s> eleven.", "It leaves at eleven."),
    ('See [fees]({% page "/fees" %}).{% comment %}Old.{% endcomment %}', "See fees."),
    ("Ask {% if a %}HR{% else %}IT{% endif %}. {{< note >}}Soon.{{< /note >}}", "Ask HR. Soon."),
    (
        "Type `{{ a.b }}` or {{Front}}.\n```\n{% x %}\n```",
        "Type {{ a.b }} or {{Front}}.\n\n```\n{% x %}\n```",
    ),
    ("import A from 'a';\n\n<Tab title=\"Why?\">\n    Reefs <Icon />\n</Tab>", "## Why?\n\nReefs"),
    ("Write <Your name> or <unk> here.", "Write <Your name> or <unk> here."),
    (
        "> [!NOTE]\n> One.\n\n:::tip Two\nThree.\n:::\n\n!!! warning\n    Four.",
        "One.\n\nTwo\n\nThree.\n\nFour.",
    ),
    ('# A {#a}\n=== "Linux"\n    Run [it](a){.button}.', "# A\n\n## Linux\n\nRun it."),
    (
        "# A\n**Can I park?**\nYes.\n\n**To park:**\n1. Pay.",
        "# A\n\n## Can I park?\n\nYes.\n\nTo park:\n\n1. Pay.",
    ),
    ("# A\n\n* Contents\n{:toc}\n\nB.", "# A\n\nB."),
    ("Reef\n: A rock.", "Reef: A rock."),
    ("<div>\nIt is **free** [now](a).\n</div>", "It is free now."),
]


@pytest.mark.parametrize(("source", "text"), MARKDOWN)
def test_markdown_reads_as_its_site_shows_it(source, text):
    assert extract_text(source.encode(), "a.md") == text


def test_restructured_text_keeps_what_sphinx_shows():
    source = """Tower
=====

See :ref:`the guide <guide>` and :func:`~os.open`, 10\\ :sup:`3` times [1]_.

.. toctree::

   other

Fees
----

.. note:: Cash
   only.

.. versionadded:: 2.0
   Cards.

.. code-block:: sh
   :caption: Example

   pay --now

#. Queue
#. Pay

=============== ====
Who             Fee
=============== ====
:term:`Adult`   $5
=============== ====

.. [1] Roughly.
"""
    assert extract_text(source.encode(), "a.rst").split("\n\n") == [
        *("# Tower", "See the guide and open, 10³ times.", "## Fees", "Cash only."),
        *("Added in version 2.0 Cards.", "```\npay --now\n```", "1. Queue\n2. Pay"),
        *("| Who | Fee |\n| --- | --- |\n| Adult | $5 |", "Roughly."),
    ]


@pytest.mark.parametrize(
    "directive",
    [
        "include:: {}",
        "INCLUDE :: {}",
        "raw:: html\n   :file: {}",
        "csv-table::\n   :file: {}",
        "raw:: html\n\n   Secret",
    ],
)
def test_restructured_text_reads_no_other_file_and_no_raw_markup(tmp_path, directive):
    (tmp_path / "other.txt").write_text("Secret")
    assert (
        extract_text(f"Open.\n\n.. {directive.format(tmp_path / 'other.txt')}\n".encode(), "a.rst") == "Open."
    )


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<pre>x = <del>5</del>4 * 10<sup>3</sup></pre>", "```\nx = 4 * 10³\n```"),
        ("Only $19<sup>99</sup> each", "Only $19⁹⁹ each"),
        (
            "<style>tr.old{text-decoration:line-through}</style>"
            "<table><tr><th>Room<th>Price<br>Per Night<tr class=old><td>A<td>9<tr><td>B<td>8</table>",
            "| Room | Price Per Night |\n| --- | --- |\n| B | 8 |",
        ),
        ("<dl><dt>-a</dt><dt>--all</dt><dd>Shows all.</dl>", "-a, --all: Shows all."),
        ("<dl><dt>-a<dt>--all<dd>Shows all.</dl>", "-a --all: Shows all."),
        (
            "<h1>Use</h1><dl><dt>-a<dd><p>All.<p>Slow.<dt>-b<dd>Brief.</dl>",
            "# Use\n\n## -a\n\nAll.\n\nSlow.\n\n## -b\n\nBrief.",
        ),
        (
            "<p><b>(1) Is it free?</b><p>Yes.<p><b>(2) It crashes!</b><p>Wait.",
            "## (1) Is it free?\n\nYes.\n\n## (2) It crashes!\n\nWait.",
        ),
        ('<p>Contents<p><a href="#a">A</a><br><a href="#b">B</a><p><a href="#c">C</a><p>Go.', "Go."),
        ('<p>See:<p><a href="#a">A</a><p><a href="#b">B</a><p><a href="#c">C</a>', "See:\n\nA\n\nB\n\nC"),
    ],
)
def test_the_parts_of_a_manual_keep_their_meaning(page, expected):
    assert extract_text(page.encode(), "a.html") == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("_model: page\n---\ntitle: Hut\n---\ndescription: A\nhut\n---\nbody:\n\nGo.", "# Hut\n\nGo."),
        ("Click :btn:Save:, then :btn-icon:fa3-plus: Add:.", "Click Save, then Add."),
        ("Open :navpath:Home → :fa3-users: Teams: at 10:30:00.", "Open Home → Teams at 10:30:00."),
        ("Ask a GP.\n\n*[GP]: General practitioner", "Ask a GP."),
    ],
)
def test_fields_roles_and_abbreviation_lines_are_no_text(source, expected):
    assert extract_text(source.encode(), "a.md") == expected
