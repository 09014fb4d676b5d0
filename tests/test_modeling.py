import random
import subprocess
import sys

import pytest
import reference
import torch
from torch.testing import assert_close
from toys import VOCAB, as_inputs, padded, toy_model, toy_sources

from pgchat import PGChatConfig, PGChatModel
from pgchat.layers import precision

OPTIONS = [{}, {"match_features": True, "span_continuation": True, "embedding_table_size": VOCAB + 3}]


def toy_replies(seed, sources):
    """Runs copied from the sources, generated words, and words that no mode can produce."""
    rng = random.Random(seed)
    return [
        [*facts[1:5], *(rng.randrange(4, VOCAB + 12) for _ in range(rng.randrange(3))), *history[:2], 3]
        for history, facts in sources
    ]


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)


def test_defaults_are_table_2():
    with torch.device("meta"):
        model = PGChatModel(PGChatConfig())
    assert model.embeddings.weight.shape == (100_000, 300)
    assert model.generator.weight.shape == (100_000, 150)
    assert not (model.config.match_features or model.config.span_continuation)
    decoding = model.generation_config
    assert (decoding.num_beams, decoding.num_clusters, decoding.no_repeat_ngram_size) == (50, 10, 2)
    assert (decoding.candidate_pool, decoding.length_penalty) == ("per_beam", 0)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("rows", "scale"), [(1, 3), (3, 3), (9, 3), (9, 40)])
def test_agrees_with_equations_2_to_10(rows, scale, options):
    model, sources = toy_model(rows, scale, **options), toy_sources(rows, rows)
    replies = toy_replies(rows, sources)
    inputs = as_inputs(sources, model) | {"labels": padded(replies, -100)}
    output, whole = model(**inputs), model(**inputs, output_logits=True)
    expected_log_probs = []
    for row, (source, reply) in enumerate(zip(sources, replies, strict=True)):
        for step, (log_prob, probs, mode, position) in enumerate(
            reference.Sample(model, *source).force(reply)
        ):
            expected_log_probs.append(log_prob)
            assert_close(output.token_log_probs[row, step], log_prob)
            assert_close(whole.logits[row, step, : len(probs)].exp(), probs)
            assert (output.modes[row, step], output.positions[row, step]) == (mode, position)
    expected_loss = -torch.stack(expected_log_probs).mean()
    assert_close(output.loss, expected_loss)
    assert_close(gradients(model, output.loss), gradients(model, expected_loss))
    assert_close(whole.logits.exp().sum(-1), torch.ones_like(output.token_log_probs))


def test_match_features_without_their_cues_are_refused():
    with pytest.raises(ValueError, match="all of its processor's outputs"):
        toy_model(match_features=True).generate(**as_inputs([([5], [6])]))


def test_a_loss_taken_from_the_logits_has_the_same_gradient():
    model = toy_model()
    inputs = as_inputs([([5, 5, 30], [5, 30, 30, 7]), ([], [9])])
    labels = torch.tensor([[5, 30, 11, 3], [9, 9, 4, 3]])
    output = model(**inputs, labels=labels, output_logits=True)
    from_logits = -output.logits.gather(-1, labels[..., None]).mean()
    expected = torch.autograd.grad(output.loss, list(model.parameters()), retain_graph=True)
    assert_close(gradients(model, from_logits), expected)


@pytest.mark.parametrize(("mode", "words"), [(0, range(VOCAB)), (1, [5, 30]), (2, [7, 31])])
def test_each_mode_alone_gives_only_its_own_words(mode, words):
    model = toy_model()
    model.mode.bias.data = 300.0 * torch.eye(3, dtype=torch.float64)[mode]
    logits = model(**as_inputs([([5, 30], [7, 31])]), decoder_input_ids=torch.tensor([[2]])).logits
    assert (logits[0, 0] > -100).nonzero().flatten().tolist() == list(words)


@pytest.mark.parametrize("options", OPTIONS)
def test_stepwise_scores_equal_teacher_forcing(options):
    model = toy_model(**options)
    inputs = as_inputs([([5, 6, 30], [7, 8, 31, 9, 10]), ([], [9, 31])], model)
    tokens = torch.tensor([[2, 7, 8, 31, 9], [2, 9, 31, 4, 5]])
    steps, cache = [], None
    for column in tokens.T:
        output = model(**inputs, decoder_input_ids=column[:, None], cache=cache)
        steps, cache = [*steps, output.logits], output.cache
    assert_close(torch.cat(steps, 1), model(**inputs, decoder_input_ids=tokens).logits)


@pytest.mark.parametrize("options", OPTIONS)
def test_padding_anywhere_changes_nothing(options):
    model, labels = toy_model(**options), torch.tensor([[8, 31, 5, 3]])
    inputs = as_inputs([([5, 30], [7, 8, 31])], model)
    plain = model(**inputs, labels=labels)
    columns = {"history_cues": [1, 0, 1, 0], "fact_cues": [2, 0, 2, 1, 2, 0]}
    holes = model(
        **{name: inputs[name][:, columns[name]] for name in columns if name in inputs},
        input_ids=torch.tensor([[9, 5, 30, 9]]),
        attention_mask=torch.tensor([[0, 1, 1, 0]]),
        fact_ids=torch.tensor([[0, 7, 0, 8, 31, 0]]),
        labels=torch.tensor([[8, 31, 5, 3, -100, 0]]),
    )
    assert_close(holes.loss, plain.loss)
    assert (plain.positions[0, 1], holes.positions[0, 1]) == (2, 4)


@pytest.mark.parametrize("rows", [1, 8])
def test_sources_with_no_columns_leave_only_generation(rows):
    model, nothing = toy_model(), torch.zeros(rows, 0, dtype=torch.long)
    output = model(input_ids=nothing, labels=torch.tensor([[5, 3]] * rows), output_logits=True)
    assert_close(output.logits.exp().sum(-1), torch.ones(rows, 2, dtype=torch.float64))
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(output.loss, model.parameters()))


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_extreme_modes_keep_the_loss_and_gradients_finite(sign, bfloat16, monkeypatch):
    monkeypatch.setattr(precision, "cpu_has_bfloat16", lambda: True)
    # oneDNN's bfloat16 LSTM runs only on processors that really have the format.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    model = toy_model(scale=1, dtype=torch.float32)
    model.mode.bias.data = sign * torch.tensor([100.0, -100, -100])
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        output = model(**as_inputs([([30], [31, 5])] * 8), labels=torch.tensor([[30, 31, 9, 3]] * 8))
    assert 90 < output.loss < 110  # two of the four targets cost 200 nats
    assert all(gradient.isfinite().all() for gradient in gradients(model, output.loss))


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_is_used_only_where_the_processor_has_it(native, monkeypatch):
    monkeypatch.setattr(precision, "cpu_has_bfloat16", lambda: native)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    model, sources = toy_model(dtype=torch.float32), toy_sources(0, 9)
    inputs = as_inputs(sources) | {"labels": padded(toy_replies(0, sources), -100)}
    exact = torch.cat([part.flatten() for part in gradients(model, model(**inputs).loss)])
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(**inputs).loss
    mixed = torch.cat([part.flatten() for part in gradients(model, loss)])
    assert torch.equal(mixed, exact) != native
    assert (mixed - exact).norm() < 0.05 * exact.norm()


def test_a_word_outside_the_table_keeps_its_vector_whatever_its_slot():
    model, key = toy_model(), 3_000_000_000

    def loss(slot, keys):
        word = VOCAB + slot
        inputs = as_inputs([([5, word], [word, 6])])
        return model(**inputs, copy_word_ids=torch.tensor([keys]), labels=torch.tensor([[word, 6, 3]])).loss

    assert_close(loss(0, [key]), loss(2, [77, 78, key]))
    assert not torch.isclose(loss(0, [key]), loss(0, [key + 1]))


def test_random_vectors_have_the_set_scale_and_are_unrelated():
    vectors = toy_model(embedding_size=300).embeddings(torch.arange(1000, 1400))
    assert abs(vectors.mean()) < 0.01 and abs(vectors.std() - 0.4) < 0.01
    assert (vectors.corrcoef() - torch.eye(400)).abs().max() < 0.35


def test_a_new_process_reloads_every_bit_and_needs_no_text_library(tmp_path):
    model = toy_model(dtype=torch.float32, **OPTIONS[1])
    model.store_decoding_settings({"num_beams": 4, "num_clusters": 2, "candidate_pool": "global"})
    model.save_pretrained(tmp_path / "first")
    script = (
        "import sys; from pgchat import PGChatModel\n"
        "model = PGChatModel.from_pretrained(sys.argv[1] + '/first')\n"
        "assert not model.get_input_embeddings().weight.requires_grad\n"
        "assert not {'spacy', 'kenlm', 'datasets'} & set(sys.modules)\n"
        "model.save_pretrained(sys.argv[1] + '/second')"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    for name in ("model.safetensors", "generation_config.json"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    assert_close(
        PGChatModel.from_pretrained(tmp_path / "second").state_dict(), model.state_dict(), rtol=0, atol=0
    )


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="format 3"):
        PGChatConfig(format_version=3)
