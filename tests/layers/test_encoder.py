"""The model works with any `Encoder`, and passes it its own inputs."""

import pytest
import torch
from torch.testing import assert_close
from toys import as_inputs, toy_model

from pgchat import modeling_pgchat
from pgchat.layers.encoder import Encoder, EncoderOutput, WordStates


class HintedEncoder(Encoder):
    """Projects each word's vector to an odd size, and takes the facts' prior from `hints`."""

    input_names = ("hints",)
    output_size = 9

    def __init__(self, config):
        self.config = config

    def add_layers(self, model):
        model.projection = torch.nn.Linear(self.config.embedding_size, self.output_size)

    def __call__(self, model, history, facts, hints):
        history_states, fact_states = (
            model.projection(model.embeddings(words.embedding_ids)) * words.mask[..., None]
            for words in (history, facts)
        )
        zeros = fact_states.new_zeros(len(fact_states), self.config.hidden_size)
        prior = hints.gather(1, facts.positions)
        return EncoderOutput(WordStates(history_states), WordStates(fact_states, prior), (zeros, zeros))


@pytest.mark.parametrize(("column", "word"), [(1, 7), (3, 31)])
def test_another_encoder_gets_its_own_inputs_in_every_call(column, word, monkeypatch):
    monkeypatch.setattr(modeling_pgchat, "BiLSTMEncoder", HintedEncoder)
    model = toy_model()
    model.mode.bias.data = torch.tensor([0, 0, 300.0]).double()
    inputs = as_inputs([([5], [0, 7, 8, 31])]) | {"hints": 100 * torch.eye(4)[None, column]}
    labels = torch.tensor([[word]])
    assert_close(model(**inputs, labels=labels).loss.item(), 0.0)
    assert_close(model(encoder_outputs=model.encode(**inputs), labels=labels).loss.item(), 0.0)
    assert model.generate(**inputs, max_new_tokens=1, return_dict_in_generate=False)[0].tolist() == [2, word]
    with pytest.raises(TypeError, match="fact_cues"):
        model.encode(**inputs, fact_cues=labels)


def test_unknown_keywords_are_refused():
    model, inputs, labels = toy_model(), as_inputs([([5], [6])]), torch.tensor([[3]])
    with pytest.raises(TypeError, match="fact_clues"):
        model.encode(**inputs, fact_clues=labels)
    with pytest.raises(TypeError, match="fact_clues"):
        model(encoder_outputs=model.encode(**inputs), labels=labels, fact_clues=labels)
    with pytest.raises(ValueError, match="fact_clues"):
        model.generate(**inputs, fact_clues=labels)
