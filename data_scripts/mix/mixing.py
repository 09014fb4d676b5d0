"""A recipe's `mix`: sample files to the training and validation rows of a model for new documents."""

import json
import random
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ...files.writing import refuse_to_overwrite, staged
from ..preparation.builder import TRAIN, VALIDATION
from ..samples.files import Sample, read_samples
from .chats import Chats, dialogue_of
from .questions import Questions

_SETTINGS = ("files", "phrases", "held_out_share")
_QUESTION_KINDS = ("question", "follow_up", "keywords", "unanswerable", "overview", "more", "courtesy")
_CHAT_KINDS = ("discussion", "small_talk", "greeted_talk", "parting")


class _Phrases(dict[str, list[str]]):
    def __missing__(self, name: str) -> list[str]:
        raise ValueError(f"the recipe's `mix` has no `{name}` among its phrases")


def write_mix(mix: Mapping[str, Any], folder: Path, out: Path) -> dict[str, dict[str, int]]:
    """Write train.jsonl and validation.jsonl, and return the number of rows of each kind in each."""
    if mix.keys() != set(_SETTINGS):
        raise ValueError(
            f"the recipe's `mix` takes {', '.join(_SETTINGS)}, but has {', '.join(mix) or 'none'}"
        )
    refuse_to_overwrite(out)
    counts: dict[str, Counter[str]] = {TRAIN: Counter(), VALIDATION: Counter()}
    with staged(out) as scratch:
        scratch.mkdir()
        for name, kinds in mix["files"].items():
            rows = list(read_samples(folder / name, ("id", "history", "document", "response")))
            for split, count in counts.items():
                with (scratch / f"{split}.jsonl").open("a", encoding="utf-8") as file:
                    for row in _mixed(rows, kinds, mix, split):
                        count[f"{name}: {row['kind']}"] += 1
                        file.write(json.dumps(row | {"file": name}) + "\n")
    return {split: dict(count) for split, count in counts.items()}


def _mixed(
    rows: list[Sample], kinds: Mapping[str, int], mix: Mapping[str, Any], split: str
) -> Iterator[Sample]:
    asks = kinds.keys() <= set(_QUESTION_KINDS)
    if not (asks or kinds.keys() <= set(_CHAT_KINDS)):
        raise ValueError(f"a file's kinds of row must all be among {_QUESTION_KINDS} or among {_CHAT_KINDS}")
    share, chance = mix["held_out_share"], random.Random(0)

    def is_held_out(row: Sample) -> bool:
        group = (row.get("title") or row["document"]) if asks else dialogue_of(row)
        return zlib.crc32(group.encode()) < share * 2**32

    own = [row for row in rows if is_held_out(row) == (split == VALIDATION)]
    maker = (Questions if asks else Chats)(own, _Phrases(mix["phrases"]), chance)
    for kind, most in kinds.items():
        items: list[Any] = chance.sample(maker.items, len(maker.items))
        made = filter(None, map(getattr(maker, kind), items))
        yield from (
            row | {"kind": kind} for row in islice(made, round(most * share) if split == VALIDATION else most)
        )
