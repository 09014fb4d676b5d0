"""Checkpoints, prepared data and training state that pgchat 0.1.0 stored. `make_format_1.py` made them."""

import json
import shutil
from pathlib import Path

import pytest

from pgchat import load_pipeline
from pgchat.cli.main import main

STORED = Path(__file__).with_name("format_1")
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))
SAMPLES = EXPECTED["samples"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the stored files, as the working folder."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def results_of(model, **settings):
    return load_pipeline(model, device="cpu")(SAMPLES, score_response=True, **settings)


def log_probs(results):
    return [result["response_log_prob"] for result in results]


def assert_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        for field in ("facts", "reply", "spans", "grounded", "response_length"):
            assert result[field] == wanted[field], (field, result["history"])
    assert log_probs(results) == pytest.approx(log_probs(expected), abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED["checkpoints"])
def test_a_checkpoint_replies_as_it_did_and_so_does_its_saved_copy(name, tmp_path):
    assert_same(results_of(STORED / name), EXPECTED["checkpoints"][name])
    load_pipeline(STORED / name, device="cpu").save_pretrained(tmp_path)
    assert_same(results_of(tmp_path), EXPECTED["checkpoints"][name])


def test_the_stored_filter_changes_replies_and_can_be_turned_off():
    assert EXPECTED["paper_without_filter"] != EXPECTED["checkpoints"]["paper"]
    assert_same(results_of(STORED / "paper", dull_filter="off"), EXPECTED["paper_without_filter"])


@pytest.mark.parametrize("name", EXPECTED["checkpoints"])
def test_a_checkpoint_is_fine_tuned_on_the_stored_data(name, stored):
    flags = "--recipe fine_tune --data prepared --out tuned --max-steps 2 --filter-samples 8"
    assert main(["train", "--init-from", name, *flags.split()]) == 0
    before, after = log_probs(EXPECTED["checkpoints"][name]), log_probs(results_of("tuned"))
    # Two small updates change the model, but leave it far closer to its start than random weights are.
    assert after != pytest.approx(before, abs=1e-4)
    assert sum(after) / len(after) == pytest.approx(sum(before) / len(before), abs=1.0)
    assert Path("tuned/dull_replies.arpa").is_file() == (name == "paper")


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_an_unfinished_run_resumes_to_the_same_model(name, stored, capsys):
    expected = EXPECTED["runs"][name]
    assert main(["train", *expected["flags"].split(), "--out", name, "--resume"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert {key: summary[key] for key in expected["summary"]} == pytest.approx(expected["summary"], rel=1e-4)
    assert log_probs(results_of(name)) == pytest.approx(expected["response_log_probs"], abs=2e-3)
