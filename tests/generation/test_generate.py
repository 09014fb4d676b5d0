import logging
from itertools import pairwise

import pytest
import reference
import torch
from torch.testing import assert_close
from toys import VOCAB, as_inputs, padded, replies_of, toy_model, toy_sources
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, StoppingCriteriaList

ADDITIONS = {"match_features": True, "span_continuation": True}
SHORT = {"min_new_tokens": 2, "max_new_tokens": 7}
STRATEGIES = [
    {"num_beams": 6, "num_clusters": 3},
    {"num_beams": 6, "num_clusters": 1},
    {"num_beams": 1},
    {"do_sample": True, "num_return_sequences": 3},
    {"do_sample": True, "num_beams": 3, "num_return_sequences": 2},
]


def ending_model(seed=0, **options):
    """Likes the end mark enough that replies end at many lengths."""
    model = toy_model(seed, **options)
    model.generator.weight.data[3] *= 4
    return model


@pytest.mark.parametrize("pool", ["per_beam", "global"])
@pytest.mark.parametrize(
    ("seed", "beams", "clusters"), [(0, 4, 2), (1, 7, 3), (2, 6, 6), (3, 5, 1), (4, 14, 4)]
)
def test_agrees_with_algorithm_1(seed, beams, clusters, pool):
    model, sources, penalty = (
        ending_model(seed, **ADDITIONS if seed % 2 else {}),
        toy_sources(seed, 3),
        seed / 4,
    )
    settings = {
        "num_beams": beams,
        "num_clusters": clusters,
        "candidate_pool": pool,
        "length_penalty": penalty,
    }
    n_best = model.generate(**as_inputs(sources, model), **settings, **SHORT)
    for row, source in enumerate(sources):
        expected = reference.cluster_beam_search(
            reference.Sample(model, *source), beams, clusters, pool, 2, 7, 2, penalty
        )
        assert replies_of(n_best, row) == [words for _, words in expected]
        scores = n_best.sequences_scores[n_best.sample_indices == row]
        assert scores.tolist() == pytest.approx([score for score, _ in expected])


@pytest.mark.parametrize(("seed", "margin"), [(0, 0.3), (1, 1.0), (2, 2.0)])
def test_a_margin_drops_the_candidates_that_the_reference_drops(seed, margin):
    model, sources = ending_model(seed), toy_sources(seed, 3)
    settings = {"num_beams": 6, "num_clusters": 2, **SHORT, **as_inputs(sources, model)}
    n_best = model.generate(**settings, beam_margin=margin)
    for row, source in enumerate(sources):
        sample = reference.Sample(model, *source)
        expected = reference.cluster_beam_search(sample, 6, 2, "per_beam", 2, 7, margin=margin)
        assert replies_of(n_best, row) == [words for _, words in expected]
    assert len(n_best.sequences) < len(model.generate(**settings).sequences)


def test_empty_beams_carry_no_bans_over_from_earlier_steps():
    path = [5, 6, 7, 8, 3]
    n_best = toy_model().generate(
        **as_inputs(toy_sources(0, 1)),
        num_beams=3,
        min_new_tokens=4,
        output_scores=True,
        prefix_allowed_tokens_fn=lambda _, written: [path[len(written) - 1]],
    )
    assert replies_of(n_best) == [path]
    assert n_best.scores[-1][:, 3].isfinite().all()


def test_renormalizing_a_beam_with_no_allowed_word_loses_no_other_beam():
    def only_5_and_6_and_nothing_after_5(sequences, scores):
        allowed = torch.isin(torch.arange(scores.shape[1]), torch.tensor([5, 6])) & (sequences[:, -1:] != 5)
        return scores.masked_fill(~allowed, -torch.inf)

    n_best = toy_model().generate(
        **as_inputs(toy_sources(0, 1)),
        num_beams=4,
        max_new_tokens=3,
        no_repeat_ngram_size=0,
        renormalize_logits=True,
        logits_processor=[only_5_and_6_and_nothing_after_5],
    )
    assert sorted(replies_of(n_best)) == [[6, 6, 5], [6, 6, 6]]


def test_a_stored_margin_yields_to_a_call_that_sizes_the_search():
    model, inputs = ending_model(), as_inputs(toy_sources(0, 1))
    model.store_decoding_settings({"num_beams": 6, "num_clusters": 2, "beam_margin": 0.01, **SHORT})
    assert len(model.generate(**inputs).sequences) == 1
    assert len(model.generate(**inputs, num_return_sequences=4).sequences) == 4
    with pytest.raises(ValueError, match="beam_margin must be"):
        model.generate(**inputs, beam_margin=-1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("early_stopping", [True, False, "never"])
def test_one_cluster_finds_the_stock_search_s_replies(seed, early_stopping):
    model, inputs = ending_model(seed), as_inputs(toy_sources(seed, 1))
    settings = {
        "num_beams": 5,
        "num_clusters": 1,
        "length_penalty": seed / 2,
        "early_stopping": early_stopping,
        **SHORT,
    }
    stock = model.generate(
        **inputs, **settings, custom_generate=GenerationMixin._beam_search, output_scores=True
    )
    ours = model.generate(**inputs, **settings)
    for reply, row in zip(replies_of(ours), stock.sequences.tolist(), strict=True):
        assert reply == row[1 : 1 + len(reply)]
    assert_close(ours.sequences_scores.float(), stock.sequences_scores)


@pytest.mark.parametrize("strategy", [*STRATEGIES, {"num_beams": 12, "num_clusters": 3, "beam_margin": 0.5}])
def test_scores_and_sources_equal_a_teacher_forced_pass(strategy):
    model, sources = ending_model(1, **ADDITIONS), toy_sources(5, 6)
    n_best = model.generate(**as_inputs(sources, model), **strategy, **SHORT)
    assert set(n_best.modes.flatten().tolist()) == {0, 1, 2}
    for row, sample in enumerate(n_best.sample_indices.tolist()):
        reply = [token for token in n_best.sequences[row, 1:].tolist() if token]
        log_probs, _, modes, positions = zip(
            *reference.Sample(model, *sources[sample]).force(reply), strict=True
        )
        assert_close(n_best.token_log_probs[row, : len(reply)], torch.stack(log_probs))
        assert_close(n_best.sequences_scores[row], sum(log_probs))
        assert tuple(n_best.modes[row, : len(reply)].tolist()) == modes
        assert tuple(n_best.positions[row, : len(reply)].tolist()) == positions


@pytest.mark.parametrize("pool", ["per_beam", "global"])
def test_a_sample_gets_the_same_replies_alone_and_in_a_batch(pool):
    sources = [([5, 6], [7]), ([8], list(range(VOCAB, VOCAB + 30))), ([], []), *toy_sources(1, 6)]
    model, settings = ending_model(), {"num_beams": 12, "num_clusters": 4, "candidate_pool": pool, **SHORT}
    together = model.generate(**as_inputs(sources), **settings)
    for row, source in enumerate(sources):
        alone = model.generate(**as_inputs([source]), **settings)
        assert replies_of(alone) == replies_of(together, row)
        assert_close(alone.sequences_scores, together.sequences_scores[together.sample_indices == row])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unk_and_repeats_are_banned_even_when_copied(strategy):
    model = toy_model(scale=1, span_continuation=True)
    model.mode.bias.data = torch.tensor([0.0, 9, 9]).double()
    model.fact_attention.continuation.bias.data += 9
    inputs = as_inputs([([1, 1, 1, 1], [30, 31, 30, 31, 30, 31])])
    free = model.generate(**inputs, num_beams=1, no_repeat_ngram_size=0, min_new_tokens=6, max_new_tokens=6)
    assert set(replies_of(free)[0]) == {30, 31}
    for reply in replies_of(model.generate(**inputs, **strategy, min_new_tokens=6, max_new_tokens=6)):
        assert len(reply) == 6 and not {0, 1, 2, 3} & set(reply)
        assert len(set(pairwise(reply))) == 5


@pytest.mark.parametrize("lengths", [{}, {"min_new_tokens": 0, "max_new_tokens": 1}, {"min_new_tokens": 0}])
def test_six_words_at_beam_50_give_valid_replies_and_no_filler(lengths):
    n_best = toy_model(vocab_size=6).generate(input_ids=torch.tensor([[4, 5]]), **lengths)
    replies = replies_of(n_best)
    assert 0 < len(replies) == len(set(map(tuple, replies))) < 50
    assert all(reply and set(reply) <= {3, 4, 5} for reply in replies)
    assert (n_best.sequences_scores > -100).all()


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, 50),
        ({"num_beams": 7}, 7),
        ({"num_beams": 60}, 60),
        ({"num_beams": 1}, 1),
        ({"do_sample": True}, 1),
        ({"num_return_sequences": 3}, 3),
        ({"generation_config": GenerationConfig(num_beams=4, num_clusters=2)}, 4),
        ({"generation_config": GenerationConfig(num_beams=9, num_clusters=8), "num_beams": 3}, 3),
    ],
)
def test_stored_settings_yield(settings, rows, caplog):
    logging.Logger.warning_once.cache_clear()
    sequences = toy_model().generate(**as_inputs([([5], [6])]), **settings).sequences
    assert len(sequences) == rows and not caplog.records


@pytest.mark.parametrize(
    ("settings", "width"), [({"max_new_tokens": 3}, 4), ({"max_length": 12, "min_length": 12}, 12)]
)
def test_asked_lengths_win(settings, width):
    sequences = toy_model().generate(torch.tensor([[5]]), return_dict_in_generate=False, **settings)
    assert sequences.shape == (50, width) and not (sequences == 3).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_beams": 4, "num_clusters": 5}, "cannot exceed num_beams"),
        ({"num_clusters": 3, "do_sample": True}, "needs beam search"),
        ({"num_clusters": 0}, "num_clusters must be"),
        ({"num_beams": 2, "num_return_sequences": 3}, "cannot exceed num_beams"),
        ({"candidate_pool": "all"}, "candidate_pool must be"),
        ({"min_new_tokens": 9, "max_new_tokens": 3}, "cannot exceed max_new_tokens"),
        ({"temperature": 0.5}, "only to sampling"),
        ({"do_sample": True, "top_p": 2}, "top_p must be"),
        ({"stop_strings": ["."]}, "does not support stop_strings"),
        ({"early_stopping": "soon"}, "early_stopping"),
        ({"num_cluster": 3}, "num_cluster"),
        ({"num_beams": 1, "pruning_rule": print}, "pruning_rule"),
    ],
)
def test_explicit_conflicts_are_errors(settings, message):
    with pytest.raises(ValueError, match=message):
        toy_model().generate(**as_inputs([([5], [6])]), **settings)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_stock_options_and_users_processors_work(strategy):
    def only_some(sequences, scores):
        return scores.masked_fill(torch.arange(scores.shape[1]) % 2 == 1, -torch.inf)

    n_best = toy_model().generate(
        **as_inputs([([5, 30], [6, 8, 32]), ([7], [8])]),
        **strategy,
        bad_words_ids=[[6], [30]],
        logits_processor=LogitsProcessorList([only_some]),
        stopping_criteria=StoppingCriteriaList([lambda sequences, _: (sequences != 0).sum(1) >= 5]),
    )
    assert n_best.sequences.shape[1] == 5
    assert all(token % 2 == 0 and token not in (6, 30) for token in n_best.sequences.flatten().tolist())


def test_a_streamer_sees_each_token():
    class Streamer(list):
        put = list.append

        def end(self):
            self.append(torch.tensor([-1]))

    streamer = Streamer()
    n_best = toy_model().generate(**as_inputs([([5], [30])]), num_beams=1, streamer=streamer)
    assert [token.item() for token in streamer] == [*n_best.sequences[0].tolist(), -1]


def test_transition_scores_are_right_for_copied_words():
    model = ending_model()
    n_best = model.generate(
        **as_inputs([([30], [31, 32]), ([5], [33])]), num_beams=5, output_scores=True, **SHORT
    )
    assert (n_best.sequences >= VOCAB).any()
    steps = model.compute_transition_scores(n_best.sequences, n_best.scores, n_best.beam_indices)
    assert_close(steps, n_best.token_log_probs)


def test_researchers_can_bring_features_and_a_pruning_rule():
    model, inputs = ending_model(), as_inputs(toy_sources(2, 2))
    settings = {"num_beams": 8, "num_clusters": 4, **SHORT}
    default, plain = (model.generate(**inputs, **settings | change) for change in ({}, {"num_clusters": 1}))
    assert replies_of(default) != replies_of(plain)

    def mean_vectors(tokens, mask):
        return (model.embeddings(tokens) * mask[..., None]).sum(2) / mask.sum(2, keepdim=True)

    def last_word(tokens, mask):
        return model.embeddings(tokens[..., -1])

    def best_overall(scores, clusters, num_beams, num_clusters):
        return scores.topk(num_beams).indices

    assert replies_of(model.generate(**inputs, **settings, candidate_features=mean_vectors)) == replies_of(
        default
    )
    assert replies_of(model.generate(**inputs, **settings, candidate_features=last_word)) != replies_of(
        default
    )
    assert sorted(replies_of(model.generate(**inputs, **settings, pruning_rule=best_overall))) == sorted(
        replies_of(plain)
    )


def test_sources_are_encoded_once_and_never_copied_per_beam():
    model, seen = toy_model(), []
    model.fact_encoder.register_forward_hook(lambda *_: seen.append("encoded"))
    model.fact_attention.register_forward_hook(lambda _, arguments, __: seen.append(len(arguments[0].memory)))
    model.generate(**as_inputs([([5], [6]), ([7], [8])]), min_new_tokens=3, max_new_tokens=3)
    assert seen == ["encoded", 2, 2, 2]


def test_decoding_follows_weight_updates():
    model, other, inputs = toy_model(0), toy_model(1), as_inputs([([5], [6, 30])])
    before = replies_of(model.generate(**inputs))
    for ours, theirs in zip(model.state_dict().values(), other.state_dict().values(), strict=True):
        ours.data.copy_(theirs)
    assert before != replies_of(model.generate(**inputs)) == replies_of(other.generate(**inputs))


def test_replies_can_be_trained_on():
    model, inputs = toy_model(), as_inputs([([5], [6, 30])])
    n_best = model.generate(**inputs, num_beams=3)
    loss = model(**inputs, labels=n_best.sequences[:, 1:]).loss
    loss.backward()
    assert_close(loss, -n_best.sequences_scores.sum() / (n_best.sequences[:, 1:] != 0).sum())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_lower_precisions_score_replies_as_float64_does(dtype):
    inputs = as_inputs([([5, 30], [6, 7, 31])])
    n_best = toy_model(dtype=dtype).generate(**inputs, num_beams=6, **SHORT)
    exact = toy_model()(**inputs, labels=padded(replies_of(n_best), -100)).token_log_probs.sum(1)
    assert_close(n_best.sequences_scores.double(), exact, rtol=20 * torch.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize("pool", ["per_beam", "global"])
def test_the_branches_that_a_gpu_takes_give_the_same_replies_with_few_waits(pool, monkeypatch):
    model = ending_model(**ADDITIONS)
    inputs = as_inputs(toy_sources(0, 9), model)
    settings = {"num_beams": 12, "num_clusters": 4, "candidate_pool": pool}
    expected = model.generate(**inputs, **settings)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert_close(dict(model.generate(**inputs, **settings)), dict(expected))

    def waits(steps):
        with torch.profiler.profile() as profile:
            model.generate(**inputs, **settings, min_new_tokens=steps, max_new_tokens=steps)
        reads = ("aten::item", "aten::equal", "aten::nonzero")
        return sum(event.name in reads and event.cpu_parent is None for event in profile.events())

    assert 0 < waits(9) == waits(15)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("pool", ["per_beam", "global"])
def test_cuda_gives_the_same_replies(pool):
    model = ending_model(**ADDITIONS)
    inputs = as_inputs(toy_sources(0, 9), model)
    on_cpu = model.generate(**inputs, candidate_pool=pool)
    on_gpu = model.cuda().generate(**{name: ids.cuda() for name, ids in inputs.items()}, candidate_pool=pool)
    assert_close(dict(on_gpu), dict(on_cpu), check_device=False)
