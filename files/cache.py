"""What was computed from the owner's documents, kept on disk so that a restart redoes only what changed."""

import hashlib
import logging
import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 2 * 10**9
MAX_UNUSED_DAYS = 30
# Part of each key. Raise it when the same key would stand for other content.
_FORMAT = 1
_DIGEST_SIZE = hashlib.sha256().digest_size
# An entry, or what a killed process left of one.
_OWN_FILE = re.compile(r"[0-9a-f]{64}(\.\w+)?")

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    general = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PGCHAT_CACHE") or general / "pgchat") / "pgchat-entries"


class DiskCache:
    """One file for each key: a checksum, then the content. Processes may share it.

    A key is a digest of all that its content was computed from. The content is masked with a stream that
    only the key gives, so the cache holds no readable copy of a document that has since been removed.
    A cache that cannot be written costs only time, so that is a warning and not an error.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_folder()
        self._is_usable, self._has_grown = True, False
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.chmod(0o700)  # which also fails if the folder is another user's
        except OSError as error:
            self._give_up(error)

    def get(self, key: bytes) -> bytes | None:
        if self._is_usable:
            with suppress(OSError):
                stored = self.path(key).read_bytes()
                checksum, masked = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
                if checksum == hashlib.sha256(key + masked).digest():
                    os.utime(self.path(key))
                    return _masked(key, masked)
        return None

    def __setitem__(self, key: bytes, content: bytes) -> None:
        if not self._is_usable:
            return
        path, masked = self.path(key), _masked(key, content)
        try:
            with tempfile.NamedTemporaryFile(dir=self.folder, prefix=f"{path.name}.", delete=False) as file:
                file.write(hashlib.sha256(key + masked).digest() + masked)
            Path(file.name).replace(path)
            self._has_grown = True
        except OSError as error:
            self._give_up(error)

    def path(self, key: bytes) -> Path:
        return self.folder / hashlib.sha256(f"name {_FORMAT} ".encode() + key).hexdigest()

    def prune(self) -> None:
        """After a write, remove what has long been unused, and the least recently used beyond `MAX_BYTES`."""
        if not self._has_grown:
            return
        oldest, room = time.time() - MAX_UNUSED_DAYS * 24 * 3600, MAX_BYTES
        with suppress(OSError):  # another process is pruning
            files = {path: path.stat() for path in self.folder.iterdir() if _OWN_FILE.fullmatch(path.name)}
            for path, status in sorted(files.items(), key=lambda item: -item[1].st_mtime):
                room -= status.st_size
                if room < 0 or status.st_mtime < oldest:
                    path.unlink()

    def _give_up(self, error: OSError) -> None:
        self._is_usable = False
        if self.folder not in _reported:
            _reported.add(self.folder)
            logger.warning("Documents are not cached: %s. PGCHAT_CACHE names another folder.", error)


_reported: set[Path] = set()


def _masked(key: bytes, content: bytes) -> bytes:
    """Masking twice gives the content back."""
    import numpy as np  # `pgchat --help` reaches this module, and must start at once

    stream = hashlib.shake_128(key).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()
