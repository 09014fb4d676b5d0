"""A file of the questions that the owner's documents did not answer."""

import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from ..processing_pgchat import DECLINING_REPLY
from ..text.turns import read_turns
from .reports import logger

_MAX_QUESTION_CHARACTERS = 2000


class UnansweredLog:
    """Appends one JSON line for each question that was declined, or answered with a confidence `below`."""

    def __init__(self, path: Path, below: float) -> None:
        self.path, self.below = path, below
        self._open().close()  # a bad path is an error at the start

    def note(self, result: Mapping[str, Any], has_reader: bool) -> None:
        """A model without a reader never declines, so its replies count if they are not grounded."""
        declined = not result["grounded"] and (result["reply"] == DECLINING_REPLY or not has_reader)
        is_unsure = (
            result["grounded"] and result["confidence"] is not None and result["confidence"] < self.below
        )
        questions = [turn.text for turn in read_turns(result["history"]) if turn.is_user]
        if not (questions and (declined or is_unsure)):
            return
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "question": questions[-1][:_MAX_QUESTION_CHARACTERS],
            "declined": declined,
            "confidence": result["confidence"],
            "sources": result["sources"],
        }
        try:
            with self._open() as file:
                file.write(json.dumps(entry).encode() + b"\n")
        except OSError as error:  # the visitor still gets their reply
            logger.warning("Cannot write to %s: %s", self.path, error.strerror)

    def _open(self) -> IO[bytes]:
        """Anew for each line, so that the owner can move or empty the file."""
        return open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600))
