"""Files and folders to document text."""

from .reading import read_document

__all__ = ["read_document"]
