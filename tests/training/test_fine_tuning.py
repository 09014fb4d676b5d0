import json
import random
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close
from toys import made_up_word, write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.data_scripts.samples.files import read_samples
from pgchat.recipes.recipe import ChoiceSettings, Recipe
from pgchat.retrieval.idf import IdfTable
from pgchat.training.new_words import common_in_replies
from pgchat.training.refitting import with_filter_decided
from pgchat.training.starting_point import starting_point

FAQ = "The refund desk is in Oslo. Nobody locks the door. It opened in 1999 beside a quay."
RECIPE = Recipe.load("fine_tune")


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Chats whose replies use words that the tiny checkpoint has never seen, prepared in data/."""
    folder, rng, messages = tmp_path_factory.mktemp("shop"), random.Random(0), []
    for chat in range(200):
        name = made_up_word(rng).title()
        reply = f"Sorry {name}, your refund is coming" + (" from Oslo by 1999." if chat < 10 else ".")
        messages += [
            {"conversation": chat, "speaker": "guest", "text": f"Hello, I am {name}."},
            {"conversation": chat, "speaker": "agent", "text": reply},
        ]
    write_jsonl(folder / "chats.jsonl", messages)
    (folder / "faq.txt").write_text(FAQ)
    prepare(folder, folder / "data")
    return folder


def prepare(shop, out, *flags):
    chats = [shop / "chats.jsonl", "--speaker", "agent", "--document", shop / "faq.txt"]
    assert (
        run("prepare", "files", *chats, "--recipe", "fine_tune", "--out", out, "--num-proc", 1, *flags) == 0
    )
    return PreparedData(out)


def fine_tune(shop, start, out, *flags):
    return run(
        "train", "--recipe", "fine_tune", "--data", shop / "data", "--init-from", start, "--out", out, *flags
    )


def vectors_of(model, tokenizer, words):
    return model.embeddings(torch.tensor(tokenizer.embedding_ids(words)))


def test_the_start_keeps_words_weights_and_settings_and_adds_common_words(shop, tiny_checkpoint, tiny_chat):
    model, processor = starting_point(RECIPE, PreparedData(shop / "data"), str(tiny_checkpoint))
    old, new, size = tiny_chat.processor.tokenizer, processor.tokenizer, tiny_chat.model.config.vocab_size
    assert new.words[:size] == old.words[:size]
    assert set(new.words[size : new.generated_size]) == {"sorry", "your", "refund", "coming", "from", "by"}
    assert torch.equal(vectors_of(model, new, new.words), vectors_of(tiny_chat.model, old, new.words))
    for name, weights in tiny_chat.model.state_dict().items():
        assert torch.equal(model.state_dict()[name][: len(weights)], weights)
    assert processor.to_dict() == tiny_chat.processor.to_dict()
    assert model.generation_config == tiny_chat.model.generation_config
    states = 5 * torch.randn(100, model.config.hidden_size)
    assert model.generator(states).softmax(-1)[:, size:].sum(1).max() <= 6 / (size + 6)


@pytest.fixture(scope="module")
def with_options(workspace, tmp_path_factory):
    """Untrained, with every option but a reader, room for one fact, and an idf table that prizes "quay"."""
    sizes = {"embedding_size": 8, "hidden_size": 8, "attention_size": 8}
    recipe = Recipe(
        model=sizes | {"match_features": True, "span_continuation": True},
        generation={"num_beams": 4, "num_clusters": 2, "max_new_tokens": 12},
        choice={"candidates": "faithful"},
    )
    model, processor = starting_point(recipe, PreparedData(workspace / "data"), None)
    processor.retrieval, processor.max_history_tokens, processor.max_fact_tokens = "latest_turn", 50, 5
    processor.idf = IdfTable(1000, {"door": 900, "quay": 1})
    folder = tmp_path_factory.mktemp("with_options")
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def test_data_for_a_checkpoint_holds_the_facts_that_it_retrieves_in_chat(with_options, tmp_path, capsys):
    document = "Doors need a door. " + "The quay is wide. " * 6 + "Owls hunt at night."
    samples = [{"history": ["Owls hunt?", "door or quay?"], "document": document, "response": "Wide."}] * 6
    path = write_jsonl(tmp_path / "samples.jsonl", samples)

    def facts(name, *flags):
        flags = ["--validation", path, "--min-count", 1, "--num-proc", 1, *flags]
        assert run("prepare", "files", path, path, "--out", tmp_path / name, *flags) == 0
        return next(read_samples(PreparedData(tmp_path / name).files("train")[0]))["document"]

    def advice(name):
        flags = ["--data", tmp_path / name, "--out", tmp_path / f"{name}-run", "--max-steps", 1]
        capsys.readouterr()
        assert run("train", "--init-from", with_options, *flags) == 0
        return [line for line in capsys.readouterr().err.splitlines() if "pgchat prepare" in line]

    same_limits = ["--retrieval", "latest_turn", "--max-history-tokens", 50, "--max-fact-tokens", 5]
    assert facts("own-idf", *same_limits) != ["The quay is wide."]
    assert facts("matched", "--init-from", with_options, "--num-proc", 2) == ["The quay is wide."]
    assert not any("retriev" in line for line in advice("matched"))
    tuned = load_pipeline(tmp_path / "matched-run")
    assert tuned(samples[0])["facts"] == ["The quay is wide."]
    assert tuned.processor.to_dict() == load_pipeline(with_options).processor.to_dict()
    assert tuned.processor.with_cues and tuned.processor.candidates == "faithful"

    facts("plain")
    assert any("the same --init-from" in line for line in advice("plain"))
    flags = ["--init-from", with_options, "--max-fact-tokens", 9, "--out", tmp_path / "refused"]
    assert run("prepare", "files", path, *flags) == 1
    assert "max_fact_tokens is 5" in capsys.readouterr().err


def test_names_and_numbers_must_be_far_commoner_than_other_words():
    def added(word, replies, rows=2000, document="We met Vance, and ate in town."):
        texts = [f"well {word}"] * replies + ["well"] * (rows - replies)
        samples = [{"history": ["so"], "document": [document], "response": text} for text in texts]
        return common_in_replies([word], samples, min_count=5) == [word]

    assert added("town", 5) and not added("town", 4)
    assert added("vance", 40) and not added("vance", 39)
    assert added("1871", 20, rows=100) and not added("1871", 19, rows=100)
    assert added("thanks", 5, document="Thanks a lot. Thanks again.")


def test_new_words_get_the_data_s_vectors_if_those_are_the_checkpoint_s(
    shop, tiny_checkpoint, tiny_chat, tmp_path
):
    known = {
        word: vectors_of(tiny_chat.model, tiny_chat.processor.tokenizer, [word])[0] for word in ("the", "is")
    }
    size = len(known["the"])
    fresh = {"refund": torch.ones(size), "quay": torch.arange(size).float()}

    # The checkpoint's table may be longer than the data's, and must still grow.
    small_table = ["--vocab-size", 16, "--embedding-table-size", 20]
    assert len(tiny_chat.processor.tokenizer.words) > 20

    def start(name, vectors):
        lines = [" ".join([word, *map(str, vector.tolist())]) for word, vector in vectors.items()]
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
        data = prepare(shop, tmp_path / name, "--vectors", tmp_path / f"{name}.txt", *small_table)
        return starting_point(RECIPE, data, str(tiny_checkpoint))

    model, processor = start("same", known | fresh)
    tokenizer = processor.tokenizer
    assert_close(vectors_of(model, tokenizer, fresh), torch.stack(list(fresh.values())))
    assert tokenizer.ids["refund"] < tokenizer.generated_size <= tokenizer.ids["quay"]
    for name, vectors in {"other": {"the": known["is"]}, "narrow": {"the": known["the"][:3]}}.items():
        with pytest.raises(ValueError, match="are not those of the --init-from model"):
            start(name, vectors)


def test_the_recipe_s_decoding_settings_go_over_the_checkpoint_s(shop, tiny_checkpoint):
    def stored(**settings):
        recipe = RECIPE.replace(generation=settings)
        return starting_point(recipe, PreparedData(shop / "data"), str(tiny_checkpoint))[0].generation_config

    config = stored(max_new_tokens=70)
    assert (config.max_new_tokens, config.num_beams, config.num_clusters) == (70, 6, 2)
    with pytest.raises(ValueError, match="'beams' is not a decoding setting"):
        stored(beams=2)


def test_the_recipe_can_ask_for_faithful_candidates(shop, tiny_checkpoint):
    recipe = RECIPE.replace(choice=ChoiceSettings(candidates="faithful"))
    assert (
        starting_point(recipe, PreparedData(shop / "data"), str(tiny_checkpoint))[1].candidates == "faithful"
    )


def test_a_fine_tuned_model_says_the_new_words_and_has_a_new_filter(
    shop, workspace, tiny_checkpoint, tmp_path
):
    start = shutil.copytree(tiny_checkpoint, tmp_path / "start")
    assert (
        run(
            "fit-filter", workspace / "samples.jsonl", "--model", start, "--max-samples", 5, "--weight", 0.125
        )
        == 0
    )
    flags = ["--learning-rate", 0.02, "--epochs", 8, "--filter-samples", 10]
    assert fine_tune(shop, start, tmp_path / "run", *flags) == 0
    chat = load_pipeline(tmp_path / "run")
    reply = chat({"history": "Hello, I am Zed.", "document": FAQ})["reply"]
    assert reply == "Sorry Zed, your refund is coming."
    dull, before = chat.processor.dull_filter, load_pipeline(start).processor.dull_filter
    assert b"refund is coming" in dull.arpa and b"refund" not in before.arpa and dull.weight == 0.125

    assert fine_tune(shop, start, tmp_path / "kept", "--max-steps", 1, "--fit-filter", "never") == 0
    assert load_pipeline(tmp_path / "kept").processor.dull_filter.arpa == before.arpa


def test_a_run_resumes_with_its_new_words_and_fits_a_filter_only_if_asked(shop, tiny_checkpoint, tmp_path):
    broken, unbroken, constant_rate = tmp_path / "broken", tmp_path / "unbroken", ["--decay-fraction", 0]
    assert fine_tune(shop, tiny_checkpoint, unbroken, *constant_rate, "--max-steps", 4) == 0
    assert fine_tune(shop, tiny_checkpoint, broken, *constant_rate, "--max-steps", 2) == 0
    flags = ["--max-steps", 4, "--resume", "--fit-filter", "always", "--filter-samples", 5]
    assert fine_tune(shop, tiny_checkpoint, broken, *constant_rate, *flags) == 0
    assert_close(*(load_file(run / "state.safetensors") for run in (broken, unbroken)), rtol=0, atol=0)
    assert load_pipeline(broken).processor.dull_filter and not load_pipeline(unbroken).processor.dull_filter


def test_a_choice_that_equals_the_default_takes_effect_also_on_resume(shop, with_options, tmp_path):
    def candidates(out, recipe, *flags):
        (tmp_path / "r.yaml").write_text(recipe)
        assert fine_tune(shop, with_options, tmp_path / out, "--recipe", tmp_path / "r.yaml", *flags) == 0
        stored = load_pipeline(tmp_path / out).processor.candidates
        assert Recipe.load(tmp_path / out / "recipe.yaml").choice.candidates == stored
        return stored

    assert candidates("set", "choice: {candidates: all}", "--max-steps", 1) == "all"
    assert candidates("set", "choice: {candidates: all}", "--max-steps", 2, "--resume") == "all"
    assert candidates("unset", "", "--max-steps", 1) == "faithful"
    assert candidates("unset", "choice: {candidates: all}", "--max-steps", 1, "--resume") == "all"


@pytest.mark.parametrize("fit", ["auto", "always"])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"rule": "rerank"}, ("rerank", 2)),
        ({"weight": 0.5}, ("threshold", 0.5)),
        ({"top_n": 3}, ("threshold", 2)),
    ],
)
def test_a_refitted_filter_inherits_only_what_the_recipe_leaves_unset(fit, given, expected):
    recipe = Recipe(training={"fit_filter": fit}, dull_filter=given)
    settings = with_filter_decided(recipe, SimpleNamespace(rule="threshold", weight=2.0)).dull_filter
    assert (settings.rule, settings.weight) == expected


@pytest.mark.parametrize(("rate", "worse"), [(0.005, False), (5, True)])
def test_a_run_says_if_it_ends_worse_than_it_began(shop, tiny_checkpoint, tmp_path, capsys, rate, worse):
    assert fine_tune(shop, tiny_checkpoint, tmp_path / "run", "--max-steps", 2, "--learning-rate", rate) == 0
    output = capsys.readouterr()
    summary = json.loads(output.out)
    before, after = (summary["held_out"][name]["perplexity"] for name in ("before", "after"))
    assert after == summary["best_perplexity"]
    assert (after > before) == summary["held_out"]["worse"] == ("is WORSE than" in output.err) == worse
