"""Which texts came from the owner's files. Only those are embedded whole at any size, and cached."""

from collections.abc import Mapping

from .context import Collection

# Hashes, so that a mapping may be copied or merged, and no text is kept alive.
_read: set[int] = set()


def note_read(documents: Mapping[str, str]) -> None:
    _read.update(map(hash, documents.items()))


def were_read(document: Collection) -> bool:
    named = zip(document.names, document.parts, strict=False)
    return bool(document.names) and _read.issuperset(map(hash, named))
