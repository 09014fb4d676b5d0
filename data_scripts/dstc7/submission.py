"""The official submission file: test.convos.txt with each response replaced."""

from collections.abc import Mapping
from pathlib import Path

from ...files.writing import staged
from .files import CONVOS_COLUMNS, read_rows


def submission_ids(convos: Path) -> list[str]:
    """The hash of each row, in order."""
    return [cells[0] for _, cells in read_rows(convos, CONVOS_COLUMNS)]


def write_submission(convos: Path, replies: Mapping[str, str], out: Path) -> None:
    """`replies` are by hash. `out` is written whole or not at all."""
    if out.exists() and out.samefile(convos):
        raise ValueError(f"{out} is the input file; choose another name for the submission")
    with staged(out) as path, path.open("w", encoding="utf-8", newline="") as file:
        for number, cells in read_rows(convos, CONVOS_COLUMNS):
            if cells[0] not in replies:
                raise ValueError(f"{convos}, line {number}: there is no reply for {cells[0]}")
            # `split` takes out tabs and every character that some reader takes for a line end.
            file.write("\t".join([*cells[:-1], " ".join(replies[cells[0]].split())]) + "\n")
