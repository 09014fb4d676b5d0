"""What the processor asks of a retriever."""

from pathlib import Path
from typing import Protocol

from .context import Collection, Context, Conversation
from .outline import Outline


class Retriever(Protocol):
    # The value of the `retrieval` setting that selects it.
    name: str

    def retrieve(self, conversation: Conversation, document: Collection, max_tokens: int) -> Context:
        """Score the document's passages for the conversation, and take the best as its facts."""

    def outline(self, document: Collection) -> Outline:
        """The document's units with their headings and pages, from which a reply's sources are named."""

    def save(self, folder: Path) -> None:
        """Write the files that it is loaded from."""
