"""The vectors of the owner's documents, kept on disk so that a restart embeds only what changed."""

import hashlib
import io
import logging
import operator
import os
import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..retrieval.context import Collection
from ..retrieval.passage_index import PassageIndex, Runner

MAX_BYTES = 2 * 10**9
MAX_UNUSED_DAYS = 30
# Part of each checksum. Raise it when the same text and weights would give other vectors.
_FORMAT = 1
_DIGEST_SIZE = hashlib.sha256().digest_size
# An entry, or what a killed process left of one.
_OWN_FILE = re.compile(r"[0-9a-f]{64}(\.\w+)?")

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    general = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PGCHAT_CACHE") or general / "pgchat") / "vectors"


def hold_documents(
    chat: Any, documents: Mapping[str, str], run_model: Runner = operator.call
) -> PassageIndex | None:
    """Index the owner's documents through the cache. A model without a reader has no vectors."""
    if not (documents and chat.processor.hybrid):
        return None
    cache = VectorCache(cache_folder())
    with tqdm(desc="Indexing", unit=" passages", delay=1, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        index = chat.processor.hybrid.hold(Collection.of(documents), cache, show, run_model)
    cache.prune()
    return index


class VectorCache:
    """A `VectorStore` with one file for each key: a checksum, then the array. Processes may share it.

    A cache that cannot be written costs only time, so that is a warning and not an error.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._is_usable = True
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)  # which also fails if the folder is another user's
        except OSError as error:
            self._give_up(error)

    def get(self, key: str) -> np.ndarray | None:
        if self._is_usable:
            with suppress(OSError):
                stored = (self.folder / key).read_bytes()
                checksum, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
                if checksum == _checksum(key, content):
                    os.utime(self.folder / key)
                    return np.load(io.BytesIO(content))
        return None

    def __setitem__(self, key: str, vectors: np.ndarray) -> None:
        if not self._is_usable:
            return
        np.save(content := io.BytesIO(), vectors)
        try:
            with tempfile.NamedTemporaryFile(dir=self.folder, prefix=f"{key}.", delete=False) as file:
                file.write(_checksum(key, content.getvalue()) + content.getvalue())
            Path(file.name).replace(self.folder / key)
        except OSError as error:
            self._give_up(error)

    def prune(self) -> None:
        """Remove what has long been unused, and the least recently used beyond `MAX_BYTES`."""
        oldest, room = time.time() - MAX_UNUSED_DAYS * 24 * 3600, MAX_BYTES
        with suppress(OSError):  # another process is pruning
            files = {path: path.stat() for path in self.folder.iterdir() if _OWN_FILE.fullmatch(path.name)}
            for path, status in sorted(files.items(), key=lambda item: -item[1].st_mtime):
                room -= status.st_size
                if room < 0 or status.st_mtime < oldest:
                    path.unlink()

    def _give_up(self, error: OSError) -> None:
        self._is_usable = False
        logger.warning("Vectors are not cached: %s. PGCHAT_CACHE names another folder.", error)


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{_FORMAT} {key} ".encode() + content).digest()
