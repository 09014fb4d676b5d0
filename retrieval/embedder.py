"""A small transformer that embeds queries, passages and their units."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel
from transformers.initialization import no_init_weights
from transformers.utils import cached_file

from ..layers.int8_storage import from_int8, to_int8
from ..layers.kernels.packed_bert import bert_states, uses_int8
from ..layers.pretrained import load_quietly
from ..text.pieces import WordPieces
from .outline import Window

CONFIG_NAME = "embedder_config.json"
WEIGHTS_NAME = "embedder.safetensors"
PIECES_NAME = "word_pieces.json"
_MAX_PIECES = 254


class Embedder(nn.Module):
    """Every vector is a mean of the transformer's states, scaled to length 1."""

    precision = "auto"

    def __init__(self, transformer: BertModel, pieces: WordPieces) -> None:
        super().__init__()
        self.transformer, self.pieces = transformer, pieces
        self.eval()

    @classmethod
    def from_base(cls, name: str) -> "Embedder":
        """`name` is a sentence-transformers BERT model with mean pooling, on the Hub or in a folder."""
        transformer, absent, _ = load_quietly(BertModel, name, add_pooling_layer=False)
        if absent:
            raise ValueError(f"the embedder {name} is not a BERT model: it has no {min(absent)}")
        transformer.config.name_or_path = ""
        pieces = cached_file(name, "tokenizer.json", _raise_exceptions_for_missing_entries=False)
        if pieces is None:
            raise FileNotFoundError(f"the embedder {name} has no tokenizer.json")
        return cls(transformer, WordPieces(pieces))

    @classmethod
    def load(cls, fetch: Callable[[str], Path]) -> "Embedder":
        config, weights, word_pieces = map(fetch, (CONFIG_NAME, WEIGHTS_NAME, PIECES_NAME))
        with _refusing_damage(config), no_init_weights():
            transformer = BertModel(BertConfig(**json.loads(config.read_bytes())), add_pooling_layer=False)
        with _refusing_damage(weights):
            stored = from_int8(safetensors.torch.load_file(weights))
            shapes = [
                {(name, weight.shape) for name, weight in one.items()}
                for one in (stored, transformer.state_dict())
            ]
            if unfit := shapes[0] ^ shapes[1]:
                raise ValueError(f"it and {CONFIG_NAME} differ on {min(unfit)[0]}")
        transformer.load_state_dict(stored, assign=True)
        with _refusing_damage(word_pieces):
            pieces = WordPieces(word_pieces)
            if len(pieces) > transformer.config.vocab_size:
                raise ValueError("it has more pieces than the embedder has vectors")
        return cls(transformer, pieces)

    def save(self, folder: Path) -> None:
        self.transformer.config.to_json_file(folder / CONFIG_NAME)
        # `save_file` would make a file that only its owner can read.
        (folder / WEIGHTS_NAME).write_bytes(safetensors.torch.save(to_int8(self.transformer.state_dict())))
        (folder / PIECES_NAME).write_text(self.pieces.to_json(), encoding="utf-8")

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights. Training makes a new `Embedder`, so it never goes stale."""
        digest = hashlib.sha256()
        for weight in self.transformer.state_dict().values():
            digest.update(weight.cpu().flatten().view(torch.uint8).numpy())
        return digest.hexdigest()

    @property
    def is_approximate(self) -> bool:
        return uses_int8(self.transformer, self.precision)

    def queries(self, texts: Sequence[str]) -> Tensor:
        """[texts, size]"""
        return self.passages([Window(text, [], []) for text in texts])[0]

    def passages(self, windows: Sequence[Window]) -> tuple[Tensor, list[Tensor]]:
        """The windows' vectors [windows, size], and for each window its units' vectors [units, size].

        A unit's vector comes from the same pass as its passage's, so it costs nothing and knows its context.
        """
        split = self.pieces.split([window.text for window in windows], _MAX_PIECES)
        lengths = [len(pieces.ids) + 2 for pieces in split]
        ids = torch.tensor(
            [piece for pieces in split for piece in (self.pieces.start_id, *pieces.ids, self.pieces.end_id)],
            device=self.transformer.device,
        )
        states = bert_states(self.transformer, ids, lengths, self.precision)
        vectors = []
        for window, pieces, own in zip(windows, split, states, strict=True):
            ranges = [(-1, len(own)), *(pieces.covering(*offsets) for offsets in window.offsets)]
            sums = torch.stack([own[start + 1 : end + 1].float().sum(0) for start, end in ranges])
            vectors.append(nn.functional.normalize(sums))
        return torch.stack([rows[0] for rows in vectors]), [rows[1:] for rows in vectors]


@lru_cache(maxsize=4)
def cached_queries(embedder: Embedder, texts: tuple[str, ...]) -> Tensor:
    """On the CPU, for the few fixed texts that every turn is compared with."""
    return embedder.queries(texts).cpu()


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # tokenizers raises nothing more specific
        raise ValueError(f"{path} is damaged: {' '.join(str(error).split())}") from error
