"""Headings that no Markdown marks: title lines, numbered sections and a FAQ's questions."""

import re
from collections.abc import Sequence

from .blocks import CODE, HEADING, ITEM, PARAGRAPH, Block
from .boundaries import sentence_spans
from .lines import ANSWER_LABEL, CALLOUT, FIELD, QUESTION_LABEL, goes_on, is_finished, is_question

# Guessed headings rank under the marked ones, in this order.
_TITLE, _NUMBERED, _CAPITALS, _SHORT_LINE, _QUESTION = 0.5, 10, 20, 30, 40
_MAX_TITLE_LENGTH, _MAX_TITLE_WORDS = 100, 16
_MAX_QUESTION_LENGTH = 200
_BOLD = re.compile(r"(\*\*|__)([^*_\s](?:[^*_]*[^*_\s])?)\1")
_SECTION_NUMBER = re.compile(r"(?:(?:\d{1,2}|[A-Z](?=\.\d))(?:\.\d{1,3})*|[IVX]+)(?=[.)]?\s)")
_CHAPTER = re.compile(r"^(?:Chapter|Part|Section|Article|Appendix|Step)\s\w{1,4}[.:]\s+")
_OPENS_TITLE = re.compile(r"(?:How|What|When|Where|Which|Who|Why|If)\b")
_FINITE_VERB = re.compile(r" (?:is|are|was|were|has|have|does|can|cannot|may|must|should|will) ")
_NOT_IN_TITLE = re.compile(r"[©=|{}<>@$€£%\t]|\s{3}|://|\d:\d\d|\d ?[ap]m\b")
# An option, or a name in the quotes that manuals put around code.
_LITERAL = re.compile(r"--?\w|['`‘].*['`’]$")
_MAX_TERM_LENGTH = 60


def find_headings(text: str, blocks: Sequence[Block]) -> None:
    """Turn the blocks that act as headings into HEADING blocks.

    A heading is never quoted by itself, so one is guessed only above text that can be. Where the author
    marks headings with `#`, a short line without the mark is no heading.
    """
    is_marked = any(block.kind == HEADING and block.start > block.lines[0].start for block in blocks)
    for index, block in enumerate(blocks[:-1]):
        if block.kind in (PARAGRAPH, ITEM) and block.end - block.start <= 3 * _MAX_QUESTION_LENGTH:
            bold = _BOLD.fullmatch(text, block.start, block.end)
            if _is_question(text, blocks, index):
                is_section = "1.1" in _style(block) and not is_marked
                _promote(block, _level("", block.mark, 0) if is_section else _QUESTION)
            elif (
                bold
                and not is_finished(bold[2])
                and blocks[index + 1].kind != HEADING
                and _is_title(text, block)
            ):
                _promote(block, _SHORT_LINE)
            if bold and block.kind == HEADING:
                block.start, block.end = bold.span(2)
    if not is_marked:
        _find_titles(text, blocks)
        _complete_series(blocks)
        _rank_by_number(text, blocks)


def is_term(block: Block, following: Block) -> bool:
    """Whether the block belongs with just the next: "Note", or an option over its indented meaning."""
    if not (block.kind == following.kind == PARAGRAPH) or len(block.lines) > 1:
        return False
    term = block.lines[0].text
    if CALLOUT.fullmatch(term) and term.istitle():
        return True
    if following.after_gap:
        return False
    is_name = _LITERAL.match(term) or (term[0].islower() and not (is_finished(term) or goes_on(term)))
    is_explained = following.indent > block.indent + 1 and following.lines[0].text[0].isupper()
    return bool(is_name) and is_explained and len(term) <= _MAX_TERM_LENGTH


def _rank_by_number(text: str, blocks: Sequence[Block]) -> None:
    """A guessed "2. Fees" stands above an underlined "2.1 Adults"."""
    headings = [block for block in blocks if block.kind == HEADING]
    numbers = [_SECTION_NUMBER.match(text, block.start) for block in headings]
    numbered = [
        (block, number[0].count(".")) for block, number in zip(headings, numbers, strict=True) if number
    ]
    underlined = {depth: block.level for block, depth in numbered if block.level < _NUMBERED}
    for block, depth in numbered:
        if block.level == _NUMBERED + depth and depth + 1 in underlined:
            block.level = underlined.get(depth, underlined[depth + 1] - 0.25)


def _promote(block: Block, level: float) -> None:
    block.kind, block.level = HEADING, level
    if len(block.mark.strip()) == 1:  # a bullet is no part of the heading, as a number is
        block.start += len(block.mark)


def _asks(block: Block) -> bool:
    return is_question(block.lines[-1].text)


def _is_asked(block: Block) -> bool:
    """Whether the block is a FAQ's question, so that the next one is its answer."""
    return block.level == _QUESTION or (block.kind == HEADING and bool(block.mark) and _asks(block))


def _is_question(text: str, blocks: Sequence[Block], index: int) -> bool:
    block, following = blocks[index], blocks[index + 1]
    if following.kind == HEADING or QUESTION_LABEL.match(text, following.start):
        return False
    if QUESTION_LABEL.match(text, block.start):
        if " A: " in text[block.start : block.end]:  # the answer is on the same line
            return False
        return _asks(block) or not block.mark or bool(ANSWER_LABEL.match(text, following.start))
    if not _asks(block) or block.end - block.start > _MAX_QUESTION_LENGTH:
        return False
    previous = blocks[index - 1] if index else None
    if ANSWER_LABEL.match(text, block.start) or (previous and _is_asked(previous)):
        return False
    if following.kind in (PARAGRAPH, ITEM) and _asks(following) and following.end - following.start < 200:
        return False
    if block.kind == ITEM:
        is_introduced = previous and text[previous.end - 1] == ":"
        return _stands_apart(blocks, index) and not is_introduced
    # An item that asks something has its answer next, even if that ends in a question.
    is_answer = previous and "? " in text[previous.start : previous.end]
    if previous and previous.kind == ITEM and (block.indent > previous.indent or is_answer):
        return False
    return len(list(sentence_spans(text, block.start, block.end))) <= 2


def _style(item: Block) -> str:
    return re.sub(r"\d+|^[A-Z](?=\.\d)", "1", item.mark.strip())


def _stands_apart(blocks: Sequence[Block], index: int) -> bool:
    """Whether the item is next to no other of its list, and has text of its own below it."""
    item, following = blocks[index], blocks[index + 1]
    if following.kind == HEADING or (following.kind == ITEM and _style(following) == _style(item)):
        return False
    previous = blocks[index - 1] if index else None
    if "1.1" in _style(item) or not previous or previous.kind != ITEM:
        return "1.1" in _style(item) or following.kind != ITEM or item.after_gap
    return item.after_gap and (_style(previous) != _style(item) or previous.indent > item.indent + 1)


def _complete_series(blocks: Sequence[Block]) -> None:
    """A FAQ's entry need not be a question: after "3. Is it free?", "4. It crashes." is a heading too."""
    last: dict[str, Block] = {}
    for index, block in enumerate(blocks[:-1]):
        model = last.get(_style(block)) if block.kind == ITEM else None
        if model and block.after_gap and block.end - block.start <= _MAX_QUESTION_LENGTH:
            numbers = [[*map(int, re.findall(r"\d+", item.mark))][-1:] for item in (model, block)]
            is_next = [number + 1 for number in numbers[0]] == numbers[1]
            if is_next and abs(block.indent - model.indent) <= 1 and _stands_apart(blocks, index):
                _promote(block, model.level)
        if block.kind == HEADING and block.mark:
            last[_style(block)] = block


def _is_title(text: str, block: Block) -> bool:
    """Whether the block is worded like a title."""
    if len(block.lines) > 1 or block.end - block.start > _MAX_TITLE_LENGTH:
        return False
    title = text[block.start + len(block.mark) : block.end]
    first = next((letter for letter in title if letter.isalnum()), "a")
    # A reference heads its sections with names: "3.5. alias_file".
    is_name = "1.1" in _style(block) and " " not in title
    if (first.islower() and not is_name) or _LITERAL.match(title):
        return False
    if len(title.split()) > _MAX_TITLE_WORDS or (_NOT_IN_TITLE.search(title) and "1.1." not in _style(block)):
        return False
    if title.isupper() and len(title.split()) <= 6:
        return not title.endswith((",", "!"))
    title = _CHAPTER.sub("", title)
    is_one_phrase = len(list(sentence_spans(title, 0, len(title)))) == 1
    return is_one_phrase and not (is_finished(title) or goes_on(title))


def _may_be_title(text: str, blocks: Sequence[Block], index: int) -> bool:
    block = blocks[index]
    if block.kind not in (PARAGRAPH, ITEM) or index + 1 == len(blocks) or not _is_title(text, block):
        return False
    previous, following = blocks[index - 1] if index else None, blocks[index + 1]
    if previous:
        ending = text[max(previous.start, previous.end - 8) : previous.end]
        is_expected = _is_asked(previous) or (ending.endswith(":") and not ending.isupper())
        is_inside_item = (
            previous.kind == ITEM and block.indent > previous.indent and "1.1" not in _style(block)
        )
        if is_expected or is_inside_item or not (block.after_gap or is_finished(ending)):
            return False
    if block.kind == PARAGRAPH:
        title = text[block.start : block.end]
        if previous and (_is_statement(title, following) or is_term(block, following)):
            return False
        is_field = FIELD.match(title) and not _CHAPTER.match(title)
        return not (previous and is_field) and not ANSWER_LABEL.match(text, block.start)
    number = _SECTION_NUMBER.match(block.mark)
    if not number or not block.after_gap or (following.kind == ITEM and not following.after_gap):
        return False
    if following.kind == ITEM and _style(following)[0] == "1":
        return following.mark.startswith(f"{number[0]}.") and following.mark[len(number[0]) + 1].isdigit()
    if "." in number[0] or text[block.start : block.end].isupper():
        return True
    is_step = (previous and previous.kind == ITEM) or following.kind == CODE
    return not is_step and (following.indent <= block.indent or text[block.start : block.end].istitle())


def _is_statement(line: str, following: Block) -> bool:
    """Whether the line is a sentence that lacks its full stop, such as "Pets are not allowed"."""
    if _OPENS_TITLE.match(line) or _CHAPTER.match(line) or following.kind not in (PARAGRAPH, CODE):
        return False
    # A sentence may run on into an example.
    heads_little = following.kind == CODE or following.end - following.start < 2 * len(line)
    return bool(_FINITE_VERB.search(line)) or (heads_little and sum(map(str.islower, line.split())) > 3)


def _is_body(text: str, blocks: Sequence[Block], index: int) -> bool:
    """Whether the block is more than another short line like the one before it."""
    block = blocks[index]
    if block.kind != PARAGRAPH or block.end - block.start > _MAX_TITLE_LENGTH:
        return True
    is_field = FIELD.match(text, block.start) and "1.1" in _style(blocks[index - 1])
    if is_field or is_finished(text[block.start : block.end]):
        return True
    # "Ingredients", over several longer lines.
    entries = blocks[index : index + 3]
    words = [len(text[entry.start : entry.end].split()) for entry in (blocks[index - 1], *entries)]
    is_group = len(entries) == 3 and not any(entry.after_gap for entry in entries[1:])
    return is_group and words[0] <= 3 and sum(words[1:]) > 6 * words[0]


def _find_titles(text: str, blocks: Sequence[Block]) -> None:
    run: list[Block] = []
    for index, block in enumerate(blocks):
        if _may_be_title(text, blocks, index):
            run.append(block)
            continue
        if run and _is_body(text, blocks, index):
            is_opening = run[0] is blocks[0]
            titles = run if len(run) <= 2 + is_opening else _last_titles(text, run)
            if block.kind == HEADING and block.level < _QUESTION:
                titles = run[:1] if is_opening else []
            for depth, title in enumerate(title for title in titles if title is not blocks[0]):
                _promote(title, _level(text[title.start : title.end], title.mark, depth))
        if run and run[0] is blocks[0] and _opens_document(text, blocks, index):
            first = run[0]
            _promote(first, _level("", first.mark, 0) if first.mark else _TITLE)
        run = []


def _last_titles(text: str, run: list[Block]) -> list[Block]:
    """A long run of short lines is a list. It may end in a title, with those of the sections above it."""
    start = len(run) - 1
    while start and run[start].mark and _own_level(text, run[start - 1]) < _own_level(text, run[start]):
        start -= 1
    return run[start:]


def _own_level(text: str, block: Block) -> float:
    return _level(text[block.start : block.end], block.mark, 0)


def _opens_document(text: str, blocks: Sequence[Block], body: int) -> bool:
    """Whether the first line is the document's title, given that `body` is the first block that is none."""
    has_sentences = any(is_finished(text[block.start : block.end]) for block in blocks[body:])
    return _is_body(text, blocks, body) or (blocks[1].after_gap and has_sentences)


def _level(title: str, mark: str, depth: int) -> float:
    if number := _SECTION_NUMBER.match(mark):
        return _NUMBERED + number[0].count(".")
    if _CHAPTER.match(title) and not title.startswith("Step"):
        return _NUMBERED - (1 if title.startswith("Part") else 0.5)
    return (_CAPITALS if title.isupper() else _SHORT_LINE) + depth
