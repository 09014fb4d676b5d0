import pytest
import torch
import transformers
from tiny_transformers import (
    CONFIGS,
    DECODER,
    END,
    FULL,
    PAD,
    WORDS,
    assert_matches_stock,
    clustered,
    padded_batch,
    tiny,
    written,
)
from tokenizers import Tokenizer, decoders, models
from torch.testing import assert_close
from toys import as_inputs, toy_model
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, StoppingCriteriaList

from pgchat.hub import custom_generate


@pytest.mark.parametrize("kind", CONFIGS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"early_stopping": True, "length_penalty": 0.0},
        {"early_stopping": "never", "length_penalty": 2.0, "eos_token_id": [END, 5]},
        {"use_cache": False},
        {"no_repeat_ngram_size": 2, "repetition_penalty": 1.5, "bad_words_ids": [[7]], "min_new_tokens": 3},
        {"prefix_allowed_tokens_fn": lambda sample, _: [END, *range(3 + sample, 9 + sample)]},
        {"stopping_criteria": StoppingCriteriaList([lambda ids, _: ids[:, -1] % 4 == 3])},
    ],
    ids=lambda settings: next(iter(settings), "defaults"),
)
def test_one_cluster_is_the_stock_beam_search(kind, settings):
    model = tiny(kind)
    assert_matches_stock(model, padded_batch(model), **settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["gpt2", "bart"])
def test_cuda_gives_the_same_sequences(kind):
    model = tiny(kind)
    inputs, settings = padded_batch(model), {"num_clusters": 3, "num_return_sequences": 3}
    on_cpu = clustered(model, inputs, **settings)
    on_gpu = clustered(model.cuda(), {name: ids.cuda() for name, ids in inputs.items()}, **settings)
    assert written(on_gpu) == written(on_cpu)


def test_static_caches_embedded_prompts_and_decoder_prompts_work():
    gpt2, bart = tiny("gpt2"), tiny("bart")
    ids, mask = padded_batch(gpt2).values()
    assert_matches_stock(gpt2, padded_batch(gpt2), cache_implementation="static")
    assert_matches_stock(gpt2, {"inputs_embeds": gpt2.get_input_embeddings()(ids), "attention_mask": mask})
    assert_matches_stock(bart, padded_batch(bart), decoder_input_ids=torch.tensor([[2, 7], [2, 8], [2, 9]]))


@pytest.mark.parametrize("kind", ["gpt2", "bart"])
def test_the_outputs_are_the_stock_ones(kind):
    model = tiny(kind)
    flags = {"output_logits": True, "output_attentions": True, "output_hidden_states": True}
    ours, stock = assert_matches_stock(model, padded_batch(model), min_new_tokens=6, **flags)
    assert ours.keys() == stock.keys() | {"clusters"} and ours.clusters.tolist() == [0] * 9
    for name in stock.keys() - {"cache"}:
        assert_close(ours[name], stock[name], check_dtype=False)
    plain = clustered(model, padded_batch(model), num_return_sequences=2, return_dict_in_generate=False)
    assert torch.equal(plain, clustered(model, padded_batch(model), num_return_sequences=2).sequences)


@pytest.mark.parametrize("pool", ["per_beam", "global"])
@pytest.mark.parametrize("kind", CONFIGS)
def test_clustered_scores_equal_an_uncached_pass_over_each_prompt_alone(kind, pool):
    model = tiny(kind)
    inputs, settings = padded_batch(model), {"num_return_sequences": 3, "length_penalty": 0.0}
    output = clustered(model, inputs, num_clusters=3, candidate_pool=pool, **settings)
    if pool == "per_beam":  # the narrow pool may well end in the plain search's best three
        assert written(output) != written(clustered(model, inputs, num_clusters=1, **settings))
    for row, reply in enumerate(written(output)):
        prompt = [token for token in inputs["input_ids"][row // 3].tolist() if token != PAD]
        if model.config.is_encoder_decoder:
            logits = model(torch.tensor([prompt]), decoder_input_ids=torch.tensor([[2, *reply[:-1]]])).logits
        else:
            logits = model(torch.tensor([prompt + reply[:-1]])).logits[:, -len(reply) :]
        expected = logits[0].log_softmax(-1)[range(len(reply)), reply].sum()
        assert_close(output.sequences_scores[row], expected, atol=1e-4, rtol=0)
    steps = model.compute_transition_scores(output.sequences, output.scores, output.beam_indices)
    assert_close(steps.sum(1), output.sequences_scores)


def test_fsmt_is_searched_with_its_target_vocabulary():
    torch.manual_seed(0)
    sizes = {"d_model": 16, "encoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, **DECODER}
    marks = {"pad_token_id": PAD, "eos_token_id": END, "forced_eos_token_id": None}
    config = transformers.FSMTConfig(src_vocab_size=WORDS, tgt_vocab_size=3 * WORDS, **sizes, **marks)
    model = AutoModelForSeq2SeqLM.from_config(config).eval()
    assert_matches_stock(model, padded_batch(model))
    replies = written(clustered(model, padded_batch(model), num_clusters=3, num_return_sequences=3))
    assert max(map(max, replies)) >= WORDS


def test_stop_strings_get_the_working_call_and_work_as_given_in_the_exported_search():
    letters = Tokenizer(models.BPE({letter: index for index, letter in enumerate("abcdefghijklmn")}, []))
    letters.decoder = decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=letters)
    model = tiny("gpt2")
    inputs = padded_batch(model)
    settings = {"num_beams": 4, "num_return_sequences": 3, "max_new_tokens": 6, **FULL}
    unstopped = written(model.generate(**inputs, **settings))
    stop = tokenizer.decode(max(unstopped, key=len)[:2])
    stopping = {"stop_strings": [stop], "tokenizer": tokenizer}
    stock = written(model.generate(**inputs, **settings, **stopping))
    assert stock != unstopped

    with pytest.raises(ValueError, match="stopping_criteria=") as refusal:
        clustered(model, inputs, **stopping)
    advice = eval(f"dict({str(refusal.value).rpartition(' pass ')[2]})", globals(), {"tokenizer": tokenizer})
    assert written(clustered(model, inputs, num_clusters=1, **settings, **advice)) == stock
    assert written(custom_generate.generate(model, **inputs, num_clusters=1, **settings, **stopping)) == stock


def test_the_sequences_returned_come_from_different_clusters():
    """Words 3 to 6 mean nearly the same and are the likeliest. Words 7 and 8 mean other things."""
    model, inputs = tiny("gpt2"), {"input_ids": torch.tensor([[2]])}
    vectors = model.get_input_embeddings().weight.data
    vectors[3:7], vectors[7], vectors[8] = 0.01 * vectors[3:7], 5 * torch.eye(16)[0], 20 * torch.eye(16)[1]
    odds = torch.tensor([0, 0, 0, 9, 8, 7, 6, 2, 1, 0, 0, 0, 0, 0.0])
    settings = {
        "logits_processor": [lambda _, scores: odds.log().expand_as(scores)],
        "max_new_tokens": 1,
        "num_return_sequences": 4,
        "diversity": 0,
    }
    assert written(clustered(model, inputs, num_clusters=1, **settings)) == [[3], [4], [5], [6]]
    output = clustered(model, inputs, num_clusters=3, **settings)
    assert written(output) == [[3], [7], [8], [4]]
    assert len(set(output.clusters[:3].tolist())) == 3 and output.clusters[3] == output.clusters[0]


def test_a_warm_start_keeps_an_unlikely_opening_alive():
    """Word 3 or the unlikely 4 opens, and 5 or 6 follows. The two pairs differ in unrelated directions."""
    model, inputs = tiny("gpt2"), {"input_ids": torch.tensor([[2]])}
    vectors = model.get_input_embeddings().weight.data
    vectors[3:7] = 0
    vectors[4, 0], vectors[6, 1] = 2, 1
    odds = torch.zeros(2, WORDS)
    odds[0, 3:5], odds[1, 5:7] = torch.tensor([0.9, 0.1]), torch.tensor([0.6, 0.4])
    settings = {
        "logits_processor": [lambda ids, scores: odds[ids.shape[1] - 1].log().expand_as(scores)],
        "num_beams": 2,
        "num_return_sequences": 2,
        "max_new_tokens": 2,
        "diversity": 0,
    }
    assert written(clustered(model, inputs, **settings)) == [[3, 5], [4, 5]]
    assert written(clustered(model, inputs, **settings, warm_start=False)) == [[3, 5], [3, 6]]


@pytest.mark.parametrize("diversity", [0, 1])
def test_missing_sequences_are_padding_that_scores_minus_infinity(diversity):
    output = clustered(
        tiny("gpt2"),
        {"input_ids": torch.tensor([[5], [6]])},
        num_beams=20,
        num_return_sequences=16,
        diversity=diversity,
        max_new_tokens=1,
        prefix_allowed_tokens_fn=lambda sample, _: [7, 8][: sample + 1],
    )
    real = output.sequences_scores > -torch.inf
    assert len(real) == 32 and real.nonzero().flatten().tolist() == [0, 16, 17]
    assert sorted(output.sequences[real].tolist()) == [[5, 7], [6, 7], [6, 8]]
    assert output.sequences[~real].tolist() == [[5, PAD]] * 15 + [[6, PAD]] * 14
    assert torch.equal(output.clusters >= 0, real)


def test_a_decoder_with_its_own_vocabulary_is_clustered_by_its_own_vectors():
    sizes = {"decoder_vocab_size": 40, "share_encoder_decoder_embeddings": False}
    model = tiny("marian", **CONFIGS["bart"], **sizes)
    inputs, settings = padded_batch(model), {"num_clusters": 3, "num_return_sequences": 3}

    def mean_vectors(tokens, mask):
        return (model.model.decoder.embed_tokens(tokens) * mask[..., None]).sum(2) / mask.sum(2, keepdim=True)

    output = clustered(model, inputs, **settings)
    assert output.sequences.max() >= WORDS
    assert written(output) == written(clustered(model, inputs, **settings, candidate_features=mean_vectors))


def test_a_model_needs_neither_padding_nor_an_end_mark():
    model = tiny("gpt2", pad_token_id=None, eos_token_id=None)
    stop = StoppingCriteriaList([lambda ids, _: ids[:, -1] % 2 == 1])
    output = clustered(
        model, {"input_ids": torch.tensor([[5]])}, num_return_sequences=6, stopping_criteria=stop
    )
    assert len({len(reply) for reply in written(output)}) > 1
    assert all(token % 2 == 0 for reply in written(output) for token in reply[:-1])


def test_stored_settings_apply_and_yield():
    model, seen = tiny("gpt2"), []

    def best_overall(scores, clusters, num_beams, num_clusters):
        seen.append((num_clusters, scores.shape[1]))
        return scores.topk(num_beams).indices

    def last_call(**settings):
        clustered(model, padded_batch(model), pruning_rule=best_overall, **settings)
        return seen[-1]

    assert [last_call(), last_call(num_beams=2), last_call(num_return_sequences=6)] == [
        (5, 72),
        (2, 8),
        (6, 72),
    ]
    model.generation_config = transformers.GenerationConfig(num_clusters=3, candidate_pool="global")
    assert [last_call(), last_call(num_beams=2), last_call(num_clusters=4)] == [(3, 12), (2, 4), (4, 12)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_clusters": 7}, r"num_clusters \(7\) cannot exceed num_beams \(6\)"),
        ({"num_clusters": 0}, "num_clusters must be at least 1"),
        ({"candidate_pool": "all"}, "candidate_pool must be"),
        ({"do_sample": True}, "pass do_sample=False"),
        ({"num_beam_groups": 2, "diversity_penalty": 1.0}, "does not support num_beam_groups=2"),
        ({"diversity_penalty": 4.0}, "and pass diversity=2$"),
        ({"diversity": -1}, "diversity must be at least 0"),
        ({"diversity": float("inf")}, "diversity must be"),
        ({"force_words_ids": [[5]]}, "does not support force_words_ids"),
        ({"num_cluster": 3}, "num_cluster"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(settings, message):
    model = tiny("gpt2")
    with pytest.raises(ValueError, match=message):
        clustered(model, padded_batch(model), **settings)


def test_beam_groups_get_the_working_call():
    model = tiny("gpt2")
    inputs, settings = padded_batch(model), {"num_return_sequences": 3}
    with pytest.raises(ValueError, match=r"pass num_clusters=3, diversity=1\.4$") as refusal:
        clustered(model, inputs, num_beam_groups=3, diversity_penalty=2.0, **settings)
    advice = eval(f"dict({str(refusal.value).rpartition(' pass ')[2]})")
    assert clustered(model, inputs, **settings, **advice).clusters.tolist() == [0, 1, 2] * 3


@pytest.mark.parametrize("asked", [{}, {"warm_start": True}, {"diversity": 2.0}])
def test_it_is_the_pointer_generator_s_own_search(asked):
    model, inputs = toy_model(), as_inputs([([5, 6], [7, 8, 9]), ([4], [10])])
    settings = {"num_beams": 8, "num_clusters": 4, "min_new_tokens": 2, "max_new_tokens": 6}
    ours, own = clustered(model, inputs, **settings, **asked), model.generate(**inputs, **settings, **asked)
    assert torch.equal(ours.sequences, own.sequences) and torch.equal(ours.clusters, own.clusters)
    assert torch.equal(own.sequences, model.generate(**inputs, **settings).sequences) == (not asked)


def pretrained(auto, name, **tokenizer_settings):
    try:
        return auto.from_pretrained(name), AutoTokenizer.from_pretrained(name, **tokenizer_settings)
    except OSError as error:
        pytest.skip(f"{name} could not be downloaded: {error}")


@pytest.mark.parametrize(
    ("auto", "name", "padding", "prompts"),
    [
        (
            AutoModelForCausalLM,
            "distilbert/distilgpt2",
            {"padding_side": "left", "pad_token": "<|endoftext|>"},
            ["The old lighthouse keeper said that", "My favourite film"],
        ),
        (
            AutoModelForSeq2SeqLM,
            "google-t5/t5-small",
            {},
            [
                "summarize: The keeper climbed the stairs each night. He lit the lamp and watched the ships.",
                "translate English to French: It is late.",
            ],
        ),
    ],
    ids=["distilgpt2", "t5-small"],
)
def test_pretrained_models(auto, name, padding, prompts):
    model, tokenizer = pretrained(auto, name, **padding)
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    settings = {"num_beams": 6, "num_return_sequences": 3, "max_new_tokens": 8}
    _, stock = assert_matches_stock(model, inputs, **settings)
    # A few short sequences are too noisy to show more diversity; benchmarks/any_model.py measures that.
    replies = written(clustered(model, inputs, num_clusters=3, **settings))
    assert len(set(map(tuple, replies))) == 6 and any(reply not in written(stock) for reply in replies)


def test_a_cache_under_an_older_name_is_reordered_too():
    model = tiny("xlnet", d_model=16, n_layer=1, n_head=2, d_inner=16, initializer_range=0.4)
    assert_matches_stock(model, {"input_ids": torch.tensor([[5, 6, 7]])}, min_new_tokens=6)
