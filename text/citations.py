"""A result's `sources` in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from .words import single_spaced


def citation(source: Mapping[str, Any]) -> str:
    """One line, such as "handbook.pdf, Leave > Sick days, page 3", or "" if nothing is known.

    It has no control codes, but is not escaped for any markup.
    """
    section = " > ".join(source.get("section") or ())
    page = f"page {source['page']}" if source.get("page") else ""
    return single_spaced(", ".join(filter(None, [source.get("name"), section, page]))).strip()


def citations(sources: Iterable[Mapping[str, Any]]) -> list[str]:
    """The distinct citations that say something, in order."""
    return [line for line in dict.fromkeys(map(citation, sources)) if line]
