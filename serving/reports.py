"""What the server says about its work, without the text of any document or question."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..files.reading import located
from ..retrieval.documents.reading import extract_text
from ..retrieval.documents.reading import logger as reading_logger

logger = logging.getLogger(__name__)
_caught = threading.local()


def log_failure(error: BaseException) -> None:
    """Where it happened, but not its message, which may quote someone's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    if isinstance(error, ChildProcessError):  # `run_apart` has left the text out of its message
        frames += str(error)
    logger.error("Unexpected %s:\n%s", type(error).__name__, frames)


@contextmanager
def caught_reports() -> Iterator[list[str]]:
    """What the document readers report on this thread goes into the list, and not into the log."""
    _caught.messages = []
    try:
        yield _caught.messages
    finally:
        _caught.messages = None


def text_and_reports(content: bytes, name: str) -> tuple[str, list[str]]:
    """A visitor's file. What was left out of it is for them to see, and not for the log."""
    with caught_reports() as reports, located(name):
        return extract_text(content, name), reports


def _is_for_the_log(record: logging.LogRecord) -> bool:
    if (messages := getattr(_caught, "messages", None)) is not None:
        messages.append(record.getMessage())
    return messages is None


reading_logger.addFilter(_is_for_the_log)
