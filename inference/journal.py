"""The replies that `pgchat generate` has made so far, kept in `OUT.partial/` until they are all there.

run.json      what the replies depend on
rows.jsonl    one result to a line, in the input's order
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..data_scripts.samples.fields import Sample
from ..files.writing import refuse_changes, refuse_to_overwrite, staged, writing


class Journal:
    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        self.file = folder / "rows.jsonl"
        self.rows, length = _whole_lines(self.file)
        if self.rows:
            refuse_changes(_stored_identity(folder / "run.json"), identity, folder)
            os.truncate(self.file, length)
        else:
            self.file.write_bytes(b"")
            with staged(folder / "run.json") as path:
                path.write_text(json.dumps(identity, indent=2))

    def append(self, results: Iterable[Sample]) -> None:
        lines = [json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in results]
        with writing(self.file), self.file.open("ab") as file:
            file.write("".join(lines).encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        self.rows += len(lines)


@contextmanager
def open_journal(out: Path, identity: dict[str, Any]) -> Iterator[Journal]:
    """The folder is removed when the block succeeds, or if it holds no reply."""
    folder = out.with_name(f"{out.name}.partial")
    if not (folder / "rows.jsonl").exists():
        refuse_to_overwrite(folder, besides=["lock", "run.json"])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise FileExistsError(f"another run is writing {out}") from None
    disposable = False
    try:
        with lock:
            journal = Journal(folder, identity)
            try:
                yield journal
                disposable = True
            finally:
                disposable = disposable or not journal.file.stat().st_size
    finally:
        if disposable:
            shutil.rmtree(folder)


def _whole_lines(path: Path) -> tuple[int, int]:
    """The number of complete lines, and their size in bytes. A kill or a full disk may cut the last one."""
    lines = length = 0
    if path.exists():
        with path.open("rb") as file:
            for line in file:
                if line.endswith(b"}\n"):
                    lines, length = lines + 1, length + len(line)
                else:
                    break
    return lines, length


def _stored_identity(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError) as error:
        raise ValueError(f"{path} is missing or damaged; remove {path.parent} to start again") from error
