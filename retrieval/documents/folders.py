"""Files and folders to named documents."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from ...files.cache import DiskCache
from ..own_files import note_read
from .formats import FORMATS, UNREAD, suffix_of
from .reading import STANDARD_INPUT, read_document, report

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Word and Excel keep a lock file with the second of these beside an open document.
_HIDDEN = (".", "~$", "__MACOSX")


def read_documents(paths: Paths) -> dict[str, str]:
    """The text of each file that `list_documents` finds, by its name.

    A file that cannot be read is named in a logged warning, and the rest go on. It is an error if
    a path does not exist or nothing can be read. Converted texts are kept in the user's cache.
    """
    given = _as_list(paths)
    files = list_documents(given)
    if not given:
        return {}
    documents, cache = {}, DiskCache()
    for name, path in tqdm(files.items(), "Reading", unit=" files", delay=1, leave=False, disable=None):
        try:
            documents[name] = read_document(path, cache)
        except (OSError, ValueError) as error:
            if len(files) == 1:
                raise
            report(f"Skipped {error}")
    if not documents:
        cause = "none of the files can be read" if files else "no documents found"
        raise ValueError(f"{', '.join(map(str, given))}: {cause}")
    cache.prune()
    note_read(documents)
    return documents


def list_documents(paths: Paths) -> dict[str, Path]:
    """The files that `paths` name or hold, each once and in a fixed order, without opening any.

    A file's name is its path within the folder that was given, or else its own last part. Names
    that would be the same are lengthened with the folders above them.
    """
    found: dict[str, tuple[Path, int]] = {}
    for given in _as_list(paths):
        if str(given) == STANDARD_INPUT:
            found[STANDARD_INPUT] = given, 1
        elif given.is_dir():
            for path in _folder_files(given):
                found.setdefault(os.path.realpath(path), (path, len(path.parts) - len(given.parts)))
        else:
            given.stat()  # a mistyped path is an error, not a file to skip
            found.setdefault(os.path.realpath(given), (given, 1))
    return _named(list(found.values()))


def _as_list(paths: Paths) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in given:  # it would mean the current folder
        raise ValueError("a document's path is empty")
    return [Path(path) for path in given]


def _folder_files(folder: Path) -> Iterator[Path]:
    """No link is followed: it leads out, to a file that is left out, or to one that is found anyway."""
    for parent, folders, names in os.walk(folder, onerror=lambda error: report(f"Skipped {error}")):
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        for path in (Path(parent, name) for name in sorted(names) if _is_document(name)):
            if path.is_file() and not path.is_symlink():  # reading a pipe would never end
                yield path


def _is_document(name: str) -> bool:
    """An old Word file counts, so that its owner learns that it was not read."""
    suffix = suffix_of(name)
    return not name.startswith(_HIDDEN) and (suffix in FORMATS or suffix in UNREAD)


def _named(files: list[tuple[Path, int]]) -> dict[str, Path]:
    """Each file comes with the number of its path's last parts that name it."""
    parts = [(*Path(os.path.realpath(path.parent)).parts, path.name) for path, _ in files]
    lengths = [length for _, length in files]
    while True:
        names = [
            "/".join(each[-length:]).replace("//", "/") for each, length in zip(parts, lengths, strict=True)
        ]
        uses = Counter(names)
        if len(uses) == len(names):
            return {name: path for name, (path, _) in zip(names, files, strict=True)}
        lengths = [length + (uses[name] > 1) for name, length in zip(names, lengths, strict=True)]
