"""Every format and way of saving gives the sentences of the clean text. Files are built here."""

import gzip
import io
import json
import subprocess
import sys
import textwrap
import unicodedata
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from toys import pdf_file

from pgchat.cli.main import main
from pgchat.files import reading as reading_pgchat
from pgchat.retrieval.documents import reading as documents
from pgchat.retrieval.documents.reading import extract_text, read_document
from pgchat.text import samples as samples_pgchat
from pgchat.text.units import split_units
from pgchat.text.words import single_spaced

PROSE = "The key is in Zoëville. It belongs to Renée O’Neil, who paid €4.50 for it at the café in 1874."
SENTENCES = [
    "The tower",
    "The key is in Zoëville.",
    "It belongs to Renée O’Neil, who paid €4.50 for it at the café in 1874.",
    "- Bring a coat",
    "Write <unk> or </s> here.",
]
MARKED_UP = PROSE.replace("key is", "<b>k</b>ey\tis").replace(" paid ", "\npaid ")
PAGE = f"""<!DOCTYPE html><html><head><title>Tower | Site</title><style>p {{}}</style></head><body>
<header><a href="/">Site</a></header><nav>Home</nav><div><a href="/a">News</a> | <a href="/b">Shop</a></div>
<div class="has-sidebar"><h1>The tower</h1><script>track("Ad.")</script><!-- A note. -->
<p>{MARKED_UP}<sup><a href="#1">[1]</a></sup>
<ul><li>Bring a coat</ul>
Write &lt;unk&gt; or &lt;/s&gt; here.<div class="cookie-banner">We use cookies.</div><p hidden>Gone.</p></div>
<aside>Read next.</aside><div id="footer">Imprint</div><footer>All rights reserved.</footer></body></html>"""
MARKDOWN = f"""---
title: Draft
---
# The tower
{PROSE.replace("Zoëville", "[Zoëville](https://example.org/a.b)").replace("paid", "**paid**")}<!-- A note. -->
- Bring a <b>coat</b>

Write <unk> or </s> here.
"""


def sentences(text):
    return [single_spaced(text[found.start : found.end]).strip() for found in split_units(text)]


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word_file():
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Page 1"
    document.add_heading("The tower")
    document.add_paragraph(PROSE)
    document.add_paragraph("Bring a coat", style="List Bullet")
    edited = document.add_paragraph("Write <unk> or </s> ")._element
    edited.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>there</w:delText></w:r></w:del>"))
    edited.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>here.</w:t></w:r></w:ins>"))
    return saved(document)


PDF = pdf_file(
    [
        (700, 18, "The tower"),
        (686, 11, "The key is in Zoëville. It belongs to Renée"),
        (672, 11, "O’Neil, who paid €4.50 for it at the ca-"),
        (658, 11, "fé in 1874."),
        (630, 11, "• Bring a coat"),
        (570, 11, "Write <unk> or </s> here."),
    ]
)
FILES = {"a.html": PAGE.encode(), "a.MD": MARKDOWN.encode(), "a.docx": word_file(), "a.pdf": PDF}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_sentences(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(FILES[name]))
    assert sentences(read_document(tmp_path / name)) == SENTENCES
    assert read_document(tmp_path / f"{name}.gz") == read_document(tmp_path / name)
    if name != "a.MD":
        assert sentences(extract_text(FILES[name])) == SENTENCES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_the_same_text(encoding, line_end):
    mark = "\ufeff" * (encoding == "utf-16-be")
    for name, text in (("a.txt", f"Title\n\n{PROSE}\n"), ("a.html", PAGE), ("a.md", MARKDOWN)):
        content = (mark + text.replace("\n", line_end)).encode(encoding)
        assert extract_text(content, name) == extract_text(text.encode(), name)
    assert extract_text((mark + PROSE).encode(encoding)) == PROSE


@pytest.mark.parametrize("text", [PROSE, "Zoë met Ångström.", "Он сказал: “маяк”.", "灯台は古い。"])
def test_a_stray_byte_in_utf_8_costs_no_other_character(text):
    assert extract_text(text.encode() + b" It\x92s open.") == f"{text} It’s open."
    assert extract_text(f"{text} é".encode()[:-1]).startswith(text)
    page = f'<meta charset="utf-8"><p>{text}'.encode() + b" It\x92s open."
    assert extract_text(page, "a.html") == f"{text} It’s open."


def test_windows_1252_that_could_be_utf_8_in_places_is_read_whole():
    text = "„Das ist groß“, sagte er im CAFÉ”."
    assert extract_text(text.encode("cp1252")) == text


def test_a_page_s_declared_encoding_is_used():
    assert extract_text('<meta charset="koi8-r"><p>Маяк</p>'.encode("koi8-r"), "a.html") == "Маяк"


def test_an_article_keeps_its_own_header_links_and_sections():
    page = """<p>Sale!</p><main><header><p>By Ann</p></header><section id="navigation"><h2>Navigation</h2>
    <ul><li><a href="a">Stars</a><li><a href="b">Charts</a></ul></section><pre>a\nb</pre></main>"""
    assert (
        extract_text(page.encode(), "a.htm")
        == "By Ann\n\n## Navigation\n\n- Stars\n- Charts\n\n```\na\nb\n```"
    )


def test_a_pdf_s_sentences_run_over_page_numbers_and_running_heads():
    bodies = ["It was built by an old and well known", "firm that had bought from the Crown", "a bare rock."]
    pages = [
        [(770, 9, "Guide to the coast"), (700, 11, body), (30, 9, f"Page {number} of 3")]
        for number, body in enumerate(bodies, start=1)
    ]
    assert sentences(extract_text(pdf_file(*pages))) == [" ".join(bodies)]


@pytest.mark.parametrize("last_line", [(686, 11, "250"), (686, 11, "$250."), (600, 11, "25%")])
def test_a_pdf_s_closing_amount_is_no_page_number(last_line):
    assert extract_text(pdf_file([(700, 11, "The fee is"), last_line])).split()[-1] == last_line[2]


@pytest.mark.parametrize("tag", ["<style>", "<script src=a>", "<iframe>"])
def test_a_tag_that_markdown_mentions_swallows_nothing(tag):
    text = f"Put a {tag} tag in the head.\n\nRefunds take 30 days."
    assert extract_text(text.encode(), "a.md") == text


def test_a_pdf_s_true_hyphens_stay():
    lines = ["A well-known Anglo-", "Irish firm and a well-", "known light-", "house."]
    content = pdf_file([(700 - 14 * number, 11, line) for number, line in enumerate(lines)])
    assert extract_text(content) == "A well-known Anglo-Irish firm and a well-known lighthouse."


def zipped(name, text):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return file.getvalue()


REFUSED = [
    ("a.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", r"an image \(PNG\)"),
    ("a.svg", b'<s:svg xmlns:s="http://www.w3.org/2000/svg"/>', r"an image \(SVG\)"),
    ("logo", b'<?xml version="1.0"?>\n<!-- Drawn -->\n<svg><text>Hi</text></svg>', r"an image \(SVG\)"),
    ("a.bin", b"\1\0\2\0", "binary"),
    ("a.zip", zipped("a.txt", "Text"), "a ZIP archive"),
    ("a.txt", b"", "it is empty"),
    ("a.md", b"<!-- Soon. -->", "it has no text"),
    ("a.doc", b"\xd0\xcf\x11\xe0\0", "an old Word file"),
    ("locked.docx", b"\xd0\xcf\x11\xe0\0", "locked by a password"),
    (
        "a.ods",
        zipped("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        "OpenDocument spreadsheet",
    ),
    ("a.csv", b'a,b\n1,"2\n3,4', "quotation mark is unmatched"),
    ("a.txt.gz", gzip.compress(PROSE.encode())[:-9], "cut off"),
    ("cut.txt", "Маяк".encode("utf-16")[:-1] + b"\x81\x8d", "unknown encoding"),
    ("a.rtf", b"{\\rtf1 Text}", "RTF"),
    ("a.pdf", PDF[:-200], "cut off"),
    ("a.pdf", b"%PDF-1.4\n%%EOF", "damaged"),
    ("scan.pdf", pdf_file([], []), "no text.*OCR"),
    ("a.docx", FILES["a.docx"][:-200], "cut off"),
    ("empty.docx", saved(docx.Document()), "no text"),
    ("a.html", b"<nav>Home</nav><script>write()</script>", "no article text"),
    ("long.txt.gz", gzip.compress(b"word " * 500), "over the limit of 2,000 characters"),
    ("long.pdf", pdf_file(*[[(700, 11, "word " * 20)]] * 25), "over the limit of 2,000 characters"),
    ("bomb.txt.gz", gzip.compress(b" " * 3_000_000), "over 1 MB"),
    ("bomb.docx", zipped("word/document.xml", " " * 3_000_000), "unpacks to over 2 MB"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[0] for case in REFUSED])
def test_a_file_that_cannot_be_read_is_named_with_its_cause(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(samples_pgchat, "MAX_CHARACTERS", 2000)
    monkeypatch.setattr(documents, "_MAX_FILE_BYTES", 10**6)
    monkeypatch.setattr(reading_pgchat, "_MAX_UNPACKED_BYTES", 2 * 10**6)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}[:,] .*{message}"):
        read_document(tmp_path / name)


def test_plain_text_imports_no_reader_of_another_format():
    script = (
        "import sys; from pgchat.retrieval.documents.reading import extract_text; extract_text(b'Text')\n"
        "heavy = {'mammoth', 'docutils', 'pptx', 'pypdfium2', 'markdown_it', 'torch', 'spacy'}\n"
        "assert not heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def say(tiny_checkpoint, capsys):
    def say(*arguments):
        turn = ["--say", "Hello, I am Zyxqor."]
        assert main(["chat", "--model", str(tiny_checkpoint), *turn, "--document", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    return say


def test_the_reply_is_the_same_however_the_text_was_saved(say, tmp_path, monkeypatch):
    text = "Nobody locks the door. It belongs to O'Neil. The key is in Zoëville."
    forms = [
        textwrap.fill(text, 18).replace("\n", "\r\n").encode("utf-16"),
        text.replace("'", "’").encode("cp1252"),
        text.replace("Zoëville", "\x1b[1;32mZoëville\x1b[0m").encode(),
        unicodedata.normalize("NFD", text).encode(),
    ]
    for number, content in enumerate(forms):
        (tmp_path / f"{number}.txt").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert {say(path) for path in ["-", *tmp_path.iterdir()]} == {"Welcome Zyxqor, look in Zoëville.\n"}


@pytest.mark.parametrize(
    "word", ["👩‍🔬", "🇳🇿", "👍🏽", "https://example.org/a?b=1", "Маяк", "灯台", "EOS", "x[bold]y"]
)
def test_words_are_copied_intact_from_the_right_file(say, tmp_path, word):
    (tmp_path / "a.txt").write_text("😀 Nobody locks the door.", encoding="utf-8")
    (tmp_path / "b.txt").write_text(f"It belongs to 𝔅ob. The key is in {word} .", encoding="utf-8")
    assert f"look in {word}" in say(tmp_path / "a.txt", tmp_path / "b.txt")
    result = json.loads(say(tmp_path / "a.txt", tmp_path / "b.txt", "--json"))
    copied = [span for span in result["spans"] if span["source"] == "document"]
    assert any(word in span["text"] for span in copied)
    assert all(result["document"][s["index"]][s["start"] : s["end"]] == s["text"] for s in copied)


def test_control_codes_never_reach_the_terminal(say, tmp_path, capsys):
    (tmp_path / "a.txt").write_text("It belongs to Bob. The key is in\x07 \x1bTavi\x9b\u202erush.", "utf-8")
    printed = say(tmp_path / "a.txt") + say(tmp_path / "a.txt", "--json")
    (tmp_path / "\x1b[2J.pdf").touch()
    assert main(["chat", "--document", str(tmp_path / "\x1b[2J.pdf"), "--say", "Hi"]) == 1
    assert "Tavi" in printed and (printed + capsys.readouterr().err).replace("\n", "").isprintable()
