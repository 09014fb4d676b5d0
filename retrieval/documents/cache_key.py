"""The key under which a file's text is cached."""

import hashlib
import inspect
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ...files.reading import decode_text
from ...text.samples import check_length

_LIBRARIES = """beautifulsoup4 docutils ftfy lxml mammoth markdown-it-py mdit-py-plugins openpyxl pypdfium2
    python-pptx"""


def text_key(content: bytes, suffix: str) -> bytes:
    return hashlib.sha256(json.dumps([_readers_digest(), suffix]).encode() + content).digest()


@cache
def _readers_digest() -> str:
    """Any change to the readers or their libraries makes the cached texts unreachable."""
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES.split())).encode())
    # Found by what they hold, as an exported copy has all three folders in one.
    folders = {Path(inspect.getfile(function)).parent for function in (text_key, decode_text, check_length)}
    for path in sorted(path for folder in folders for path in folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
