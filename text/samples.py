"""The forms that a sample's `history` and `document` may take."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeGuard

History = str | Sequence[str | Mapping[str, Any]] | None
Document = str | Sequence[str] | Mapping[str, str] | None

FIELDS = ("history", "document", "response", "references", "id")
_DOCUMENT_NAMES = {"article", "context", "doc", "knowledge", "paragraph", "passage", "passages"}
_DOCUMENT_FORMS = "text or a list of texts, or a mapping from name to text"

# The first limit holds for all of a document's parts together, and for all of a history's turns.
MAX_CHARACTERS = 20_000_000
MAX_TURNS = 100_000


def document_parts(document: Document) -> list[str]:
    """The document's texts, in order."""
    if isinstance(document, Mapping):
        parts = list(document.values())
    elif document is None or isinstance(document, str) or is_list(document):
        parts = as_list(document, "document")
    else:
        raise ValueError(f"`document` must be {_DOCUMENT_FORMS}, not {type(document).__name__}")
    for part in parts:
        if not isinstance(part, str):
            raise ValueError(f"`document` must be {_DOCUMENT_FORMS}, but holds {part!r:.80}")
    check_length(sum(map(len, parts)), "`document`")
    return parts


def document_names(document: Document) -> list[str | None]:
    """The name of each of `document_parts(document)`. Only a mapping gives names."""
    if isinstance(document, Mapping):
        return [str(name) for name in document]
    return [None] * len(document_parts(document))


def check_length(characters: int, what: str) -> None:
    if characters > MAX_CHARACTERS:
        raise ValueError(f"{what} is over the limit of {MAX_CHARACTERS:,} characters")


def document_of(sample: Mapping[str, Any]) -> Document:
    if name := misnamed_document(sample):
        raise ValueError(
            f"the field {name!r} must be named `document`; if it is not one, add an empty `document`"
        )
    return sample.get("document")


def misnamed_document(names: Collection[str]) -> str | None:
    """The field that seems meant as `document`. As it is optional, a wrong name would go unnoticed."""
    if "document" not in names:
        for name in names:
            plain = str(name).strip().casefold()
            if plain in _DOCUMENT_NAMES or get_close_matches(plain, ["document"], cutoff=0.8):
                return name
    return None


def is_list(value: Any) -> TypeGuard[Iterable[Any]]:
    """Arrays and a Dataset's columns count too."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def as_list(value: Any, field: str) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    if is_list(value):
        return list(value)
    raise ValueError(f"`{field}` must be text or a list, not {type(value).__name__}")
