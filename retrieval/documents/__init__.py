"""Files and folders to document text."""

from .folders import list_documents, read_documents
from .reading import read_document

__all__ = ["list_documents", "read_document", "read_documents"]
