"""`prepare` and `train` for a model with a reader, from tiny random transformers."""

import copy
import json
import os
import random
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from safetensors.torch import load_file
from scipy.special import expit, softmax
from tiny_reader import tiny_bases
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close
from toys import write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.data_scripts.preparation.reader_rows import ReaderRows
from pgchat.recipes.recipe import Recipe, TrainingSettings
from pgchat.training import calibration, loop
from pgchat.training.batches import Shares
from pgchat.training.embedder_tuning import contrastive_loss, tuned_embedder
from pgchat.training.encoding import row_encoder
from pgchat.training.starting_point import starting_point
from pgchat.training.steps import accumulate_gradients

SCRIPT = Path(__file__).parents[2] / "train_accelerate.py"
CPU = torch.device("cpu")
# A thing is kept in the same room wherever a document tells of it.
ROOMS = {"key": "hall", "map": "attic", "hat": "shed", "cup": "kitchen"}
RECIPE = """
data: {{retrieval: hybrid, embedder: {embedder}, max_history_tokens: 16}}
model: {{reader: {reader}, embedding_size: 8, hidden_size: 8, attention_size: 8, int8_storage: true}}
training: {{batch_size: 16, learning_rate: 0.02, pretrained_learning_rate: 0.005, epochs: 8, patience: 0,
  decay_fraction: 0.5, warmup_fraction: 0.1, free_wording_share: 0.1, embedder_epochs: 1}}
generation: {{num_beams: 4, num_clusters: 2, no_repeat_ngram_size: 0, min_new_tokens: 1, max_new_tokens: 12}}
choice: {{quoting: true, min_confidence: 0.5, word_cost: 0.01}}
"""


def room_task(seed, rows):
    """Quote where a thing is, decline if the document does not say, and answer thanks."""
    rng = random.Random(seed)
    for number in range(rows):
        told, asked = rng.sample(sorted(ROOMS), 3), rng.choice(sorted(ROOMS))
        facts = {thing: f"The {thing} is in the {ROOMS[thing]}." for thing in told}
        row = {"id": number, "document": "\n\n".join(f"# Door\n\n{fact}" for fact in facts.values())}
        if rng.random() < 0.1:
            yield row | {"history": ["thanks"], "response": "You're welcome!", "intent": "small_talk"}
        else:
            question = {"history": [f"where is the {asked}{rng.choice(['', '?', '!', '.'])}"]}
            yield row | question | {"response": facts.get(asked, ""), "answers": [ROOMS[asked]]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    bases = tiny_bases(folder, hidden_size=32, intermediate_size=64)
    (folder / "recipe.yaml").write_text(RECIPE.format(**bases._asdict()))
    train, held_out = (write_jsonl(folder / f"{rows}.jsonl", room_task(rows, rows)) for rows in (321, 24))
    flags = ["--validation", held_out, "--recipe", folder / "recipe.yaml", "--out", folder / "data"]
    assert main(["prepare", "files", *map(str, [train, *flags])]) == 0
    return folder


def flags_for(folder, out, *flags):
    return list(
        map(str, ["--recipe", folder / "recipe.yaml", "--data", folder / "data", "--out", out, *flags])
    )


@pytest.fixture
def start(folder, tmp_path):
    data = PreparedData(folder / "data")
    model, processor = starting_point(Recipe.load(folder / "recipe.yaml"), data, None)
    source, rows = ReaderRows(data.documents(tmp_path)), data.split("train", tmp_path)
    return SimpleNamespace(data=data, model=model, processor=processor, source=source, rows=rows)


def test_a_reader_learns_to_quote_to_decline_and_to_answer_thanks(folder, tmp_path):
    assert main(["train", *flags_for(folder, tmp_path / "run")]) == 0
    for result in load_pipeline(tmp_path / "run", device="cpu")(list(room_task(1, 40))):
        assert result["reply"] == (result["response"] or "I can't find that in the document.")
        assert result["answer"] == (result["answers"][0] if result["grounded"] else None)


def test_a_resumed_run_ends_with_the_same_files(folder, tmp_path, monkeypatch):
    flags = ["--max-steps", 6, "--eval-steps", 4]
    assert main(["train", *flags_for(folder, tmp_path / "unbroken", *flags)]) == 0
    steps, update = iter(range(1, 100)), loop.update

    def interrupted(*arguments):
        if next(steps) == 3:
            os.kill(os.getpid(), signal.SIGTERM)
        return update(*arguments)

    monkeypatch.setattr(loop, "update", interrupted)
    assert main(["train", *flags_for(folder, tmp_path / "broken", *flags)]) == 130
    assert main(["train", *flags_for(folder, tmp_path / "broken", *flags, "--resume")]) == 0
    assert next(steps) == 7
    for name in ("model.safetensors", "embedder.safetensors", "processor_config.json"):
        assert len({(run / name).read_bytes() for run in tmp_path.iterdir()}) == 1, name


@pytest.mark.parametrize("passes", [3, 14])
def test_passes_give_the_gradient_of_one_batch_even_if_some_are_empty(start, tmp_path, passes):
    encode, gradients = row_encoder(start.processor, start.data, tmp_path, 0.5), []
    for count in (1, passes):
        model = copy.deepcopy(start.model).double().train()
        share = Shares(start.rows, encode, 0, 1, count)[range(12)]
        loss = accumulate_gradients(Accelerator(cpu=True), model, share)
        gradients.append([torch.tensor(loss), *(parameter.grad for parameter in model.parameters())])
    assert_close(*gradients)


@pytest.mark.parametrize("free_wording_share", [0, 1])
def test_any_row_gives_every_weight_a_gradient_as_several_processes_need(start, tmp_path, free_wording_share):
    encode = row_encoder(start.processor, start.data, tmp_path, free_wording_share)
    for intent in ("question", "small_talk"):
        row = next(row for row in start.rows if row["intent"] == intent and row["response"])
        start.model.zero_grad()
        start.model.train()(**encode([row])).loss.backward()
        assert [name for name, weight in start.model.named_parameters() if weight.grad is None] == []


def test_two_processes_train_a_reader_as_one_does(folder, on_two_processes, tmp_path, capsys):
    # 321 rows in batches of 320 leave one process with an empty share.
    flags = ["--batch-size", 320, "--max-steps", 2, "--learning-rate", 0, "--pretrained-learning-rate", 0]
    flags += ["--free-wording-share", 1, "--embedder-epochs", 0]
    printed = on_two_processes(SCRIPT, *flags_for(folder, tmp_path / "two", *flags))
    assert main(["train", *flags_for(folder, tmp_path / "one", *flags)]) == 0
    two, one = (json.loads(text.splitlines()[-1]) for text in (printed, capsys.readouterr().out))
    assert (two["processes"], two["best_perplexity"]) == (2, pytest.approx(one["best_perplexity"], rel=1e-5))
    moments = [
        {k: v for k, v in load_file(tmp_path / run / "state.safetensors").items() if k.endswith("/exp_avg")}
        for run in ("two", "one")
    ]
    assert_close(*moments, rtol=1e-3, atol=1e-6)


def test_tuning_lowers_the_embedder_s_loss_and_leaves_the_original(start):
    embedder, rows = start.processor.hybrid.embedder, [row for row in start.rows if row["answer_units"]]
    before = copy.deepcopy(embedder.transformer.state_dict())
    settings = TrainingSettings(embedder_epochs=6, pretrained_learning_rate=0.005)
    tuned = tuned_embedder(embedder, rows[12:], start.source, settings, CPU)
    with torch.no_grad():
        old, new = (
            contrastive_loss(one, rows[:12], start.source, random.Random(0)) for one in (embedder, tuned)
        )
    assert new < old / 2
    assert_close(embedder.transformer.state_dict(), before, rtol=0, atol=0)
    assert tuned.fingerprint != embedder.fingerprint


def test_a_share_of_the_tuning_is_that_part_of_the_way(start):
    embedder, rows = start.processor.hybrid.embedder, [row for row in start.rows if row["answer_units"]]
    settings = TrainingSettings(embedder_epochs=1, pretrained_learning_rate=0.005)
    whole, quarter = (
        tuned_embedder(embedder, rows, start.source, settings.replace(embedder_share=share), CPU)
        for share in (1.0, 0.25)
    )
    first, whole, quarter = (parameters_to_vector(one.parameters()) for one in (embedder, whole, quarter))
    assert (whole - first).abs().max() > 0.01
    assert_close(quarter - first, (whole - first) / 4)


@pytest.mark.parametrize("settings", [{"embedder_rows": "named"}, {"frozen_layers": 1}])
def test_with_no_row_or_no_layer_to_tune_the_embedder_stays(start, settings):
    embedder, settings = start.processor.hybrid.embedder, TrainingSettings(embedder_epochs=1, **settings)
    tuned = tuned_embedder(embedder, list(start.rows), start.source, settings, CPU)
    assert tuned.fingerprint == embedder.fingerprint


class Inputs(dict):
    def to(self, device):
        return self


def test_the_ranker_s_fit_recovers_the_weights_that_drew_the_answers(start, monkeypatch):
    rng, questions = np.random.default_rng(0), []
    own, highest, bias = np.array([0.5, 1, -1, 0, 0, 0.7, 0, 0, 0, 0, -0.4]), np.zeros(11), -1.5
    highest[[0, 5]] = 0.6, -0.7
    known = [*own, *highest, bias]
    for _ in range(10_000):
        table = rng.normal(size=(count := rng.integers(1, 6), 11))
        gold = rng.choice(count + 1, p=softmax([*table @ own + table.max(0) @ highest + bias, 0]))
        columns = {
            "logits": table[:, 0],
            "unit_features": table[:, 1:],
            "answer_units": np.arange(count) == gold,
        }
        questions.append(
            Inputs({name: torch.tensor(column)[None].float() for name, column in columns.items()})
        )
    monkeypatch.setattr(calibration, "_questions", lambda *_: questions)
    start.model.encode = lambda logits, **_: SimpleNamespace(assessment=SimpleNamespace(reader_logits=logits))
    calibration.fit_ranker(start.model, start.processor, [], start.source)
    assert start.model.reader.ranker.tolist() == pytest.approx(known, abs=0.12)


def test_the_calibration_recovers_the_weights_that_drew_right_and_wrong(start, monkeypatch):
    rng, known = np.random.default_rng(0), np.array([0.4, -0.5, 0.8, 0.3, -0.6, -1.0])
    evidence = np.c_[rng.normal(size=(4000, 5)), np.ones(4000)]
    questions = [Inputs(evidence=row) for row in evidence]
    for inputs, is_right in zip(questions, rng.random(4000) < expit(evidence @ known), strict=True):
        inputs.samples = [
            SimpleNamespace(pieces=[], encoder_inputs={"answer_units": np.array([is_right, True])})
        ]
    start.model.generate = lambda evidence: SimpleNamespace(assessment=evidence)
    stand_ins = {
        "_questions": lambda *_: questions,
        "Beliefs": lambda row, *_: SimpleNamespace(units=[7, 8], evidence=lambda quote: row),
        "hypotheses": lambda *_: [[]],
        "ranked_quotes": lambda *_: [((7,), 0), ((8,), 0)],
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(calibration, name, stand_in)
    calibration.fit_confidence(start.model, start.processor, [], start.source)
    assert start.processor.calibration == pytest.approx(known, abs=0.12)


@pytest.mark.parametrize(
    ("count", "change", "shift"), [(20, -0.6, 0.6), (20, 0.6, 0), (20, -5, 1), (19, -0.6, 0)]
)
def test_lost_confidence_is_restored_up_to_a_limit_and_a_gain_is_kept(monkeypatch, count, change, shift):
    log_odds = np.random.default_rng(0).normal(size=50)

    def best_quotes(offset, processor, rows, source):
        assert rows == [{"answer_units": [3]}] * count
        return np.c_[log_odds + offset, np.ones(50)], None

    monkeypatch.setattr(calibration, "_best_quotes", best_quotes)
    base = SimpleNamespace(model=0, processor=SimpleNamespace(calibration=[1.0, -0.2]))
    tuned, rows = copy.deepcopy(base.processor), [{"answer_units": [3]}, {"answer_units": []}] * count
    calibration.restore_confidence(change, tuned, base, rows, None)
    assert tuned.calibration == pytest.approx([1.0, -0.2 + shift], abs=1e-3)


def test_a_second_stage_starts_from_the_first_under_the_same_recipe(folder, tmp_path):
    assert main(["train", *flags_for(folder, tmp_path / "first", "--max-steps", 2)]) == 0
    recipe, data = Recipe.load(folder / "recipe.yaml"), PreparedData(folder / "data")
    second, _ = starting_point(recipe, data, str(tmp_path / "first"))
    first = load_pipeline(tmp_path / "first", device="cpu").model
    assert torch.equal(second.reader.bridge.weight, first.reader.bridge.weight)
