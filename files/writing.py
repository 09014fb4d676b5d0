"""Writing results whole or not at all, and the format versions that stored things carry."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_SCRATCH_SUFFIX = ".saving"


def refuse_to_overwrite(path: Path, besides: Collection[str] = ()) -> None:
    """A folder may be written to if it has nothing to lose: only `besides` and what a kill left unsaved."""
    if path.exists() and (
        not path.is_dir() or {file.name for file in {*path.iterdir()} - _unsaved(path)} - {*besides}
    ):
        raise FileExistsError(f"{path} already exists; choose another name or remove it")


def refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any], work: Path) -> None:
    """`before` and `now` hold what the unfinished `work` depends on, the first as read from JSON."""
    now = json.loads(json.dumps(now))
    if changed := [name for name, value in before.items() if now.get(name) != value] or [
        name for name, value in now.items() if name not in before and value
    ]:
        raise ValueError(
            f"cannot resume {work}: it was begun with a different {', '.join(changed)}; "
            "restore that, or choose another --out"
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The error of a full disk names no file, and safetensors raises it as a type of its own."""
    try:
        yield
    except Exception as error:
        is_nameless = isinstance(error, OSError) and error.errno and not error.filename
        if is_nameless or (type(error).__name__ == "SafetensorError" and "I/O error" in str(error)):
            raise OSError(f"cannot write {path}: {error}") from error
        raise


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under; it becomes `path` only if the block succeeds.

    It replaces a file or an empty folder at `path`, never a folder with contents.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), _scratch(path.parent, path.name) as scratch:
        yield scratch / path.name
        _sync(scratch)
        (scratch / path.name).replace(path)


@contextmanager
def replace_files(folder: Path, last: str) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files move into `folder`, with `last` last."""
    with writing(folder), _scratch(folder, last) as scratch:
        yield scratch
        _sync(scratch)
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == last):
            file.replace(folder / file.name)


def remove_unsaved(folder: Path) -> None:
    """Remove what a killed process was in the middle of writing into `folder`."""
    for scratch in _unsaved(folder):
        shutil.rmtree(scratch)


def check_format(found: int, known: int, what: str) -> None:
    if found > known:
        raise ValueError(f"{what} has format {found}, but this pgchat reads up to {known}; upgrade pgchat")


@contextmanager
def _scratch(folder: Path, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(
        _SCRATCH_SUFFIX, f".{name}.", folder, ignore_cleanup_errors=True
    ) as path:
        yield Path(path)


def _unsaved(folder: Path) -> set[Path]:
    return set(folder.glob(f".*{_SCRATCH_SUFFIX}"))


def _sync(folder: Path) -> None:
    """A file that is renamed before it is on the disk can be empty after a power cut."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+" if os.name == "nt" else "rb") as file:
                os.fsync(file.fileno())
