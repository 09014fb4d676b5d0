"""Several systems' scores as one Markdown table, with the columns of the paper's Table 3 first."""

from collections.abc import Mapping
from typing import Any

# Score -> heading and number format.
COLUMNS = {
    "nist2": ("NIST-2", ".3f"),
    "nist4": ("NIST-4", ".3f"),
    "bleu2": ("BLEU-2", ".2%"),
    "bleu4": ("BLEU-4", ".2%"),
    "meteor": ("METEOR", ".2%"),
    "entropy4": ("Entropy-4", ".3f"),
    "div1": ("Div-1", ".3f"),
    "div2": ("Div-2", ".3f"),
    "avg_len": ("Length", ".1f"),
    "f1": ("F1", ".1%"),
    "perplexity": ("Perplexity", ".1f"),
    "uses_fact": ("Uses a fact", ".1%"),
    "unsupported": ("Unsupported", ".1%"),
    "items": ("Items", "d"),
}


def render_table(systems: Mapping[str, Mapping[str, Any]]) -> str:
    """One row for each name and its `score_replies` result, and one under it for any intervals."""
    shown = [name for name in COLUMNS if any(name in scores for scores in systems.values())]
    rows = [["System", *(COLUMNS[name][0] for name in shown)]]
    for system, scores in systems.items():
        cells = [format(scores[name], COLUMNS[name][1]) if name in scores else "" for name in shown]
        rows.append([system, *cells])
        if intervals := scores.get("intervals"):
            rows.append(["  95% interval", *(_interval_cell(name, intervals) for name in shown)])
    return markdown_table(rows)


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the header, and the first column holds labels, which may come from a user's file."""
    labels = ("".join(letter if letter.isprintable() else " " for letter in row[0]) for row in rows)
    rows = [[label.replace("|", "\\|"), *row[1:]] for label, row in zip(labels, rows, strict=True)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(
        f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, widths)])} |" for label, *cells in rows
    )


def _interval_cell(name: str, intervals: Mapping[str, Any]) -> str:
    return "–".join(format(end, COLUMNS[name][1]).removesuffix("%") for end in intervals.get(name, ()))
