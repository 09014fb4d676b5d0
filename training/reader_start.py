"""A new model's reader, from a pretrained reranker, and the parts of it that are trained."""

from typing import Any

import torch
from torch import nn
from transformers import BertForSequenceClassification

from ..layers.pretrained import load_quietly
from ..layers.reader import Reader
from ..recipes.recipe import TrainingSettings

_ARCHITECTURE = """vocab_size hidden_size num_hidden_layers num_attention_heads intermediate_size hidden_act
    max_position_embeddings type_vocab_size layer_norm_eps"""
# Dropout would add a third to a CPU's training time, and a resumed run would draw other masks.
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
_HEAD_RATE_FACTOR = 4


class PretrainedReader:
    """`name` is a BERT cross-encoder that scores a passage for a query, on the Hub or in a folder."""

    def __init__(self, name: Any, word_pieces: int) -> None:
        if not isinstance(name, str):
            raise ValueError(f"the recipe's `reader` must name a pretrained model, not {name!r}")
        self.reranker, absent, _ = load_quietly(BertForSequenceClassification, name)
        if absent:
            raise ValueError(f"the reader {name} is not a BERT cross-encoder: it has no {min(absent)}")
        config = self.reranker.config
        if config.num_labels != 1 or config.vocab_size != word_pieces:
            raise ValueError(f"the reader {name} must give one score and have the embedder's word pieces")
        self.settings = {name: getattr(config, name) for name in _ARCHITECTURE.split()} | _NO_DROPOUT

    def copy_to(self, reader: Reader) -> None:
        reader.transformer.load_state_dict(self.reranker.bert.state_dict())
        reader.relevance.load_state_dict(self.reranker.classifier.state_dict())
        # So that the first ranking is the reranker's own.
        with torch.no_grad():
            for head in (reader.unit_score[-1], reader.answer_edges):
                head.get_parameter("weight").mul_(0.1)


def freeze_lower_layers(transformer: Any, layers: int) -> None:
    """The embeddings are always frozen: most word pieces are too rare in the data to learn from it."""
    for module in (transformer.embeddings, *transformer.encoder.layer[:layers]):
        module.requires_grad_(False)


def parameter_groups(model: nn.Module, settings: TrainingSettings) -> list[dict[str, Any]]:
    """The decoder learns at `learning_rate`, and the reader more slowly."""
    if not isinstance(reader := getattr(model, "reader", None), Reader):
        return [{"params": list(model.parameters())}]
    freeze_lower_layers(reader.transformer, settings.frozen_layers)
    pretrained = dict.fromkeys([*reader.transformer.parameters(), *reader.relevance.parameters()])
    modules = (reader.marks, reader.unit_score, reader.answer_edges, reader.intent)
    heads = dict.fromkeys(weight for module in modules for weight in module.parameters())
    return [
        {"params": [weight for weight in model.parameters() if weight not in pretrained | heads]},
        {"params": list(heads), "lr": _HEAD_RATE_FACTOR * settings.pretrained_learning_rate},
        {"params": list(pretrained), "lr": settings.pretrained_learning_rate},
    ]
