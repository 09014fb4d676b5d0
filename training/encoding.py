"""Prepared rows to a batch of tensors, through the same processor that chat uses."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from torch import Tensor

from ..data_scripts.preparation.prepared import PreparedData
from ..data_scripts.preparation.reader_rows import ReaderRows
from ..data_scripts.samples.files import Sample
from ..processing_pgchat import PGChatProcessor
from ..replies.encoding import Encoding


def row_encoder(
    processor: PGChatProcessor, data: PreparedData, cache: Path, free_wording_share: float
) -> Callable[[Sequence[Sample]], dict[str, Tensor]]:
    """The result can be sent to a loader's worker process."""
    if not data.is_for_reader:
        return partial(_batch, processor, partial(_sample, processor))
    source = ReaderRows(data.documents(cache))
    return partial(_batch, processor, partial(_reader_row, processor, source, free_wording_share))


def _batch(
    processor: PGChatProcessor, encode: Callable[[Sample], Encoding], rows: Sequence[Sample]
) -> dict[str, Tensor]:
    return dict(processor.collate(list(map(encode, rows))))


def _sample(processor: PGChatProcessor, row: Sample) -> Encoding:
    return processor.encode(row["history"], row["document"], row["response"])


def _reader_row(
    processor: PGChatProcessor, source: ReaderRows, free_wording_share: float, row: Sample
) -> Encoding:
    """Which rows are learned word by word depends on their text alone, so resuming is exact."""
    context, target, response = source.context(row, processor), source.target(row), row["response"]
    is_drawn = zlib.crc32(repr(row["history"]).encode()) < free_wording_share * 2**32
    is_worded = is_drawn and bool(target.quote or response in processor.stock_replies)
    if is_worded and target.quote:
        # A marked answer may be a few words, but a reply should be its sentence.
        quote = " ".join(map(context.outline.text, target.quote))
        response = quote if response in quote else response
    return processor.encode_context(context, response, target, quoting=not is_worded)
