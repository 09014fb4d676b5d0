"""A PDF's tables, known by the lines ruled around their cells or by text that is aligned in columns."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise

from .pdf_lines import LIST_MARK, SECTION_NUMBER, Line, Span, joined, lines_of, unwrapped
from .pdf_pages import Box, Word

# Rules that are nearer than this, in points, touch.
_TOUCH = 3.0
# A page with more is a drawing.
_MAX_RULES = 600
# A longer step down, in ems, ends a table without rules.
_MAX_ROW_STEP = 3.2


def with_ruled_tables(spans: list[Span], rules: list[Box]) -> list[Span]:
    """The spans, with those inside each grid replaced by one that holds the table."""
    for edges, levels in _grids(rules):
        top, bottom = levels[0], levels[-1]
        inside: list[Span] = []
        outside: list[Span] = []
        for span in spans:
            is_inside = top < span.baseline < bottom + 1 and edges[0] - _TOUCH < span.left < edges[-1]
            (inside if is_inside and not span.rows else outside).append(span)
        cuts = [rule for rule in rules if rule.bottom - rule.top > rule.right - rule.left]
        parts = [part for span in inside for part in _cut(span, _crossing(cuts, span))]
        rows = _rows(parts, [edge - 1 for edge in edges[1:-1]], levels)
        if _is_table(rows):
            spans = [*outside, _table_span(rows, inside)]
    return spans


def _is_table(rows: list[list[str]]) -> bool:
    """The labels in a drawing are aligned here and there, too."""
    has_words = any(re.search(r"\w\w", cell) for row in rows for cell in row)
    return has_words and sum(sum(map(bool, row)) > 1 for row in rows) > 1


def _crossing(verticals: list[Box], span: Span) -> list[float]:
    middle = span.baseline - 0.3 * span.size
    return sorted(
        rule.left - 1 for rule in verticals if rule.top < middle < rule.bottom and span.left < rule.left
    )


def _table_span(rows: list[list[str]], spans: list[Span]) -> Span:
    top = min(spans, key=lambda span: span.baseline)
    left, right = min(span.left for span in spans), max(span.right for span in spans)
    return Span([Word("table", left, right, top.baseline, top.words[0].font)], top.order, rows)


def _grids(rules: list[Box]) -> Iterator[tuple[list[float], list[float]]]:
    """For each group of rules that touch, where its columns and its rows begin and end."""
    across = _merged((r.top, r.left, r.right) for r in rules if r.right - r.left > r.bottom - r.top)
    down = _merged((r.left, r.top, r.bottom) for r in rules if r.right - r.left <= r.bottom - r.top)
    if len(across) + len(down) > _MAX_RULES:
        return
    groups: list[tuple[set[int], list[tuple[float, float, float]]]] = []
    for x, top, bottom in down:
        met = {
            index
            for index, (y, left, right) in enumerate(across)
            if top - _TOUCH < y < bottom + _TOUCH and left - _TOUCH < x < right + _TOUCH
        }
        touching = [group for group in groups if group[0] & met]
        groups = [group for group in groups if not group[0] & met]
        if met:
            verticals = [(x, top, bottom), *(rule for group in touching for rule in group[1])]
            groups.append((met.union(*(group[0] for group in touching)), verticals))
    for met, verticals in groups:
        horizontals = [across[index] for index in met]
        ends = min(rule[1] for rule in horizontals), max(rule[2] for rule in horizontals)
        edges = _distinct([*ends, *(rule[0] for rule in verticals)])
        ends = min(rule[1] for rule in verticals), max(rule[2] for rule in verticals)
        if len(edges) > 2:
            yield edges, _distinct([*ends, *(rule[0] for rule in horizontals)])


def _merged(rules: Iterable[tuple[float, float, float]]) -> list[tuple[float, float, float]]:
    """Rules as (position, start, end), with those that continue each other made one."""
    merged: list[tuple[float, float, float]] = []
    for position, start, end in sorted((round(position), start, end) for position, start, end in rules):
        if merged and merged[-1][0] == position and start < merged[-1][2] + _TOUCH:
            merged[-1] = position, merged[-1][1], max(end, merged[-1][2])
        else:
            merged.append((position, start, end))
    return [rule for rule in merged if rule[2] - rule[1] > 2 * _TOUCH]


def _distinct(positions: list[float]) -> list[float]:
    positions.sort()
    return positions[:1] + [after for before, after in pairwise(positions) if after - before > 1.5 * _TOUCH]


def _cut(span: Span, borders: list[float]) -> list[Span]:
    groups = groupby(span.words, key=lambda word: bisect_right(borders, word.left))
    return [Span(list(words), span.order + index / 1000) for index, (_, words) in enumerate(groups)]


def _rows(spans: list[Span], borders: list[float], levels: list[float]) -> list[list[str]]:
    """The cells' text. `borders` part the columns, and `levels` are the heights of the rules between rows."""

    def column(span: Span) -> int:
        return bisect_right(borders, span.left)

    bands = [
        list(band)
        for _, band in groupby(lines_of(spans), key=lambda line: bisect_left(levels, line.baseline - 1))
    ]
    # With rules only under the header, or around groups of rows, one band holds several rows.
    is_fully_ruled = len(bands) > 3
    rows = []
    for band in bands:
        for lines in [band] if is_fully_ruled and not _is_plain(band) else _split_band(band, borders):
            cells: dict[int, list[str]] = defaultdict(list)
            for line in lines:
                for index, parts in groupby(line.spans, key=column):
                    cells[index].append(" ".join(joined(part.words) for part in parts))
            rows.append(cells)
    used = sorted({index for cells in rows for index in cells})
    return [[unwrapped(cells.get(index, ())).strip() for index in used] for cells in rows]


def _is_plain(lines: list[Line]) -> bool:
    """Whether each line is a whole row: it has the same cells as the others, and is drawn after the last."""
    spans = [span for line in lines for span in line.spans]
    is_in_order = all(before.order < after.order for before, after in pairwise(spans))
    is_wrapped = any(span.words[0].text[:1].islower() and len(span.words) > 2 for span in spans)
    return (
        is_in_order and not is_wrapped and len({len(line.spans) for line in lines}) == 1 < len(lines[0].spans)
    )


def _split_band(lines: list[Line], borders: list[float]) -> list[list[Line]]:
    """Programs draw a table cell by cell, so a row ends where the drawing goes back to an earlier column."""
    places = [[(span.order, bisect_right(borders, span.left)) for span in line.spans] for line in lines]
    lasts = list(accumulate(map(max, places), max))
    firsts = list(accumulate(map(min, reversed(places)), min))[::-1]
    drawn = [column for _, column in sorted(place for line in places for place in line)]
    is_by_column = drawn == sorted(drawn) and len(lines) > 2 and len({len(line) for line in places}) == 1
    rows = [lines[:1]]
    for line, last, first in zip(lines[1:], lasts, firsts[1:], strict=False):
        goes_back = last[0] < first[0] and (first[1] < last[1] or (first[1] == 0 and len(line.spans) > 1))
        if goes_back or (is_by_column and len(line.spans) > 1):
            rows.append([])
        rows[-1].append(line)
    return rows


def with_aligned_tables(lines: list[Line], rules: list[Box]) -> list[Line]:
    """A column's lines, with each run that has the same gaps replaced by one line that holds the table."""
    result: list[Line] = []
    index = 0
    while index < len(lines):
        run, borders = _aligned_run(lines, index) if _has_cells(lines[index]) else ([], [])
        if sum(len(line.spans) > 1 for line in run) > 1:
            # A cell of several lines may start above the others in its row.
            first = min(span.order for span in run[0].spans)
            while (
                result
                and not result[-1].rows
                and result[-1].spans[0].order > first
                and _is_near(result[-1], run[0])
            ):
                run.insert(0, result.pop())
                index -= 1
            spans = [span for line in run for span in line.spans]
            levels = sorted(r.top for r in rules if r.right - r.left > 0.6 * (run[0].right - run[0].left))
            levels = [y for y in levels if run[0].baseline + 2 < y < run[-1].baseline]
            rows = _rows(spans, borders, levels)
            is_headed = run[0].bold or any(y < run[1].baseline for y in levels)
            if _is_table(rows) and (is_headed or _is_header(rows[0])):
                result.append(Line([_table_span(rows, spans)]))
            else:
                result += lines[index : index + len(run)]
        else:
            run = [lines[index]]
            result += run
        index += len(run)
    return result


def _has_cells(line: Line) -> bool:
    if (
        len(line.spans) < 2
        or line.monospaced
        or any(span.is_field or span.starts_note for span in line.spans)
    ):
        return False
    first = joined(line.spans[0].words)
    return len(line.spans) > 2 or not (
        LIST_MARK.fullmatch(first) or (SECTION_NUMBER.fullmatch(first) and line.bold)
    )


def _is_header(row: list[str]) -> bool:
    """Terms with their definitions, and labels with their values, are aligned as well but have no header."""
    is_short = all(len(cell.split()) < 5 and not cell.endswith(":") for cell in row)
    if len(row) > 2:
        return not row[0].endswith(":") and all(row[1:]) and all(len(cell.split()) < 9 for cell in row)
    return is_short and all(cell[:1].isupper() for cell in row) and not re.search(r"\.$|\d", row[1])


def _is_near(above: Line, below: Line) -> bool:
    return below.baseline - above.baseline < _MAX_ROW_STEP * below.size


def _aligned_run(lines: list[Line], start: int) -> tuple[list[Line], list[float]]:
    """The lines from `start` on that leave the gaps between columns open, and where the columns part."""
    columns = [(span.left, span.right) for span in lines[start].spans]
    run, kept, kept_columns = [lines[start]], 1, columns
    last_drawn = max(span.order for span in lines[start].spans)
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if (
            line.rows
            or not _is_near(run[-1], line)
            or line.size > 1.12 * run[0].size
            or line.spans[0].starts_note
        ):
            break
        if len(line.spans) > 1 or line.spans[0].order < last_drawn or line.right < columns[-1][1] + line.size:
            line = Line([part for span in line.spans for part in _cut_at_starts(span, columns)])
        widened = _union([*columns, *((span.left, span.right) for span in line.spans)])
        starts = [left for left, _ in widened]
        if len({bisect_right(starts, left) for left, _ in columns}) < len(columns):
            break
        is_cell = line.left >= columns[1][0] - line.size or line.spans[0].order < last_drawn
        if len(line.spans) == 1 and not is_cell and len(run) - kept > 1:
            break
        is_apart = line.baseline - run[-1].baseline > 1.9 * line.size
        run.append(line)
        columns, last_drawn = widened, max(last_drawn, *(span.order for span in line.spans))
        if len(line.spans) > 1 or (is_cell and kept == len(run) - 1 and not is_apart):
            kept, kept_columns = len(run), columns
    return run[:kept], [left - 0.5 for left, _ in kept_columns[1:]]


def _cut_at_starts(span: Span, columns: list[tuple[float, float]]) -> list[Span]:
    """A full cell may leave little more than a space before the next."""
    borders = [
        word.left
        for before, word in pairwise(span.words)
        if word.left - before.right > (0.36 if len(span.words) > 4 else 0.15) * span.size
        and any(abs(word.left - left) < 0.3 for left, _ in columns)
    ]
    return _cut(span, borders) if borders else [span]


def _union(extents: list[tuple[float, float]]) -> list[tuple[float, float]]:
    union: list[tuple[float, float]] = []
    for left, right in sorted(extents):
        if union and left < union[-1][1] + 1:
            union[-1] = union[-1][0], max(right, union[-1][1])
        else:
            union.append((left, right))
    return union
