import io
import random
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from tqdm import tqdm

from pgchat.retrieval.documents import pdf_pages
from pgchat.retrieval.documents.pdf_text import pdf_text
from pgchat.text.units import split_units

FONTS = {"R": "Helvetica", "B": "Helvetica-Bold", "M": "Courier"}
# It fills a line, and so sets the right margin.
FULL = "The keeper lives in the small house at the foot of the tower and looks after the great lamp and the"


def text(y, words, x=50, size=11, font="R"):
    """Heights are from the foot of a page of 600 by 800 points."""
    return f"BT /{font} {size} Tf {x} {y} Td ({words}) Tj ET\n"


def lines(y, *rows, step=14, **options):
    return "".join(text(y - step * number, row, **options) for number, row in enumerate(rows))


def shifted(before, script, after, rise=4, y=700):
    middle = f"/R 7 Tf {rise} Ts ({script}) Tj /R 11 Tf 0 Ts"
    return f"BT /R 11 Tf 50 {y} Td ({before}) Tj {middle} ({after}) Tj ET\n"


def rule(x0, y0, x1, y1):
    return f"0.5 w {x0} {y0} m {x1} {y1} l S\n"


def row(y, *cells, font="R"):
    return "".join(text(y, cell, x=50 + 150 * number, font=font) for number, cell in enumerate(cells) if cell)


def pdf(*pages, annotations=(), bookmarks=(), entries=""):
    """`annotations` are on the first page. Each of `bookmarks` is a title there, under the one before it."""
    objects = ["", ""]

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    fonts = "".join(
        f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>"
        for key, name in FONTS.items()
    )
    fonts += "/G<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[96/grave]>>/ToUnicode "
    signs = "2 beginbfchar <60> <0300> <5E> <2190> endbfchar"  # in this font, ` is an accent and ^ an arrow
    fonts += add(f"<</Length {len(signs)}>>stream\n{signs}\nendstream") + ">>"
    marks = [add(f"<</Type/Annot{body}>>") for body in annotations]
    fields = " ".join(mark for mark, body in zip(marks, annotations, strict=True) if "Widget" in body)
    kids = []
    for page in pages:
        stream = add(f"<</Length {len(page)}>>stream\n{page}\nendstream")
        own = f"/Contents {stream}/Annots[{'' if kids else ' '.join(marks)}]{entries}"
        kids.append(
            add(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>>>{own}>>")
        )
    child = ""
    for title in reversed(bookmarks):
        child = "/First " + add(f"<</Title({title})/Dest[{kids[0]}/Fit]{child}>>")
    form = f"/AcroForm<</Fields[{fields}]>>" if fields else ""
    objects[0] = f"<</Type/Catalog/Pages 2 0 R/Outlines<<{child}>>{form}>>"
    objects[1] = f"<</Type/Pages/Kids[{' '.join(kids)}]/Count {len(kids)}>>"
    content, offsets = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, start=1):
        offsets += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(content)}\n%%EOF\n"
    return f"{content}xref\n0 {size}\n0000000000 65535 f \n{offsets}{ending}".encode("cp1252")


def read(*pages, **options):
    return pdf_text(pdf(*pages, **options))


def units(markdown):
    return [(markdown[unit.start : unit.end], unit.page) for unit in split_units(markdown)]


def test_wrapped_lines_are_joined_and_paragraphs_are_not():
    page = text(700, "The tower", size=18)
    page += lines(
        686, "The key is in Zoëville. It belongs to Renée", "O’Neil, who paid €4.50 for it at the ca-", "fé."
    )
    assert read(page + text(630, "Bring a coat") + text(600, "Write <unk> | </s> here.")) == (
        "# The tower\n\nThe key is in Zoëville. It belongs to Renée O’Neil, who paid €4.50 for it at the "
        "café.\n\nBring a coat\n\nWrite <unk> | </s> here."
    )


def test_short_lines_and_indented_first_lines_start_paragraphs():
    page = (
        lines(700, FULL, "bell.", "Ann Lee", f"{FULL[:-4]}.")
        + text(644, FULL[:-8], x=70)
        + text(630, "Bell.")
    )
    assert read(page).split("\n\n") == [f"{FULL} bell.", "Ann Lee", f"{FULL[:-4]}.", f"{FULL[:-8]} Bell."]


def test_true_hyphens_stay():
    page = lines(
        700,
        "A far-flung Anglo-",
        "Irish firm and a far-",
        "flung light-",
        "house for pre-",
        "and post-war use.",
    )
    assert read(page) == "A far-flung Anglo-Irish firm and a far-flung lighthouse for pre- and post-war use."


def test_a_path_is_joined_over_a_line_s_end_but_not_to_the_next_word():
    page = lines(
        700, "The settings of the lamp are in /etc/", "lamp.conf and the log is in /var/log/", "as usual."
    )
    assert (
        read(page) == "The settings of the lamp are in /etc/lamp.conf and the log is in /var/log/ as usual."
    )


def test_a_sentence_runs_over_page_numbers_and_running_heads():
    bodies = [
        "It was built by an old and well known",
        "firm that had bought from the govern-",
        "ment a bare rock.",
    ]
    pages = [
        text(770, "Guide to the coast", size=9) + text(700, body) + text(30, f"Page {number} of 3", size=9)
        for number, body in enumerate(bodies, start=1)
    ]
    assert (
        read(*pages)
        == "It was built by an old and well known\ffirm that had bought from the government\fa bare rock."
    )


def test_heads_that_name_each_page_s_section_go():
    names = ["Lamps", "Bells", "Boats", "Tides"]
    pages = [
        row(740, name, "", "", str(page)) + text(700, "Open.") for page, name in enumerate(names, start=17)
    ]
    assert units(read(*pages)) == [("Open.", page) for page in (1, 2, 3, 4)]


@pytest.mark.parametrize("step", [14, 40])
@pytest.mark.parametrize("title", ["Room 10{}", "Invoice {}", "Rent"])
def test_body_lines_that_look_like_running_heads_stay(title, step):
    pages = [[title.format(page), "It faces the sea.", f"Price in euros: {page}"] for page in (1, 2, 3)]
    result = read(*(lines(715, *page[:2], step=step) + text(90, page[2]) for page in pages))
    assert result.split() == " ".join(line for page in pages for line in page).split()


@pytest.mark.parametrize(("y", "amount"), [(686, "250"), (686, "$250."), (600, "25%"), (90, "250")])
def test_a_closing_amount_is_no_page_number(y, amount):
    assert read(text(700, "The fee is") + text(y, amount)).split()[-1] == amount


def test_pages_keep_their_numbers_and_those_without_text_are_named():
    picture = "50 50 500 700 re f"
    with pytest.warns(UserWarning, match="pages 1, 4-5 have no text.*OCR"):
        result = read(picture, text(700, "Two."), "", picture, picture, text(700, "Six."), "")
    assert units(result) == [("Two.", 2), ("Six.", 6)]
    assert result.count("\f") == 6


def test_a_blank_page_is_no_cause_for_a_warning():
    with warnings.catch_warnings(action="error"):
        assert read(text(700, "One."), "") == "One.\f"


def headed(*headings):
    return "".join(
        text(700 - 60 * number, title, size=size, font=font) + text(675 - 60 * number, f"{FULL}.")
        for number, (title, size, font) in enumerate(headings)
    )


def headings_of(markdown):
    return [line for line in markdown.splitlines() if line.startswith("#")]


def test_heading_levels_come_from_size_and_weight():
    page = headed(("Guide", 20, "R"), ("Rooms", 14, "B"), ("Is there a lift?", 11, "B"), ("Meals", 14, "B"))
    page += text(400, "Never run.", font="B") + text(370, "Walk.")
    assert headings_of(read(page)) == ["# Guide", "## Rooms", "### Is there a lift?", "## Meals"]


def test_heading_levels_come_from_numbers():
    page = headed(*((title, 11, "B") for title in ("1. Rooms", "1.1 Beds", "1.1.1 Cots", "2. Meals")))
    assert headings_of(read(page)) == ["# 1. Rooms", "## 1.1 Beds", "### 1.1.1 Cots", "# 2. Meals"]


def test_headings_come_from_bookmarks():
    page = headed(("Rooms", 11, "R"), ("Beds", 11, "R"), ("Cots", 11, "R"))
    assert headings_of(read(page, bookmarks=["Rooms", "Beds"])) == ["# Rooms", "## Beds"]


def test_a_chapter_s_label_joins_its_title_and_a_note_s_label_its_text():
    page = text(720, "Chapter 2", size=16) + text(690, "Rooms", size=20) + text(650, "Note", font="B")
    assert read(page + text(636, f"{FULL}.")) == f"# Chapter 2 Rooms\n\nNote: {FULL}."


def test_lists_keep_their_marks_numbers_and_nesting():
    page = text(700, "Do this:") + text(686, "3.") + lines(686, FULL[:-4], "Bell.", x=70)
    page += lines(658, "• Oil it", "• Wind it", x=70) + text(630, "\\(a\\) Slowly", x=90)
    page += (
        text(606, "Then rest.", x=70)
        + text(582, "4.")
        + text(582, "Lock up.", x=70)
        + text(558, "That is all.")
    )
    assert read(page) == (
        f"Do this:\n\n3. {FULL[:-4]} Bell.\n  - Oil it\n  - Wind it\n    (a) Slowly\n\n  Then rest."
        "\n4. Lock up.\n\nThat is all."
    )


def test_a_wide_number_may_touch_its_item():
    page = text(700, "9.", x=56) + text(700, "Rest.", x=69) + text(686, "10.") + text(686, "Leave.", x=65.5)
    assert read(page) == "9. Rest.\n10. Leave."


def test_a_bullet_may_be_a_shape():
    page = "".join(
        f"55 {y + 2} 4 4 re f\n" + text(y, item, x=68) for y, item in ((700, "Fires"), (686, "Dogs"))
    )
    assert read(page) == "- Fires\n- Dogs"


@pytest.mark.parametrize("rest", ["12. It is loud.", "x. It is loud.", "- a loud one."])
def test_a_wrapped_line_that_opens_like_an_item_is_none(rest):
    assert read(lines(700, FULL, rest)) == f"{FULL} {rest}"


TABLE = (
    "| Room | Beds | Notes |\n| --- | --- | --- |\n| Sea | 2 | Faces the quay |\n| Garden |  | Hot \\| cold |"
)


@pytest.mark.parametrize("ruled", [False, True])
def test_a_table_keeps_its_rows_with_wrapped_and_empty_cells(ruled):
    page = text(730, "Our rooms:") + row(700, "Room", "Beds", "Notes", font="B")
    page += (
        row(680, "Sea", "2", "Faces the") + row(667, "", "", "quay") + row(647, "Garden", "", "Hot | cold")
    )
    if ruled:
        page += "".join(rule(45, y, 495, y) for y in (713, 693, 660, 640))
        page += "".join(rule(x, 713, x, 640) for x in (45, 195, 345, 495))
    assert read(page + text(610, "Book early.")) == f"Our rooms:\n\n{TABLE}\n\nBook early."


@pytest.mark.parametrize("repeated", [False, True])
def test_a_table_keeps_its_header_on_the_next_page(repeated):
    header = row(700, "Room", "Beds", "Fee", font="B")
    second = header * repeated + row(680, "Loft", "1", "$9") + row(660, "Barn", "8", "$5")
    assert read(header + row(680, "Sea", "2", "$7"), second).split("\f")[1] == (
        "| Room | Beds | Fee |\n| --- | --- | --- |\n| Loft | 1 | $9 |\n| Barn | 8 | $5 |"
    )


def test_terms_stay_with_their_meanings_and_are_no_table():
    page = row(700, "-a", "Shows all files.") + row(686, "-b", "Shows none.")
    page += text(660, "--colour=WHEN", font="M") + text(646, "Adds colour.", x=200)
    assert read(page) == "-a Shows all files.\n\n-b Shows none.\n\n--colour=WHEN Adds colour."


def test_code_keeps_its_lines_and_indents():
    code = lines(676, "if dark:", "    light = 1", "", "# 1. done", font="M", size=10, step=12)
    assert read(text(700, f"{FULL}:") + code) == f"{FULL}:\n\n```\nif dark:\n    light = 1\n\n# 1. done\n```"


def test_a_typewritten_page_is_no_code():
    assert read(lines(700, "The lamp is lit at dusk and it is", "put out at dawn.", font="M")) == (
        "The lamp is lit at dusk and it is put out at dawn."
    )


@pytest.mark.parametrize("by_rows", [False, True])
def test_two_columns_are_read_one_after_the_other(by_rows):
    left = [
        "The lamp is lit at dusk by the keeper",
        "and it burns all night. It is put out at",
        "dawn, when the first boats leave and",
    ]
    right = [
        "the gulls wake up on the rocks below",
        "the tower. Nobody may climb the stair",
        "while the lamp is alight.",
    ]
    cells = [(number, x, line) for x, side in ((50, left), (320, right)) for number, line in enumerate(side)]
    page = "".join(
        text(660 - 14 * number, line, x=x) for number, x, line in (sorted(cells) if by_rows else cells)
    )
    result = read(text(700, f"{FULL}.") + page + text(580, f"{FULL}."))
    assert result == f"{FULL}.\n\n{' '.join(left + right)}\n\n{FULL}."


def test_contents_go_and_a_price_list_stays():
    dots = " ." * 30
    contents = text(720, "Contents", size=16) + lines(
        690, *(f"{name}{dots} 2" for name in ("Soup", "Tea", "Pie"))
    )
    prices = lines(690, f"Soup{dots} 12", f"Tea{dots} 3", f"Pie{dots} 7")
    assert read(contents, prices) == "\fSoup … 12\n\nTea … 3\n\nPie … 7"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (("It holds 10", "6", " litres."), "It holds 10⁶ litres."),
        (("It is 10", "-3", " wide."), "It is 10⁻³ wide."),
        (("It is 40 m", "2", "."), "It is 40 m²."),
        (("It is 2", "k", " wide."), "It is 2^k wide."),
        (("On the 4", "th", " day."), "On the 4th day."),
        (("Drink H", "2", "O.", -2), "Drink H₂O."),
        (("It is 101", "2", " in binary.", -2), "It is 101₂ in binary."),
        (("The fee is $25", "1", " each."), "The fee is $25 each."),
        (("It opened in 1874", "12", "."), "It opened in 1874."),
        (("It is free.", "2,3", " Come."), "It is free. Come."),
    ],
)
def test_raised_and_lowered_text_never_joins_a_number(parts, expected):
    assert read(shifted(*parts)) == expected


def test_a_font_s_own_raised_digits_are_marks_only_if_a_footnote_has_them():
    body = text(700, f"{FULL}.") + text(670, "The 40 m² room costs $25¹ a night.")
    assert read(body).endswith("The 40 m² room costs $25¹ a night.")
    assert read(body + text(80, "¹Or less.", size=8)).endswith(
        "The 40 m² room costs $25 a night.\n\nOr less."
    )


def test_a_footnote_stands_apart_from_the_sentence_that_it_interrupts():
    first = shifted("It sleeps 12", "1", " guests.", y=140) + text(116, FULL)
    first += text(83, "1", size=6) + text(80, "Not in winter.", x=54, size=8)
    assert units(read(first, text(700, "Bell."))) == [
        ("It sleeps 12 guests.", 1),
        ("Not in winter.", 1),
        (f"{FULL}\fBell.", 1),
    ]


# Each character is 6 points wide, so "$50" is at 98 to 116 and "not" at 182 to 200.
QUADS = "98 709 116 709 98 697 116 697 182 697 200 697 200 709 182 709"


@pytest.mark.parametrize(
    ("drawn", "annotations"),
    [
        (rule(98, 703, 116, 703) + rule(182, 703, 200, 703), []),
        ("98 702.5 18 0.6 re 182 702.5 18 0.6 re f", []),
        ("", [f"/Subtype/StrikeOut/Rect[98 697 200 709]/QuadPoints[{QUADS}]"]),
    ],
)
def test_struck_text_is_left_out(drawn, annotations):
    page = text(700, "The fee $50$40 is now not due.", font="M", size=10)
    assert read(page + drawn, annotations=annotations) == "The fee $40 is now due."


@pytest.mark.parametrize("y", [698.5, 709])
def test_text_over_or_under_a_line_stays(y):
    assert read(text(700, "It is not due.") + rule(50, y, 200, y)) == "It is not due."


def test_form_values_stand_by_their_labels():
    page = text(700, "Tenant:") + text(700, "Rent:", x=300) + text(660, "Pets allowed", x=70)
    page += text(620, "It starts on ______________ at noon.") + text(580, "Remarks") + text(500, "PIN:")
    fields = [
        "/FT/Tx/T(a)/V(Ada Vance)/Rect[100 695 280 713]",
        "/FT/Tx/T(b)/V($950)/Rect[340 695 420 713]",
        "/FT/Btn/T(c)/V/Off/AS/Off/Rect[50 657 62 669]",
        "/FT/Tx/T(d)/V(1 May)/Rect[105 616 190 632]",
        "/FT/Tx/T(e)/V(No lift.)/Rect[50 535 300 574]",
        "/FT/Tx/T(f)/V(1234)/Ff 8192/Rect[100 495 200 513]",
        "/FT/Tx/T(g)/V(Hidden)/F 2/Rect[300 495 400 513]",
    ]
    assert read(page, annotations=[f"/Subtype/Widget{field}" for field in fields]).split("\n\n") == [
        "Tenant: Ada Vance",
        "Rent: $950",
        "☐ Pets allowed",
        "It starts on 1 May at noon.",
        "Remarks No lift.",
        "PIN:",
    ]


def test_spaces_and_underscores_that_are_not_characters():
    spread = "BT /R 11 Tf 50 700 Td (The) Tj 3 Tc (ya) Tj 0 Tc [275 (re here.)] TJ ET\n"
    name = text(670, "MAX") + rule(74.5, 670, 78.5, 670) + text(670, "SIZE is 3.", x=79)
    assert read(spread + name) == "They are here.\n\nMAX_SIZE is 3."


def test_a_sideways_page_is_read_and_a_watermark_is_not():
    page = f"q 0 1 -1 0 800 0 cm {lines(700, FULL, 'Bell.')} Q q .7 .7 -.7 .7 300 100 cm {text(0, 'DRAFT')} Q"
    assert read(page, entries="/Rotate 90") == f"{FULL} Bell."


@pytest.mark.parametrize("seed", range(20))
def test_no_word_is_lost_or_doubled_wherever_it_stands(seed):
    rng = random.Random(seed)
    words = [f"w{number}x" for number in range(150)]
    places = rng.sample([(x, y) for x in range(50, 550, 70) for y in range(200, 620, 14)], len(words))
    page = "".join(
        text(y, word, x=x, size=rng.choice([9, 11, 11, 14]), font=rng.choice("RRBM"))
        for word, (x, y) in zip(words, sorted(places, reverse=True) if seed % 2 else places, strict=True)
    )
    page += "".join(rule(45, y, 535, y) for y in rng.sample(range(197, 620, 14), seed % 5))
    page += "".join(rule(x, 190, x, 630) for x in rng.sample(range(45, 550, 70), seed % 4))
    assert sorted(word.strip(":") for word in read(page).split() if "w" in word) == sorted(words)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pdf(text(700, "Text"))[:-200], "cut off"),
        (b"%PDF-1.4\n%%EOF", "damaged"),
        (pdf("", "50 50 500 700 re f"), "no text.*OCR"),
        (
            pdf(text(700, "Text")).replace(
                b"/Root",
                f"/Encrypt<</Filter/Standard/V 1/R 2/P -1/O({'o' * 32})/U({'u' * 32})>>/Root".encode(),
            ),
            "password",
        ),
    ],
    ids=["cut", "damaged", "scan", "locked"],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(ValueError, match=message):
        pdf_text(content)


def test_a_text_over_the_limit_is_refused_before_the_rest_is_read(monkeypatch):
    checked = []

    def check_length(length, what):
        checked.append(length)
        if length > 2000:
            raise ValueError("over the limit")

    monkeypatch.setattr(pdf_pages, "check_length", check_length)
    with pytest.raises(ValueError, match="over the limit"):
        read(*[text(700, "word " * 20)] * 100)
    assert max(checked) < 2200


def test_threads_get_what_one_thread_gets():
    files = [pdf(*[lines(700, FULL, f"bell {number}.")] * 20) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pdf_text, files)) == [pdf_text(file) for file in files]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_page_that_libreoffice_converts_reads_as_its_source(tmp_path):
    (tmp_path / "page.html").write_text(
        f"""<html><body><p>&nbsp;</p><h1>Guide</h1><p>It holds 10<sup>6</sup> litres.
        The fee is $25<sup>1</sup> or <s>$50</s>$40, and dogs are <s>not</s> <u>allowed</u>. {FULL} bell.</p>
        <h2>Rules</h2><ol><li>Call.<ul><li>Early</ul><li>Pay.</ol>
        <table><tr><th>Room<th>Beds<tr><td>Sea view<td>2<tr><td>Garden<td>3</table></body></html>"""
    )
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "page.html"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert pdf_text((tmp_path / "page.pdf").read_bytes()).replace("\f", "") == (
        f"# Guide\n\nIt holds 10⁶ litres. The fee is $25 or $40, and dogs are allowed. {FULL} bell."
        "\n\n## Rules\n\n1. Call.\n  - Early\n2. Pay."
        "\n\n| Room | Beds |\n| --- | --- |\n| Sea view | 2 |\n| Garden | 3 |"
    )


def test_a_space_that_only_kerns_two_letters_is_no_space():
    page = "BT /R 11 Tf 50 700 Td -3.25 Tw (Dev elop) Tj 0 Tw (ment goes on.) Tj ET\n"
    assert pdf_text(pdf(page)) == "Development goes on."


def test_a_title_on_two_lines_is_one_heading():
    page = lines(740, "The Hut:", "A Guide", step=26, size=20, font="B") + lines(680, FULL, "bell.")
    assert pdf_text(pdf(page)) == f"# The Hut: A Guide\n\n{FULL} bell."


def test_code_that_is_spread_over_a_grid_gains_no_spaces():
    pieces = (("apt task", 50), ("-desktop", 99.5), ("-xfce", 149), ("-y", 185))
    code = "".join(text(670, piece, x=x, font="M", size=10) for piece, x in pieces)
    assert read(text(700, f"{FULL}:") + code) == f"{FULL}:\n\n```\napt task-desktop-xfce -y\n```"


@pytest.mark.parametrize(("end", "joined"), [("/etc/", "/etc/lamp"), ("bell", "bell lamp")])
def test_code_that_an_arrow_wraps_is_one_line(end, joined):
    code = lines(670, f"ls {end} ^-", "    lamp", font="M", size=10, step=12)
    content = pdf(text(700, f"{FULL}:") + code.replace("^-) Tj", ") Tj /G 10 Tf (^-) Tj"))
    assert f"\nls {joined}\n" in pdf_text(content)


def test_a_combining_accent_before_a_word_is_its_opening_quote():
    page = text(700, "It is") + text(700, "stable’ now.", x=77) + text(702, "`", x=74, font="G")
    assert read(page) == "It is ‘stable’ now."


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("https://www.", "hut.org today.", "https://www.hut.org today."),
        ("https://hut.", "org today.", "https://hut.org today."),
        ("https:", "//hut.org.", "https://hut.org."),
        ("<https://hut.org/", "fees>.", "<https://hut.org/fees>."),
        ("https://hut.org/our_", "fees.", "https://hut.org/our_fees."),
        ("https://hut.org/-", "fees.", "https://hut.org/fees."),
        ("/", "dev/sdb.", "/dev/sdb."),
        ("https://hut.org.", "It is new.", "https://hut.org. It is new."),
        ("https://hut.org/", "today.", "https://hut.org/ today."),
        ("size /", "max_size.", "size / max_size."),
        ("/etc/", "/var/ and more.", "/etc/ /var/ and more."),
    ],
)
def test_a_wrapped_link_gains_no_space(end, start, joined):
    assert read(lines(700, f"{FULL[:70]} {end}", start)) == f"{FULL[:70]} {joined}"


@pytest.mark.parametrize("y", [760, 715])
def test_a_book_s_heads_go_though_they_change_and_stand_far_in(y):
    def head(page):
        return text(y + (page == 7), f"Chapter {page // 4} The coast") + text(y, f"Bay {page}a", x=400)

    pages = [head(page) + lines(680, FULL, "bell.") for page in range(20)]
    assert read(*pages).split() == f"{FULL} bell.".split() * 20


def test_a_book_s_page_titles_stay():
    pages = [text(715, f"Invoice number {1000 + page}") + lines(680, FULL, "bell.") for page in range(20)]
    assert read(*pages).count("Invoice number") == 20


def test_a_term_does_not_join_the_meaning_above_it():
    page = text(700, "Lamp:") + text(686, f"{FULL[:-6]}.", x=75) + text(672, "Fog Bell:")
    page += text(658, "It rings.", x=75) + lines(620, FULL, "bell.")
    assert read(page).split("\n\n")[:2] == [f"Lamp: {FULL[:-6]}.", "Fog Bell: It rings."]


def test_a_term_does_not_join_the_meaning_on_the_page_before():
    first = row(700, "type=b", "Draws points that are joined by lines")
    assert read(first, row(700, "type=o", "Draws both")).split("\n\n")[1] == "\ftype=o Draws both"


def test_where_all_text_is_bold_only_a_title_is_a_heading():
    page = lines(700, FULL, "bell.", font="B") + text(650, "Night Watch", font="B")
    page += text(620, "At this point you can light it with", font="B") + text(590, "lamp --on", font="M")
    assert headings_of(read(page)) == ["# Night Watch"]


@pytest.mark.parametrize(("is_terminal", "on_main_thread"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal_and_the_main_thread(monkeypatch, is_terminal, on_main_thread):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    at_once = {"delay": 0, "mininterval": 0}
    monkeypatch.setattr("pgchat.files.progress.tqdm", lambda **options: tqdm(**options | at_once))
    with ThreadPoolExecutor(1) as pool:
        list((map if on_main_thread else pool.map)(read, [text(700, "Open.")]))
    assert ("Reading the PDF:  60%" in screen.getvalue()) == (is_terminal and on_main_thread)
