"""A prepared dataset: how its folder is made and read.

data/SPLIT-*.parquet   the rows, which `datasets.load_dataset(folder)` reads
processor/             the vocabulary, the idf table or the embedder, and any pretrained vectors
documents.parquet      for a model with a reader, the documents that the rows point to
prepared.json          the format version, the settings, and what was kept and dropped
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import safetensors.numpy
from pyarrow.parquet import read_metadata
from tqdm import tqdm

from ...configuration_pgchat import FORMAT_VERSION, format_version
from ...files.reading import located
from ...files.writing import check_format, refuse_to_overwrite, staged
from ...processing_pgchat import PGChatProcessor
from ...recipes.recipe import DataSettings
from ...retrieval.idf import IdfTable
from ..samples.files import Sample, read_samples
from .builder import TRAIN, Corpus, GroundedBuilder
from .counting import WordCounts
from .for_reader import DOCUMENTS_NAME, write_reader_data
from .reader_rows import ReaderRows
from .vectors import check_vector_source
from .vocabulary import build_vocabulary

_MANIFEST = "prepared.json"
_VECTORS = "processor/vectors.safetensors"


def prepare(
    corpus: Corpus,
    out: Path,
    settings: DataSettings,
    vectors: str | None = None,
    processes: int = 1,
    processor: PGChatProcessor | None = None,
) -> dict[str, Any]:
    """Write the folder whole or not at all, and return its manifest.

    `processor` is that of the model to be fine-tuned, if it has a reader.
    """
    refuse_to_overwrite(out)
    if vectors is not None:
        check_vector_source(vectors)
    with staged(out) as folder, tempfile.TemporaryDirectory(dir=folder.parent) as scratch_name:
        if for_reader := settings.retrieval == "hybrid":
            written = write_reader_data(corpus, Path(scratch_name), folder, settings, processor)
        else:
            written = _write_data(corpus, Path(scratch_name), folder, settings, vectors, processes)
        manifest = {
            "format_version": format_version(for_reader),
            "settings": settings.model_dump(),
            **written,
        }
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


class PreparedData:
    def __init__(self, folder: Path) -> None:
        if not (folder / _MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} has no {_MANIFEST}; make the folder with `pgchat prepare`")
        self.folder = folder
        with located(f"{folder / _MANIFEST} is damaged"):
            self.manifest = json.loads((folder / _MANIFEST).read_bytes())
        check_format(self.manifest["format_version"], FORMAT_VERSION, str(folder))

    def files(self, split: str) -> list[Path]:
        if not (files := sorted(self.folder.glob(f"data/{split}-*.parquet"))):
            raise ValueError(f"{self.folder} has no {split} rows")
        for file in files:
            if not file.stem.endswith(f"-of-{len(files):05}"):
                raise ValueError(f"{file} is not one of {len(files)} {split} file(s); is another missing?")
            with located(f"{file} is damaged"):
                read_metadata(file)
        return files

    def split(self, split: str, cache: Path) -> datasets.Dataset:
        with _progress_only_on_a_terminal():
            return datasets.Dataset.from_parquet(list(map(str, self.files(split))), cache_dir=str(cache))

    @property
    def is_for_reader(self) -> bool:
        return self.manifest["settings"]["retrieval"] == "hybrid"

    def documents(self, cache: Path) -> datasets.Dataset:
        with located(f"{self.folder / DOCUMENTS_NAME} is damaged"), _progress_only_on_a_terminal():
            return datasets.Dataset.from_parquet(str(self.folder / DOCUMENTS_NAME), cache_dir=str(cache))

    def samples(self, split: str) -> Iterator[Sample]:
        """The rows as the pipeline takes them. For a reader, each has its whole document."""
        if not self.is_for_reader:
            yield from (sample for path in self.files(split) for sample in read_samples(path))
            return
        with tempfile.TemporaryDirectory() as cache:
            yield from map(ReaderRows(self.documents(Path(cache))).sample, self.split(split, Path(cache)))

    def processor(self) -> PGChatProcessor:
        with located(self.folder / "processor"):
            return PGChatProcessor.from_pretrained(self.folder / "processor")

    def vectors(self) -> dict[str, np.ndarray] | None:
        path = self.folder / _VECTORS
        try:
            return safetensors.numpy.load_file(path) if self.manifest["pretrained_vectors"] else None
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is damaged: {error}") from error


def _write_data(
    corpus: Corpus, scratch: Path, folder: Path, settings: DataSettings, vectors: str | None, processes: int
) -> dict[str, Any]:
    shards = corpus.shards(scratch)
    # Nothing here keeps the counts or the vectors, so their memory is free for the second pass.
    idf, sizes = _write_processor(
        _count_words(corpus, shards[TRAIN], settings, processes), settings, vectors, folder
    )
    builder = GroundedBuilder(corpus, shards, idf, settings, scratch)
    _write_rows(builder, scratch / "rows", folder / "data", processes)
    return {**sizes, "splits": builder.report()}


def _count_words(corpus: Corpus, shards: list[Any], settings: DataSettings, processes: int) -> WordCounts:
    total = WordCounts()
    with ExitStack() as stack:
        count = partial(_count_shard, corpus, settings)
        parts: Iterator[WordCounts] = map(count, shards)
        if min(processes, len(shards)) > 1:
            parts = stack.enter_context(ProcessPoolExecutor(processes)).map(count, shards)
        for part in tqdm(parts, "Counting words", len(shards), unit="shard", disable=None):
            total.add(part)
    if not total.samples:
        raise ValueError(
            "no training sample has a response of "
            f"{settings.min_response_tokens} to {settings.max_response_tokens} tokens"
        )
    return total


def _count_shard(corpus: Corpus, settings: DataSettings, shard: Any) -> WordCounts:
    samples = corpus.kept_samples(TRAIN, shard, settings, Counter())
    return WordCounts.of(samples, count_uncopied=settings.vocabulary_from == "uncopied")


def _write_processor(
    counts: WordCounts, settings: DataSettings, vectors: str | None, folder: Path
) -> tuple[IdfTable, dict[str, int]]:
    idf = counts.idf_table(settings.min_count)
    tokenizer, table = build_vocabulary(counts, settings, vectors)
    processor = PGChatProcessor(
        tokenizer, idf, settings.max_history_tokens, settings.max_fact_tokens, retrieval=settings.retrieval
    )
    processor.save_pretrained(folder / "processor")
    if table is not None:
        # `save_file` would make a file that only its owner can read.
        (folder / _VECTORS).write_bytes(safetensors.numpy.save(table))
    with_vectors = 0 if table is None else len(table["rows"])
    return idf, {"generated_words": tokenizer.generated_size, "pretrained_vectors": with_vectors}


@contextmanager
def _progress_only_on_a_terminal() -> Iterator[None]:
    with ExitStack() as stack:
        if not (sys.stderr.isatty() or datasets.are_progress_bars_disabled()):
            datasets.disable_progress_bars()
            stack.callback(datasets.enable_progress_bars)
        yield


@_progress_only_on_a_terminal()
def _write_rows(builder: GroundedBuilder, scratch: Path, data: Path, processes: int) -> None:
    builder.download_and_prepare(str(scratch), file_format="parquet", num_proc=processes)
    data.mkdir()
    for split in builder.shards:
        # `load_dataset` fails on a split with no rows.
        files = [file for file in sorted(scratch.glob(f"*-{split}*.parquet")) if read_metadata(file).num_rows]
        for number, file in enumerate(files):
            file.replace(data / f"{split}-{number:05}-of-{len(files):05}.parquet")
