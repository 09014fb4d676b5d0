"""The XML parts of zipped formats."""

import zipfile
from typing import Any

from lxml import etree


def parse_xml(markup: bytes) -> Any:
    """It reads no other file and expands no entity."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    root = etree.fromstring(markup, parser)
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def xml_part(archive: zipfile.ZipFile, name: str) -> Any:
    """None if there is no such part."""
    return parse_xml(archive.read(name)) if name in archive.namelist() else None
