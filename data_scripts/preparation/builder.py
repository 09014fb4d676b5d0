"""What every corpus shares: keeping responses by length, retrieving facts and writing rows."""

import json
import sys
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from ...recipes.recipe import DataSettings
from ...retrieval.context import Collection, Conversation
from ...retrieval.idf import IdfTable
from ...retrieval.sentence_retrievers import SENTENCE_RETRIEVERS
from ...text.samples import document_parts
from ...text.turns import read_turns
from ...text.words import split_words
from ..samples.files import Sample

TRAIN, VALIDATION, TEST = "train", "validation", "test"

# A row is itself a sample, whose document is the retrieved facts.
FEATURES = datasets.Features(
    {
        "id": datasets.Value("string"),
        "history": datasets.List(datasets.Value("string")),
        "document": datasets.List(datasets.Value("string")),
        "response": datasets.Value("string"),
        "references": datasets.List(datasets.Value("string")),
        "source_tokens": datasets.Value("int32"),
    }
)


class Corpus:
    """A source of samples, in shards that processes can read side by side."""

    @abstractmethod
    def shards(self, scratch: Path) -> dict[str, list[Any]]:
        """Picklable shards by split. `scratch` is a folder that lasts until preparing ends."""

    @abstractmethod
    def samples(self, shard: Any, report: Counter[str]) -> Iterator[Sample]:
        """Samples with lists for `history` and `document`, and optionally `DocumentIndex`'s `linked`.

        Whatever is left out is counted in `report`.
        """

    def kept_samples(
        self, split: str, shard: Any, settings: DataSettings, report: Counter[str]
    ) -> Iterator[Sample]:
        for sample in self.samples(shard, report):
            if split != TEST:
                length = len(split_words(sample["response"]))
                if length < settings.min_response_tokens:
                    report[f"dropped: response under {settings.min_response_tokens} tokens"] += 1
                    continue
                if length > settings.max_response_tokens:
                    report[f"dropped: response over {settings.max_response_tokens} tokens"] += 1
                    continue
            report["kept"] += 1
            if not any(sample["document"]):
                report["kept with no document"] += 1
            yield sample


class GroundedBuilder(datasets.GeneratorBasedBuilder):
    """Writes a corpus with each turn's facts retrieved. Its cache is a new folder, so it is never stale."""

    def __init__(
        self,
        corpus: Corpus,
        shards: dict[str, list[Any]],
        idf: IdfTable,
        settings: DataSettings,
        scratch: Path,
    ) -> None:
        self.corpus, self.shards, self.idf, self.settings = corpus, shards, idf, settings
        self._reports = scratch / "reports"
        self._reports.mkdir()
        super().__init__(cache_dir=str(scratch / "cache"), dataset_name="pgchat", writer_batch_size=1000)

    def report(self) -> dict[str, dict[str, int]]:
        """What each split kept and dropped. Shards leave it in files, as they run in other processes."""
        totals = {}
        for split in self.shards:
            parts = (Counter(json.loads(path.read_bytes())) for path in self._reports.glob(f"{split}-*"))
            totals[split] = {"kept": 0} | dict(sorted(sum(parts, Counter[str]()).items()))
        return totals

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=FEATURES)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(split, gen_kwargs={"split": split, "numbers": list(range(len(shards)))})
            for split, shards in self.shards.items()
            if shards
        ]

    def _prepare_split(self, split_generator: datasets.SplitGenerator, **options: Any) -> None:
        if split_generator.name == TEST:
            # One file, so that one `pgchat generate` run decodes it all.
            options.update(num_proc=None, max_shard_size=sys.maxsize)
        elif options.get("num_proc"):
            options["num_proc"] = min(options["num_proc"], len(split_generator.gen_kwargs["numbers"]))
        super()._prepare_split(split_generator, **options)

    def _prepare_split_single(self, **job: Any) -> Iterator[Any]:
        """Raises the corpus's own error: the cause of `datasets`' wrapper is lost between processes."""
        try:
            yield from super()._prepare_split_single(**job)
        except datasets.exceptions.DatasetGenerationError as error:
            raise (error.__cause__ or error) from None

    def _generate_examples(self, split: str, numbers: list[int]) -> Iterator[tuple[Any, Sample]]:
        for number in numbers:
            report: Counter[str] = Counter()
            samples = self.corpus.kept_samples(split, self.shards[split][number], self.settings, report)
            for row, sample in enumerate(samples):
                yield f"{number}-{row}", self._row(sample)
            (self._reports / f"{split}-{number}").write_text(json.dumps(report))

    def _row(self, sample: Sample) -> Sample:
        document = Collection(
            tuple(document_parts(sample["document"])), linked=sample.get("linked", range(0))
        )
        conversation = Conversation.of(read_turns(sample["history"]), self.settings.max_history_tokens)
        retriever = SENTENCE_RETRIEVERS[self.settings.retrieval](self.idf)
        context = retriever.retrieve(conversation, document, self.settings.max_fact_tokens)
        return {
            "id": sample.get("id"),
            "history": sample["history"],
            "document": context.fact_texts,
            "response": sample.get("response"),
            "references": sample.get("references"),
            "source_tokens": len(conversation.history_words) + sum(len(fact.words) for fact in context.facts),
        }
