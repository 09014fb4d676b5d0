"""A recipe's `mix`: files of questions and discussions to training and validation rows."""

import json
import random
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ...files.validation import validated
from ...files.writing import refuse_to_overwrite, staged
from ..preparation.builder import TRAIN, VALIDATION
from ..samples.files import Sample
from .kinds import Kinds
from .settings import Kind, MixSettings
from .sources import read_rows


def write_mix(section: Mapping[str, Any], folder: Path, out: Path) -> dict[str, dict[str, int]]:
    """Write train.jsonl and validation.jsonl, and return the number of rows of each kind in each."""
    mix = validated(MixSettings, section, "the recipe's `mix`")
    refuse_to_overwrite(out)
    counts: dict[str, Counter[str]] = {TRAIN: Counter(), VALIDATION: Counter()}
    with staged(out) as scratch:
        scratch.mkdir()
        for name, kinds in mix.files.items():
            rows = [row for row in read_rows(folder / name) if not _is_left_out(row, mix)]
            if (unfit := kinds.keys() & {"off_topic", "remark"}) and any("file" in row for row in rows):
                raise ValueError(f"{name} asks about folders, and {min(unfit)} rows need a single text")
            for split, count in counts.items():
                own = [row for row in rows if _is_held_out(row, mix) == (split == VALIDATION)]
                with (scratch / f"{split}.jsonl").open("a", encoding="utf-8") as file:
                    for kind, row in _mixed(own, kinds, mix, split):
                        count[f"{name}: {kind}"] += 1
                        file.write(json.dumps(row | {"id": f"{name}/{kind}/{row['id']}"}) + "\n")
    return {split: dict(count) for split, count in counts.items()}


def _is_left_out(row: Sample, mix: MixSettings) -> bool:
    return row["id"] in mix.left_out.get(f"{row['topic']}/{row.get('file')}", ())


def _is_held_out(row: Sample, mix: MixSettings) -> bool:
    if "file" in row:
        return row["topic"] in mix.held_out_folders
    return zlib.crc32(row["topic"].encode()) < mix.held_out_share * 2**32


def _mixed(
    rows: Sequence[Sample], kinds: Mapping[Kind, int], mix: MixSettings, split: str
) -> Iterator[tuple[Kind, Sample]]:
    """Validation has each held-out folder's questions once, and its share of every other kind."""
    rng = random.Random(mix.seed)
    maker = Kinds(rows, mix, rng, held_out=split == VALIDATION)
    for kind, count in kinds.items():
        passes = -(-count // max(len(rows), 1))
        if split == VALIDATION:
            is_about_folders = kind == "question" and any("file" in row for row in rows)
            passes, count = 1, len(rows) if is_about_folders else round(count * mix.held_out_share)
        shuffled = (row for _ in range(passes) for row in rng.sample(rows, len(rows)))
        yield from ((kind, row) for row in islice(filter(None, map(getattr(maker, kind), shuffled)), count))
