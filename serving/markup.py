"""Results as HTML. Every piece of text goes through `_element`, which escapes it."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from ..replies.spans import DOCUMENT, HISTORY, Span
from .comparison import Option

# {"spans": [...]}; the model's turns also have "grounded".
Turn = Mapping[str, Any]


def conversation_html(turns: Sequence[Turn]) -> str:
    if not turns:
        return note_html("Ask about the document.")
    return "".join(
        reply_html(turn) if number % 2 else _box("turn visitor", _spans(turn["spans"]))
        for number, turn in enumerate(turns)
    )


def reply_html(turn: Turn) -> str:
    aside = "" if turn["grounded"] else note_html("This reply takes nothing from the document.")
    return _box("turn model", _box("said", _spans(turn["spans"])) + aside)


def document_html(text: str, spans: Iterable[Span]) -> str:
    """`text`, with the stretches that `spans` copied from it marked."""
    pieces, done = [], 0
    for start, end in sorted((span["start"], span["end"]) for span in spans if span["source"] == DOCUMENT):
        # A reply may copy the same words twice.
        if (start := max(start, done)) < end:
            pieces += [_element("span", "", text[done:start]), _element("mark", DOCUMENT, text[start:end])]
            done = end
    return _box("page", "".join(pieces) + _element("span", "", text[done:]))


def facts_html(sentences: Sequence[str]) -> str:
    items = "".join(_element("li", "", sentence) for sentence in sentences)
    return f"<ol>{items}</ol>" if items else note_html("Nothing has been retrieved.")


def search_html(title: str, result: Turn, groups: Sequence[Sequence[Option]]) -> str:
    parts = [_element("h3", "", title), reply_html(result)]
    for number, options in enumerate(groups, start=1):
        heading = _element("h4", "", f"Cluster {number}" if len(groups) > 1 else "Candidates")
        parts.append(_box("cluster", heading + "".join(map(_option, options))))
    return "".join(parts)


def note_html(text: str) -> str:
    return _element("p", "note", text)


def _option(option: Option) -> str:
    state = "chosen" if option.chosen else "filtered" if option.filtered else ""
    score = _element("span", "score", f"{option.log_prob:.1f}")
    words = _element("span", "words", option.text) + _element("b", "", state)
    return _box(f"option {state}", score + _box("", words))


def _spans(spans: Iterable[Span]) -> str:
    return "".join(
        _element("mark" if span["source"] in (DOCUMENT, HISTORY) else "span", span["source"], span["text"])
        for span in spans
    )


def _box(classes: str, markup: str) -> str:
    return f'<div class="{classes}">{markup}</div>'


def _element(tag: str, classes: str, text: str) -> str:
    return f'<{tag} class="{escape(classes)}">{escape(text)}</{tag}>'
