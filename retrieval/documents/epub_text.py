"""An EPUB's chapters, in reading order."""

import posixpath
import zipfile
from urllib.parse import unquote

from ...files.reading import RefusalError, office_file
from .html_text import decode_page, parse
from .packages import parse_xml, xml_part
from .walk import light_markdown

_PAGES = (".xhtml", ".html", ".htm")


def epub_text(content: bytes) -> str:
    with office_file(content, "EPUB") as file:
        archive = zipfile.ZipFile(file)
        names = _spine(archive) or [name for name in archive.namelist() if name.endswith(_PAGES)]
        locks = xml_part(archive, "META-INF/encryption.xml")
        if locks is not None and {unquote(each) for each in locks.xpath("//@URI")} & set(names):
            raise RefusalError("it is an EPUB locked by DRM")
        chapters = [archive.read(name) for name in names]
        sheets = [archive.read(name) for name in archive.namelist() if name.endswith(".css")]
    texts, stylesheet = [], b"\n".join(sheets).decode("latin-1")
    for chapter in chapters:
        page = parse(decode_page(chapter), stylesheet)
        for element in list(page.iter("nav", "a", "span")):
            if element.tag == "nav" or {"noteref", "pagebreak"} & set(element.get("epub:type", "").split()):
                element.clear(keep_tail=True)
            elif ":" not in element.get("href", ":"):
                element.set("href", "#")  # the book is one document, so a list of such links is its contents
        texts.append(light_markdown(page))
    return "\n\n".join(filter(None, texts))


def _spine(archive: zipfile.ZipFile) -> list[str]:
    path = parse_xml(archive.read("META-INF/container.xml")).xpath("string(//@full-path)")
    package = parse_xml(archive.read(path))
    files = {
        item.get("id"): unquote(item.get("href"))
        for item in package.iter("{*}item")
        if "html" in item.get("media-type", "")
    }
    chapters = dict.fromkeys(files.get(each.get("idref")) for each in package.iter("{*}itemref"))
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in chapters if name]
