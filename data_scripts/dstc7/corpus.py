"""DSTC7 Track 2: Reddit conversations joined to the pages that their posts link to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..preparation.builder import TEST, TRAIN, VALIDATION, Corpus
from ..samples.files import Sample
from .files import CONVERSATION, CONVOS_COLUMNS, FACTS_COLUMNS, UNDISCLOSED, find_files, read_rows
from .pages import clean_page
from .shards import Dstc7Shard, write_shards
from .text import context_turns, mend_turn

DEV = "dev"


@dataclass
class Dstc7(Corpus):
    """`sources` go to the split that their names give; the other arguments state a file's split."""

    sources: Sequence[Path] = ()
    train: Sequence[Path] = ()
    validation: Sequence[Path] = ()
    test: Sequence[Path] = ()

    def shards(self, scratch: Path) -> dict[str, list[Dstc7Shard]]:
        files = find_files(self.sources, {TRAIN: self.train, VALIDATION: self.validation, TEST: self.test})
        if TRAIN not in files:
            raise ValueError("no training file was given, such as train.convos.txt or 2011-01.convos.txt")
        if DEV in files and VALIDATION not in files:
            files[VALIDATION] = files.pop(DEV)
        return {
            split: write_shards(split, files[split], scratch / split)
            for split in (TRAIN, DEV, VALIDATION, TEST)
            if split in files
        }

    def samples(self, shard: Dstc7Shard, report: Counter[str]) -> Iterator[Sample]:
        """A conversation's turns come together, so that its page is cleaned and indexed once."""
        report["page lines dropped: no conversation"] += shard.orphan_lines
        pages = _by_conversation(shard.facts, FACTS_COLUMNS)
        for conversation, rows in _by_conversation(shard.convos, CONVOS_COLUMNS).items():
            facts = pages[conversation]
            page = clean_page([line for *_, line in facts], facts[0][-2] if facts else "", report)
            kept = rows if shard.split == TEST else dict.fromkeys(rows)
            report["dropped: repeated row"] += len(rows) - len(kept)
            for row_hash, *_, context, response in kept:
                yield {
                    "id": row_hash,
                    "history": context_turns(context),
                    "document": page.parts,
                    "linked": page.linked,
                    "response": None if response == UNDISCLOSED else mend_turn(response),
                }


def _by_conversation(path: Path, columns: Sequence[str]) -> dict[str, list[tuple[str, ...]]]:
    rows = defaultdict(list)
    for _, cells in read_rows(path, columns):
        rows[cells[CONVERSATION]].append(tuple(cells))
    return rows
