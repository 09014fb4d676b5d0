"""Interleaved DSTC7 rows, sorted on disk into shards that each hold a few whole conversations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..preparation.builder import TEST
from .files import CONVERSATION, CONVOS_COLUMNS, FACTS_COLUMNS, UNDISCLOSED, read_rows

# A process holds one shard in memory, so this bounds its memory whatever the size of the corpus.
CONVERSATIONS_PER_SHARD = 48
_BUFFERED_CHARACTERS = 2**24


class Dstc7Shard(NamedTuple):
    """Files in the official formats. `orphan_lines` counts page lines whose conversation has no turn."""

    split: str
    convos: Path
    facts: Path
    orphan_lines: int


def write_shards(split: str, files: Sequence[tuple[Path, Path]], folder: Path) -> list[Dstc7Shard]:
    shard_of: dict[str, int] = {}
    orphan_lines = 0

    def placed_rows() -> Iterator[tuple[str, list[str]]]:
        nonlocal orphan_lines
        for convos, _ in files:
            for number, cells in read_rows(convos, CONVOS_COLUMNS):
                if cells[-1] == UNDISCLOSED and split != TEST:
                    raise ValueError(f"{convos}, line {number}: no response; give test rows with --test")
                shard = shard_of.setdefault(cells[CONVERSATION], len(shard_of) // CONVERSATIONS_PER_SHARD)
                yield f"{shard}.convos", cells
        for _, facts in files:
            for _, cells in read_rows(facts, FACTS_COLUMNS):
                if cells[CONVERSATION] in shard_of:
                    yield f"{shard_of[cells[CONVERSATION]]}.facts", cells
                else:
                    orphan_lines += 1

    folder.mkdir()
    with tqdm(placed_rows(), f"Sorting {split} rows", unit=" rows", unit_scale=True, disable=None) as rows:
        _append_rows(iter(rows), folder)
    shards = [
        Dstc7Shard(
            split, folder / f"{number}.convos", folder / f"{number}.facts", 0 if number else orphan_lines
        )
        for number in sorted(set(shard_of.values()))
    ]
    for shard in shards:
        shard.facts.touch()
    return shards


def _append_rows(rows: Iterator[tuple[str, list[str]]], folder: Path) -> None:
    """Buffered, as there can be more shards than a process may have files open."""
    pending: dict[str, list[str]] = defaultdict(list)
    size = 0
    for name, cells in rows:
        line = "\t".join(cells) + "\n"
        pending[name].append(line)
        size += len(line)
        if size >= _BUFFERED_CHARACTERS:
            _flush(pending, folder)
            size = 0
    _flush(pending, folder)


def _flush(pending: dict[str, list[str]], folder: Path) -> None:
    for name, lines in pending.items():
        with (folder / name).open("a", encoding="utf-8", newline="") as file:
            file.writelines(lines)
    pending.clear()
