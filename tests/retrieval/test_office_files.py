"""Word, OpenDocument, EPUB, PowerPoint and spreadsheet files read as their programs show them."""

import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from pgchat.data_scripts.samples.tables import workbook_rows
from pgchat.files.cell_values import shown_value
from pgchat.files.workbooks import visible_sheets
from pgchat.retrieval.documents.reading import extract_text
from pgchat.text.units import split_units


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, *replacements):
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements:
        assert any(old in part for part in parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return zipped(parts)


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word_file(*paragraphs, numbering=()):
    document = docx.Document()
    document.styles.add_style("Secret", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.hidden = True
    for paragraph in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'm')}>{paragraph}</w:p>"))
    for part in numbering:
        document.part.numbering_part.element.append(parse_xml(part.replace(" ", f" {nsdecls('w')} ", 1)))
    return saved(document)


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (run("3", '<w:vertAlign w:val="superscript"/>'), "20³"),
        (run("9", "<w:strike/>") + run("8", "<w:dstrike/>") + run("%", '<w:strike w:val="0"/>'), "20%"),
        (run("47", "<w:vanish/>") + run("11", '<w:rStyle w:val="Secret"/>'), "20"),
        (run(" m", '<w:rFonts w:ascii="Symbol"/>') + run("m"), "20 μm"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B0"/></w:r>', "20°"),
        (f"<w:del><w:r><w:delText>1</w:delText></w:r></w:del><w:ins>{run('2')}</w:ins>", "202"),
        (f"<w:moveFrom>{run('1')}</w:moveFrom><w:moveTo>{run('2')}</w:moveTo>", "202"),
        (f'<w:fldSimple w:instr="REF a">{run("24")}</w:fldSimple>', "2024"),
        ('<w:r><w:br w:type="page"/></w:r>' + run("5"), "20\n\n5"),
        (
            f"<m:oMath><m:f><m:num>{math('1')}</m:num><m:den>{math('a+b')}</m:den></m:f></m:oMath>",
            "20 1/(a+b)",
        ),
        (f"<m:oMath><m:sSup><m:e>{math('×10')}</m:e><m:sup>{math('6')}</m:sup></m:sSup></m:oMath>", "20×10⁶"),
    ],
)
def test_word_text_is_what_word_shows(markup, text):
    assert extract_text(word_file(run("20") + markup), "a.docx") == text


def test_word_s_automatic_numbers_are_written_out():
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, (style, text) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
        )
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = [
        f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>',
        '<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>',
        f'<w:num w:numId="91"><w:abstractNumId w:val="90"/>{restart}</w:num>',
    ]

    def item(text, level, number=90, style="Normal"):
        counted = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'
        return f'<w:pPr><w:pStyle w:val="{style}"/>{counted}</w:pPr>{run(text)}'

    items = [
        item("A", 0),
        item("B", 1),
        item("C", 2),
        item("D", 2),
        run("Aside."),
        item("E", 0, style="Heading1"),
    ]
    content = word_file(*items, item("F", 1), item("G", 0, 91), numbering=numbering)
    assert extract_text(content) == "1. A\n  1.1 B\n    (i) C\n    (ii) D\n\nAside.\n\n# 2. E\n\n2.1 F\n1. G"


def test_word_s_titles_and_bullets_come_from_its_styles():
    document = docx.Document()
    for text, style in [("A", "Title"), ("B", "Heading 1"), ("C", "List Bullet"), ("D", "List Bullet 2")]:
        document.add_paragraph(text, style)
    assert extract_text(saved(document)) == "# A\n\n## B\n\n- C\n  - D"


@pytest.mark.parametrize(
    "replacement",
    [
        (
            b"openxmlformats-officedocument.wordprocessingml.document.main",
            b"ms-word.document.macroEnabled.main",
        ),
        (
            b"schemas.openxmlformats.org/wordprocessingml/2006/main",
            b"purl.oclc.org/ooxml/wordprocessingml/main",
        ),
        (
            b"schemas.openxmlformats.org/officeDocument/2006/relationships",
            b"purl.oclc.org/ooxml/officeDocument/relationships",
        ),
        (b'Target="webSettings.xml"', b'Target="NULL"'),
    ],
    ids=["macros", "strict", "strict relationships", "dangling part"],
)
def test_other_kinds_of_word_file_are_read(replacement):
    content = word_file(run("Open.") + run("Shut.", "<w:vanish/>"))
    assert extract_text(edited(content, replacement), "a.docm") == "Open."


def test_a_picture_that_is_missing_from_a_word_file_does_no_harm():
    image = f'<v:imagedata xmlns:v="urn:schemas-microsoft-com:vml" {nsdecls("r")} r:id="x"/>'
    picture = f"<w:r><w:pict>{image}</w:pict></w:r>"
    assert extract_text(word_file(run("Open.") + picture)) == "Open."


def test_an_open_document_s_changes_and_comments_are_left_out():
    body = """<t:tracked-changes><t:p>Old.</t:p></t:tracked-changes><t:h t:outline-level="2">Fees</t:h>
    <t:p>Pay<t:s/>now<o:annotation><t:p>Why?</t:p></o:annotation>.</t:p>"""
    document = (
        f'<o:document-content xmlns:o="urn:o" xmlns:t="urn:t"><o:body>{body}</o:body></o:document-content>'
    )
    content = zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": document})
    assert extract_text(content) == "## Fees\n\nPay now."


def test_a_book_s_chapters_follow_its_spine_unless_it_is_locked():
    items = "".join(
        f'<item id="{name}" href="{name}%201.xhtml" media-type="application/xhtml+xml"/>' for name in "ab"
    )
    parts = {
        "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
        "book/a.opf": f'<package>{items}<itemref idref="b"/><itemref idref="a"/></package>',
        "book/a 1.xhtml": '<head><title/></head><p>In 1874<span epub:type="pagebreak">7</span>.</p>',
        "book/b 1.xhtml": "<h1>Tower</h1>",
    }
    assert extract_text(zipped(parts)) == "# Tower\n\nIn 1874."
    with pytest.raises(ValueError, match=r"^it is an EPUB locked by DRM"):
        extract_text(zipped(parts | {"META-INF/encryption.xml": '<a URI="book/a%201.xhtml"/>'}))


def test_a_slide_is_a_page():
    deck = pptx.Presentation()
    first, hidden, last = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (1, 1, 5))
    first.shapes.title.text, hidden.shapes.title.text, last.shapes.title.text = "Bring", "Draft", "Fees"
    hidden.element.set("show", "0")
    first.placeholders[1].text = "A coat\nA warm one\nBoots"
    first.placeholders[1].text_frame.paragraphs[1].level = 1
    last.shapes.add_textbox(0, 900, 9, 9).text = "Cash <only>."
    table = last.shapes.add_table(2, 2, 0, 500, 9, 9).table
    for cell, text in zip(table.iter_cells(), ["Who", "Fee", "Adult", "$5"], strict=True):
        cell.text = text
    text = extract_text(saved(deck))
    assert [(unit.page, text[unit.start : unit.end]) for unit in split_units(text)] == [
        *[(1, "Bring"), (1, "- A coat"), (1, "- A warm one"), (1, "- Boots")],
        *[(3, "Fees"), (3, "| Who | Fee |"), (3, "| Adult | $5 |"), (3, "Cash <only>.")],
    ]
    assert "\n  - A warm one\n" in text


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_delimited_text_is_a_table_under_its_title(delimiter):
    rows = ["Prices", "", "item_price", '"Ferry\nreturn"_"1,50"', "", "Tower_2"]
    text = extract_text("\r\n".join(rows).replace("_", delimiter).encode(), "a.csv")
    assert text == "Prices\n\n| item | price |\n| --- | --- |\n| Ferry return | 1,50 |\n| Tower | 2 |"


def test_notes_above_a_table_are_not_its_header():
    text = extract_text(b"Exported,2024-02-11\nitem,price,day\nFerry,12,Mon", "a.csv")
    assert text == "Exported: 2024-02-11\n\n| item | price | day |\n| --- | --- | --- |\n| Ferry | 12 | Mon |"


def test_a_sheet_of_questions_and_answers_is_a_faq():
    rows = [["Topic", "Question", "Answer"], ["Pets", "Can I bring a dog?", "No."], ["", "Parking", "Free."]]
    faq = "## Can I bring a dog?\n\nNo.\n\nTopic: Pets\n\n## Parking\n\nFree."
    assert extract_text(saved(workbook(rows))) == faq
    assert extract_text("\n".join(map("\t".join, rows)).encode(), "a.tsv") == faq


def test_a_workbook_shows_only_what_its_sheets_show():
    power = CellRichText(
        "10", TextBlock(InlineFont(vertAlign="superscript"), "3"), TextBlock(InlineFont(strike=True), "9")
    )
    book = workbook(
        [
            ["Item", "Cost", "Size"],
            ["Tank", 9, power],
            ["Old", 1, 1],
            ["Pool", 8, 0.5],
            [],
            ["Day", "", "Hours"],
            ["Mon", "", 8],
        ]
    )
    sheet = book.active
    sheet.title, sheet["C4"].number_format = "Stock", "0%"
    sheet["A6"].font = sheet["C6"].font = Font(bold=True)
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    book.create_sheet("Secret").append(["Code", 4711])
    book["Secret"].sheet_state = "hidden"
    assert extract_text(saved(book)).split("\n\n") == [
        "# Stock",
        "| Item | Size |\n| --- | --- |\n| Tank | 10³ |\n| Pool | 50% |",
        "| Day | Hours |\n| --- | --- |\n| Mon | 8 |",
    ]


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (2.5, "0", "3"),
        (1.005, "0.00", "1.01"),
        (-5, '"$"#,##0', "-$5"),
        (-5, "#,##0.00;(#,##0.00)", "(5.00)"),
        (-5, "0;[Red]0", "-5"),
        (0, '0;-0;"free"', "free"),
        (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$1,234.50"),
        (4.5, "#,##0.00\\ [$€-407]", "4.50 €"),
        (5, '0.0 "kg"', "5.0 kg"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (12345, "0.00E+00", "1.23E+04"),
        (2.5, "# ?/?", "2 1/2"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (datetime.time(14, 5), "h:mm AM/PM", "2:05 PM"),
        (datetime.time(9, 0), "hh:mm", "09:00"),
        (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
        (datetime.datetime(1984, 1, 2), "d mmmm yyyy", "2 January 1984"),
        (datetime.datetime(1984, 1, 2, 9, 30), "m/d/yy h:mm", "1984-01-02 9:30"),
    ],
)
def test_a_value_reads_as_its_format_shows_it(value, style, text):
    assert shown_value(value, style) == text


def test_a_stray_space_far_down_a_sheet_adds_no_cells():
    book = workbook([["history"], ["Hi"]])
    book.active["AD100000"] = " "
    (sheet,) = visible_sheets(saved(book))
    assert len(sheet.worksheet._cells) == 3
    assert list(workbook_rows(saved(book), "history".__eq__)) == [(2, {"history": "Hi"})]


def test_a_formula_needs_its_stored_value():
    content = saved(workbook([["history", "fee"], ["Hi", "=1+1"]]))
    for read in (extract_text, lambda content: workbook_rows(content, "history".__eq__)):
        with pytest.raises(ValueError, match="cell B2 of sheet 'Sheet' is a formula with no stored value"):
            read(content)
    empty = (
        b"<v></v>"
        if b"<v></v>" in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
        else b"<v/>"
    )
    assert extract_text(edited(content, (empty, b"<v>2</v>"))).endswith("| Hi | 2 |")
    assert extract_text(edited(content, (b'r="B2"', b'r="B2" t="str"'))).endswith("| Hi |  |")


def test_a_merge_over_a_whole_sheet_is_refused():
    merge = b'</sheetData><mergeCells><mergeCell ref="A1:XFD9999"/></mergeCells>'
    with pytest.raises(ValueError, match=r"^it merges or links over 1,000,000 cells"):
        extract_text(edited(saved(workbook([["a"]])), (b"</sheetData>", merge)))


def test_a_table_of_contents_is_known_by_its_links_without_word_s_styles():
    document = docx.Document()
    for title in ("Fees", "Rules", "Hours"):
        link = f'<w:hyperlink {nsdecls("w")} w:anchor="{title}">{run(title)}</w:hyperlink>'
        document.add_paragraph()._p.append(parse_xml(link))
    document.add_paragraph("See ")._p.append(parse_xml(link))
    assert extract_text(saved(document)) == "See Hours"
