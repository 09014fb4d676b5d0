"""The owner's documents, kept in step with their files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..files.cache import DiskCache
from ..retrieval.documents.folders import list_documents, read_documents
from ..retrieval.documents.reading import STANDARD_INPUT, read_document, report
from ..text.samples import check_length
from .reports import caught_reports, log_failure


class _File(NamedTuple):
    path: Path
    stamp: tuple[int, ...]  # changes when the file does


class Library:
    """`documents` is replaced and never changed, so a request can go on with the one that it took."""

    def __init__(self, paths: Sequence[str | Path]) -> None:
        self.paths = [str(path) for path in paths]
        # Looked at before they are read, so that an edit in between is noticed.
        self._files = self._look()
        self.documents = read_documents(self.paths)
        _check_size(self.documents)
        self._texts = self.documents

    def holds(self, path: Path) -> bool:
        return path.resolve() in {file.path.resolve() for file in self._look().values()}

    def refresh(self, index: Callable[[dict[str, str]], object]) -> None:
        """Read the files that changed. `index` gets each new set of documents before any request does."""
        files = self._look()
        if files == self._files:
            return
        before, self._files = self._files, files
        if self.documents.keys() - files.keys():
            # A withdrawn file must not be quoted for as long as a new one takes to embed.
            self._publish({name: text for name, text in self.documents.items() if name in files}, index)
        texts, cache = {}, DiskCache()
        for name, file in files.items():
            try:
                if file != before.get(name):
                    texts[name] = read_document(file.path, cache)
                elif name in self._texts:
                    texts[name] = self._texts[name]
            except (OSError, ValueError) as error:
                report(f"Skipped {error}")
            except Exception as error:  # a reader's bug must not leave the other files as they were
                report(f"Skipped {file.path}")
                log_failure(error)
        cache.prune()
        self._texts = texts
        try:
            _check_size(texts)
        except ValueError as error:
            report(f"New and edited files are left out: {error}")
            texts = {name: text for name, text in self.documents.items() if texts.get(name) == text}
        self._publish(texts, index)

    def _publish(self, documents: dict[str, str], index: Callable[[dict[str, str]], object]) -> None:
        if documents != self.documents:
            index(documents)
            self.documents = documents

    def _look(self) -> dict[str, _File]:
        present = [path for path in self.paths if path == STANDARD_INPUT or Path(path).exists()]
        with caught_reports():  # `read_documents` has named the folders that cannot be listed
            listed = list_documents(present)
        files = {}
        for name, path in listed.items():
            with suppress(OSError):  # it has just been removed
                files[name] = _File(path, _stamp(path))
        return files


def _stamp(path: Path) -> tuple[int, ...]:
    """Standard input and pipes can be read only once, so theirs never changes."""
    if str(path) == STANDARD_INPUT or not path.is_file():
        return ()
    status = path.stat()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _check_size(documents: dict[str, str]) -> None:
    check_length(sum(map(len, documents.values())), "the documents' text")
