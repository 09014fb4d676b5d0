"""Writing results whole or not at all, and the format versions that stored things carry."""

import errno
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

_SCRATCH_SUFFIX = ".saving"
# The eight characters are tempfile's.
_SCRATCH_NAME = re.compile(r"\..+\.[a-z0-9_]{8}" + re.escape(_SCRATCH_SUFFIX))
_LOCK_NAME = ".lock"
_MAX_SECONDS_TO_LOCK = 60
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_to_overwrite(path: Path, besides: Collection[str] = ()) -> None:
    """`path` must be new, or a folder that holds only the names in `besides` and scratch folders."""
    if path.exists() and (
        not path.is_dir() or {file.name for file in {*path.iterdir()} - _unsaved(path)} - {*besides}
    ):
        raise FileExistsError(f"{path} already exists; choose another name or remove it")


def refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any], work: Path) -> None:
    """Refuse to resume `work` if its inputs have changed. `before` was read back from JSON."""
    now = json.loads(json.dumps(now))
    if changed := [name for name, value in before.items() if now.get(name) != value] or [
        name for name, value in now.items() if name not in before and value
    ]:
        raise ValueError(
            f"cannot resume {work}: it was begun with a different {', '.join(changed)}; "
            "restore that, or choose another --out"
        )


def no_space_error(error: BaseException | None) -> OSError | None:
    """The full-disk error that is `error` or caused it, if there is one."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_SPACE:
            return error
        error = error.__cause__
    return None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a write error. A full disk's error has no file name, and libraries may wrap it."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and (cause := no_space_error(error)):
            raise OSError(f"cannot write {path}: {cause}") from error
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
    remove_unsaved(path)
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
    """Remove the scratch folders that killed processes left in `folder`. A live process holds its lock."""
    for scratch in _unsaved(folder):
        with suppress(OSError):  # it is locked, another user's, or gone already
            # A writer locks its folder before filling it, so a new empty one may be about to be locked.
            is_new = time.time() - scratch.stat().st_mtime < _MAX_SECONDS_TO_LOCK
            if is_new and all(path.name == _LOCK_NAME for path in scratch.iterdir()):
                continue
            with FileLock(scratch / _LOCK_NAME, timeout=0):
                pass  # Windows cannot remove a file that is open
            shutil.rmtree(scratch)


def check_format(found: int, known: int, what: str) -> None:
    if found > known:
        raise ValueError(f"{what} has format {found}, but this pgchat reads up to {known}; upgrade pgchat")


@contextmanager
def _scratch(folder: Path, name: str) -> Iterator[Path]:
    remove_unsaved(folder)
    with (
        tempfile.TemporaryDirectory(_SCRATCH_SUFFIX, f".{name}.", folder, ignore_cleanup_errors=True) as path,
        FileLock(Path(path, _LOCK_NAME)),
    ):
        content = Path(path, "content")
        content.mkdir()
        yield content


def _unsaved(folder: Path) -> set[Path]:
    paths = folder.glob(f".*{_SCRATCH_SUFFIX}")
    return {path for path in paths if _SCRATCH_NAME.fullmatch(path.name) and not path.is_symlink()}


def _sync(folder: Path) -> None:
    """A file that is renamed before it is on the disk can be empty after a power cut."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+" if os.name == "nt" else "rb") as file:
                os.fsync(file.fileno())
