"""A model with a reader that is small enough for tests. Its weights are random, and nothing is downloaded."""

import string
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertForSequenceClassification, BertModel

from pgchat import PGChatConfig, PGChatModel
from pgchat.pipeline_pgchat import GroundedChatPipeline
from pgchat.processing_pgchat import PGChatProcessor
from pgchat.retrieval.embedder import Embedder
from pgchat.text.pieces import WordPieces
from pgchat.text.words import split_words
from pgchat.tokenization_pgchat import PGChatTokenizer

STOCK_REPLIES = ("Goodbye!", "Hello! What would you like to know?", "You're welcome!")
# The bundled recipe's, with fewer beams.
DECODING = {
    "num_beams": 8,
    "num_clusters": 2,
    "candidate_pool": "global",
    "no_repeat_ngram_size": 0,
    "early_stopping": False,
    "min_new_tokens": 1,
    "max_new_tokens": 48,
}
# Each of these is one word piece. Any other word is spelled letter by letter.
WORDS = """the a an is are of in to and it you i what where who when how do does can not for on with
    key door lamp book boat coat ring map cup hat bell drum kitchen garden attic cellar hall shed office
    red green blue old new small large hello thanks bye""".split()
_CHARACTERS = string.ascii_lowercase + string.digits
_PIECES = dict.fromkeys(
    [
        *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        *_CHARACTERS + string.punctuation,
        *(f"##{character}" for character in _CHARACTERS),
        *WORDS,
    ]
)


class TinyBases(NamedTuple):
    embedder: str  # for a recipe's `data.embedder`
    reader: str  # for its `model.reader`


def word_piece_tokenizer():
    vocabulary = {piece: index for index, piece in enumerate(_PIECES)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(list(_PIECES)[:5])
    return tokenizer


def bert_settings(**changes):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return {"vocab_size": len(_PIECES), "initializer_range": 0.2} | sizes | no_dropout | changes


def tiny_bases(folder, seed=0, **bert):
    """Writes a pretrained embedder and cross-encoder as the Hub has them. `bert` changes their config."""
    torch.manual_seed(seed)
    config = BertConfig(**bert_settings(num_labels=1, **bert))
    bases = TinyBases(str(Path(folder) / "embedder"), str(Path(folder) / "reader"))
    for path, kind in zip(bases, (BertModel, BertForSequenceClassification), strict=True):
        kind(config).save_pretrained(path)
        word_piece_tokenizer().save(f"{path}/tokenizer.json")
    return bases


def tiny_reader_chat(folder, seed=0, scale=1.0, small_talk=False, config=None, **processor_settings):
    """A pipeline that quotes, and never declines for want of confidence. It writes one file in `folder`.

    `scale` multiplies the model's weights. Every turn is taken for a question, or for small talk if
    `small_talk` is True; with None the random weights decide. `config` changes the `PGChatConfig`.
    """
    torch.manual_seed(seed)
    Path(folder).mkdir(parents=True, exist_ok=True)
    word_piece_tokenizer().save(pieces := str(Path(folder) / "tokenizer.json"))
    embedder = Embedder(BertModel(BertConfig(**bert_settings()), add_pooling_layer=False), WordPieces(pieces))
    words = sorted({".", *(word for reply in STOCK_REPLIES for word in split_words(reply))})
    settings = {"max_history_tokens": 48, "max_fact_tokens": 300, "candidates": "faithful", "quoting": True}
    processor = PGChatProcessor(
        PGChatTokenizer(words=words),
        retrieval="hybrid",
        embedder=embedder,
        **settings | {"stock_replies": STOCK_REPLIES} | processor_settings,
    )
    sizes = {"embedding_size": 8, "hidden_size": 8, "attention_size": 8, "span_continuation": True}
    sizes |= {"vocab_size": processor.tokenizer.generated_size, "reader": bert_settings()}
    model = PGChatModel(PGChatConfig(**sizes | (config or {}))).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(scale)
        if small_talk is not None:
            model.reader.intent.weight.zero_()
            model.reader.intent.bias.copy_(torch.tensor([-9.0, -9, 9] if small_talk else [9.0, -9, -9]))
    model.store_decoding_settings(DECODING)
    return GroundedChatPipeline(model, processor=processor, device="cpu")
