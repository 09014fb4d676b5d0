"""The formatting and numbers that Word works out from a document's styles, and does not store."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from .numbering import numeral

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VALUE = f"{W}val"

_LEVELS = 9
_MAX_STYLE_CHAIN = 20
_NUMBER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def value_of(parent: Any, path: str) -> str | None:
    """A property that is present with no value is on."""
    element = None if parent is None else parent.find(_qualified(path))
    return None if element is None else str(element.get(VALUE, "1"))


@cache
def _qualified(path: str) -> str:
    return "/".join(W + step for step in path.split("/"))


class Styles:
    def __init__(self, root: Any) -> None:
        self._styles = (
            {} if root is None else {each.get(f"{W}styleId"): each for each in root.iter(f"{W}style")}
        )
        self._found: dict[tuple[str | None, str], str | None] = {}

    def chain(self, style_id: str | None) -> Iterator[Any]:
        """The style, and those that it is based on."""
        for _ in range(_MAX_STYLE_CHAIN):
            if style_id is None or (style := self._styles.get(style_id)) is None:
                return
            yield style
            style_id = value_of(style, "basedOn")

    def value(self, element: Any, path: str, *style_ids: str | None) -> str | None:
        """The element's own property, or else that of the first style to set it."""
        if (own := value_of(element, path)) is not None:
            return own
        for style_id in style_ids:
            if (style_id, path) not in self._found:
                values = (value_of(style, path) for style in self.chain(style_id))
                self._found[style_id, path] = next((each for each in values if each is not None), None)
            if (inherited := self._found[style_id, path]) is not None:
                return inherited
        return None


class Numbering:
    """Counts paragraphs in document order. Lists that share a definition share their count."""

    def __init__(self, root: Any) -> None:
        parts = [] if root is None else list(root)
        self._definitions = {
            each.get(f"{W}abstractNumId"): each for each in parts if each.tag == f"{W}abstractNum"
        }
        self._lists = {each.get(f"{W}numId"): each for each in parts if each.tag == f"{W}num"}
        self._linked = {value_of(each, "styleLink"): each for each in self._definitions.values()}
        self._counts: dict[Any, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def next_mark(self, list_id: str, level: int) -> str | None:
        """ "-" for a bullet, or a number as Word writes it, such as "2.1" or "(b)"."""
        instance = self._lists.get(list_id)
        definition = self._definitions.get(value_of(instance, "abstractNumId"))
        if link := value_of(definition, "numStyleLink"):
            definition = self._linked.get(link)
        if instance is None or definition is None or not 0 <= level < _LEVELS:
            return None

        def setting(level: int, name: str) -> str | None:
            at = f"[@{W}ilvl='{level}']"
            own = value_of(instance.find(f"{W}lvlOverride{at}/{W}lvl"), name)
            return value_of(definition.find(f"{W}lvl{at}"), name) if own is None else own

        counts = self._counts.setdefault(definition, {})
        restart = value_of(instance.find(f"{W}lvlOverride[@{W}ilvl='{level}']"), "startOverride")
        if restart is not None and (list_id, level) not in self._started:
            counts[level] = int(restart) - 1
        self._started.add((list_id, level))
        for upper in range(level + 1):
            if upper not in counts:
                counts[upper] = int(setting(upper, "start") or 0) - (upper == level)
        counts[level] += 1
        for lower in range(level + 1, _LEVELS):
            if lower in counts and setting(lower, "lvlRestart") != "0":
                del counts[lower]

        def number(found: re.Match[str]) -> str:
            upper = int(found[1]) - 1
            style = "decimal" if setting(level, "isLgl") else setting(upper, "numFmt") or "decimal"
            text = numeral(counts.get(upper, 1), _NUMBER_STYLES.get(style, "1"))
            return text.zfill(2) if style == "decimalZero" else text

        if setting(level, "numFmt") == "bullet":
            return "-"
        return re.sub(r"%([1-9])", number, setting(level, "lvlText") or "").strip() or None
