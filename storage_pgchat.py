"""Writing results whole or not at all, and the format versions that stored things carry."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def refuse_to_overwrite(path: Path) -> None:
    """An empty folder holds nothing to lose, so it may be written to."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(f"{path} already exists; choose another name or remove it")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under; it becomes `path` only if the block succeeds.

    It replaces a file or an empty folder at `path`, never a folder with contents.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replace_files(folder: Path, last: str) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files move into `folder`, with `last` last."""
    with tempfile.TemporaryDirectory(prefix=".saving.", dir=folder) as scratch:
        yield Path(scratch)
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == last):
            file.replace(folder / file.name)


def check_format(found: int, known: int, what: str) -> None:
    if found > known:
        raise ValueError(f"{what} has format {found}, but this pgchat reads up to {known}; upgrade pgchat")
