"""A Word document as Word shows it, with its tracked changes accepted.

mammoth converts it to HTML. It knows nothing of inherited formatting, hidden text, equations or
the numbers of lists, so those are first written out in the terms that it does know.
"""

import io
import re
import zipfile
from itertools import groupby
from typing import Any

import mammoth
from lxml import etree
from mammoth.docx.dingbats import dingbats

from ...files.reading import office_file
from .equations import equation_text
from .html_text import parse
from .packages import parse_xml
from .walk import MARK, light_markdown
from .word_styles import VALUE, Numbering, Styles, W, value_of

_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/(main|math|relationships)")
_TRANSITIONAL = rb"http://schemas.openxmlformats.org/\1/2006/\2"
_UNUSED_PART = re.compile(r"^customXml/|^docProps/|/(?:glossary|media|theme|charts)/|stylesWithEffects")
_STORIES = {f"{W}document", f"{W}footnotes", f"{W}endnotes"}
_OFF = (None, "0", "false", "off")
_DEEPEST = 9
_STYLE_MAP = "\n".join(
    [
        *(f"p.{name}{level} => h{level}:fresh" for name in ("h", "Heading") for level in range(1, 7)),
        *(f"p.li{level} => {'ul > li > ' * level}ul > li:fresh" for level in range(_DEEPEST)),
        *(f"p.in{level} => {'ul > li > ' * (level + 1)}p:fresh" for level in range(_DEEPEST)),
        "p.code => pre:separator('\\n')",
        "p.text => p:fresh",
        "r.mark => span.mark",
    ]
)
_CODE_STYLE = re.compile(r"preformatted|source code|^code$")
_SYMBOL_FONTS = {font for font, _ in dingbats}


def docx_text(content: bytes) -> str:
    with office_file(content, "DOCX") as file:
        markup = mammoth.convert_to_html(
            _spelled_out(zipfile.ZipFile(file)),
            style_map=_STYLE_MAP,
            include_embedded_style_map=False,
            include_default_style_map=False,
        ).value
    page = parse(markup)
    for mark in page.xpath("//span[@class='mark']"):
        mark.getparent().set(MARK, mark.text_content())
        mark.drop_tree()
    for note in page.xpath("//li[starts-with(@id, 'footnote-') or starts-with(@id, 'endnote-')]"):
        note.tag = "div"
    for box in page.xpath("//input[@type='checkbox']"):
        box.tail = ("☐" if box.get("checked") is None else "☒") + (box.tail or "")
    return light_markdown(page)


def _spelled_out(archive: zipfile.ZipFile) -> io.BytesIO:
    names = [name for name in archive.namelist() if name.endswith((".xml", ".rels"))]
    parts = {
        name: parse_xml(_STRICT.sub(_TRANSITIONAL, archive.read(name)))
        for name in names
        if not _UNUSED_PART.search(name)
    }
    roots = {root.tag: root for root in parts.values()}
    styles, numbering = Styles(roots.get(f"{W}styles")), Numbering(roots.get(f"{W}numbering"))
    for root in parts.values():
        if root.tag in _STORIES:
            _strip(root)
            _spell_out_paragraphs(root, styles, numbering)
            _merge_runs(root)
    for name in ("styles", "numbering"):  # their work is done, and mammoth is slow to read them
        if (root := roots.get(W + name)) is not None:
            root.clear()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name, root in parts.items():
            copy.writestr(name, etree.tostring(root))
    return file


def _strip(root: Any) -> None:
    # Word stores each text box twice, and mammoth reads the second.
    for choices in root.iter("{*}AlternateContent"):
        if choices.find("{*}Fallback") is not None:
            etree.strip_elements(choices, "{*}Choice")
    etree.strip_elements(root, "{*}blip", "{*}imagedata", f"{W}moveFrom", f"{W}commentReference")
    etree.strip_tags(root, f"{W}fldSimple", f"{W}dir", f"{W}bdo")
    # Links within the document stay, as a table of contents is known by them.
    for link in root.iter(f"{W}hyperlink"):
        anchor = link.get(f"{W}anchor") if not any(name.endswith("}id") for name in link.attrib) else None
        link.attrib.clear()
        link.attrib.update({f"{W}anchor": anchor} if anchor else {})
    for control in list(root.iter(f"{W}sdt")):
        is_contents = value_of(control, "sdtPr/docPartObj/docPartGallery") == "Table of Contents"
        if is_contents or value_of(control, "sdtPr/showingPlcHdr") not in _OFF:
            etree.strip_elements(control, f"{W}r")
    for equation in root.xpath("//*[local-name()='oMathPara' or local-name()='oMath']"):
        run = _run(equation_text(equation))
        equation.getparent().replace(equation, run)


def _spell_out_paragraphs(root: Any, styles: Styles, numbering: Numbering) -> None:
    paragraphs = [(each, value_of(each, "pPr/pStyle")) for each in root.iter(f"{W}p")]
    names = {style: (styles.value(None, "name", style) or "").lower() for _, style in paragraphs}
    has_title = "title" in names.values()
    indents: list[int] = []  # of the open list items
    for paragraph, style in paragraphs:
        for run in list(paragraph.iter(f"{W}r")):
            if next(run.iterancestors(f"{W}p")) is paragraph:
                _spell_out_run(run, style, styles)
        is_gone = paragraph.find(f"{W}pPr/{W}rPr/{W}del") is not None
        is_hidden = styles.value(paragraph.find(f"{W}pPr"), "rPr/vanish", style) not in _OFF
        if re.fullmatch(r"toc \d", names[style]):
            paragraph.clear()
        if is_gone or is_hidden or not len(paragraph):
            continue
        list_id = styles.value(paragraph, "pPr/numPr/numId", style)
        level = int(styles.value(paragraph, "pPr/numPr/ilvl", style) or 0)
        mark = numbering.next_mark(list_id, level) if list_id else None
        outline = int(styles.value(paragraph, "pPr/outlineLvl", style) or _DEEPEST)
        if named := re.fullmatch(r"heading (\d)", names[style]):
            outline = int(named[1]) - 1
        if outline < _DEEPEST or names[style] == "title":
            new_style = "h1" if names[style] == "title" else f"h{min(outline + 1 + has_title, 6)}"
            first, indents = _run(f"{mark} ") if mark and mark != "-" else None, []
        elif mark:
            # Word's own "List Bullet 2" is a list of one level that is only indented further.
            if nested := re.fullmatch(r"list (?:bullet|number) (\d)", names[style]):
                level = max(level, int(nested[1]) - 1)
            indents = [each for each in indents if each < level] + [level]
            new_style, first = f"li{len(indents) - 1}", _run(mark, "mark")
        elif indents and re.match(r"list (?:paragraph|continue)", names[style]):
            new_style, first = f"in{len(indents) - 1}", None
        else:
            new_style, first, indents = "code" if _CODE_STYLE.search(names[style]) else "text", None, []
        for old in paragraph.findall(f"{W}pPr"):
            paragraph.remove(old)
        properties = etree.Element(f"{W}pPr")
        etree.SubElement(properties, f"{W}pStyle", {VALUE: new_style})
        paragraph[:0] = [properties] if first is None else [properties, first]


def _spell_out_run(run: Any, paragraph_style: str | None, styles: Styles) -> None:
    own = {child.tag: child.get(VALUE, "1") for child in run.iterfind(f"{W}rPr/*")}
    run_style = own.get(f"{W}rStyle")

    def value(name: str) -> str | None:
        return own.get(W + name) or styles.value(None, f"rPr/{name}", run_style, paragraph_style)

    if any(value(name) not in _OFF for name in ("vanish", "strike", "dstrike")):
        run[:] = run.findall(f"{W}fldChar")
        return
    fonts = [each.find(f"{W}rPr/{W}rFonts") for each in (run, *styles.chain(run_style))]
    font = next((each.get(f"{W}ascii") for each in fonts if each is not None), None)
    if font and font in _SYMBOL_FONTS:
        for text in run.iterchildren(f"{W}t"):
            text.text = "".join(_symbol(font, character) for character in text.text or "")
    shift, position = value("vertAlign"), value("position") or "0"
    if shift in (None, "baseline") and re.fullmatch(r"-?\d+", position) and abs(int(position)) >= 4:
        shift = "superscript" if int(position) > 0 else "subscript"  # moved by hand, in half points
    properties = etree.Element(f"{W}rPr")
    if value("b") not in _OFF:
        etree.SubElement(properties, f"{W}b")
    if shift and run.find(f"{W}t") is not None:
        etree.SubElement(properties, f"{W}vertAlign", {VALUE: shift})
    for child in run.iterchildren(f"{W}cr", f"{W}br", f"{W}ptab"):
        child.tag = f"{W}tab" if child.tag == f"{W}ptab" else f"{W}br"
        child.attrib.clear()  # mammoth drops a page break, and would join the words around it
    run[:] = [properties] * bool(len(properties)) + [child for child in run if child.tag != f"{W}rPr"]


def _merge_runs(root: Any) -> None:
    """mammoth's time goes with the number of elements, and most runs of text no longer differ."""

    def is_plain(run: Any) -> bool:
        return bool(run.tag == f"{W}r" and len(run) == 1 and run[0].tag == f"{W}t")

    for parent in dict.fromkeys(run.getparent() for run in root.iter(f"{W}r")):
        for plain, group in groupby(list(parent), key=is_plain):
            first, *rest = group
            if plain and rest:
                first[0].text = "".join(run[0].text or "" for run in (first, *rest))
                for run in rest:
                    parent.remove(run)


def _symbol(font: str, character: str) -> str:
    """Such a font draws µ for "m", or for the same code in the private area at U+F000."""
    return chr(dingbats.get((font, ord(character) & ~0xF000), ord(character)))


def _run(text: str, style: str | None = None) -> Any:
    run = etree.Element(f"{W}r")
    if style:
        etree.SubElement(etree.SubElement(run, f"{W}rPr"), f"{W}rStyle", {VALUE: style})
    etree.SubElement(run, f"{W}t").text = text
    return run
