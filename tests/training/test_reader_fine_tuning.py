import csv
import json
from itertools import product
from statistics import fmean

import datasets
import pytest
import torch
from accelerate.state import AcceleratorState
from tiny_reader import STOCK_REPLIES, tiny_reader_chat
from toys import write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.data_scripts.preparation.prepared import PreparedData
from pgchat.data_scripts.samples.files import read_samples
from pgchat.hub.card import CardOptions, model_card
from pgchat.recipes.recipe import Recipe, TrainingSettings
from pgchat.training import calibration
from pgchat.training.reader_finish import can_recalibrate, finish_reader

THINGS = "key door lamp book boat coat ring map cup hat".split()
ROOMS = "kitchen garden attic cellar hall shed office".split()
PLACES = {
    f"{colour} {thing}": ROOMS[number % len(ROOMS)]
    for number, (colour, thing) in enumerate(product(["red", "green", "blue"], THINGS))
}
FEES = "# Fees\n\nGuests who stay on after noon without telling the desk are charged a late fee of 35 euros."


def run(*arguments):
    AcceleratorState._reset_state(reset_partial_state=True)
    return main(list(map(str, arguments)))


def sentence(name):
    return f"The {name} is in the {PLACES[name]}."


def sheet(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """A base model, a folder of documents, and a sheet of questions prepared in data/."""
    folder = tmp_path_factory.mktemp("house")
    chat = tiny_reader_chat(folder / "scratch", calibration=[0.9, 0.1, 0, 0, 0, 0.2])
    chat.save_pretrained(folder / "base")
    (folder / "docs" / "rooms").mkdir(parents=True)
    (folder / "docs" / "fees.md").write_text(FEES)
    sections = (f"## {name.title()}\n\n{sentence(name)}" for name in PLACES)
    (folder / "docs" / "rooms" / "things.md").write_text("\n\n".join(sections))
    questions = [[f"Where is the {name}?", sentence(name)] for name in PLACES]
    sheet(folder / "questions.csv", [["Question", "Answer"], *questions])
    test = sheet(folder / "test.csv", [["Question", "Answer"], ["What is the late fee?", "35 euros"]])
    assert prepare(folder, folder / "questions.csv", folder / "data", "--test", test, "--vectors", "x") == 0
    return folder


def prepare(house, source, out, *flags):
    shared = ["--document", house / "docs", "--recipe", "fine_tune", "--init-from", house / "base"]
    return run("prepare", "files", source, *shared, "--out", out, *flags)


def train(house, base, out, *flags):
    return run(
        "train", "--recipe", "fine_tune", "--init-from", base, "--data", house / "data", "--out", out, *flags
    )


def quotes(folder, split="train"):
    """For each prepared row, its latest turn and the sentences that hold its answer."""
    return [(sample["history"][-1], sample["evidence"]) for sample in PreparedData(folder).samples(split)]


def test_a_fifth_is_held_out_and_the_folder_is_stored_once_with_its_names(house, tmp_path):
    data = PreparedData(house / "data")
    assert [data.manifest["splits"][split]["kept"] for split in ("train", "validation")] == [24, 6]
    (stored,) = data.documents(tmp_path)
    assert stored["names"] == ["fees.md", "rooms/things.md"]
    for question, evidence in quotes(house / "data", "validation"):
        assert evidence == [sentence(question.removeprefix("Where is the ").removesuffix("?"))]
    assert set(datasets.load_dataset(str(house / "data"), cache_dir=tmp_path)) == {
        "train",
        "validation",
        "test",
    }


def test_data_that_never_declines_or_greets_gets_rows_that_do(house, tmp_path):
    data = PreparedData(house / "data")
    rows, ((_, things),) = list(data.split("train", tmp_path)), data.documents(tmp_path)["parts"]
    greetings = [row for row in rows if row["intent"] == "small_talk"]
    assert len(greetings) == 2 and {row["response"] for row in greetings} <= set(STOCK_REPLIES)
    unanswered = [row for row in rows if row["intent"] == "question" and not row["quote"]]
    assert len(unanswered) == 4
    for row in unanswered:
        name = row["history"][-1].removeprefix("Where is the ").removesuffix("?")
        read = [things[start:end] for part, start, end in row["passages"] if part == 1]
        assert read and sentence(name) not in read


def test_a_sheet_s_answers_are_found_however_they_are_put(house, tmp_path):
    fee = [FEES.partition("\n\n")[2]]
    cases = [
        ("What is the late fee?", "35 euros", "", "", fee),
        ("Do I pay if I stay on?", "Yes, guests who stay after noon pay a late fee.", "", "FEES.md", fee),
        ("How high is the fee?\nThanks", "", "35 euros", "", fee),
        ("Where is the red key?", "kitchen", "", "things.md", [sentence("red key")]),
        ("Is there a pool?", "", "", "", []),
    ]
    rows = [
        ["Question", "Answer", "Answers", "File"],
        *(case[:4] for case in cases),
        ["Dogs?", "Ask Tom.", "", ""],
    ]
    path = sheet(tmp_path / "sheet.csv", rows)
    assert prepare(house, path, tmp_path / "data", "--validation", path) == 0
    assert quotes(tmp_path / "data", "validation") == [(case[0], case[4]) for case in cases]
    report = PreparedData(tmp_path / "data").manifest["splits"]["validation"]
    assert report == {"kept": 5, "dropped: response not found in the document": 1}


def test_a_chat_export_s_paraphrases_are_matched_and_the_rest_counted(house, tmp_path):
    rows = [["conversation", "speaker", "text"]]
    for number, name in enumerate(list(PLACES)[:5]):
        turns = [
            f"I lost the {name}",
            f"You will find the {name} in our {PLACES[name]}!",
            "Sure?",
            "One moment",
        ]
        rows += [[number, ["guest", "agent"][turn % 2], text] for turn, text in enumerate(turns)]
    assert prepare(house, sheet(tmp_path / "chats.csv", rows), tmp_path / "data", "--speaker", "agent") == 0
    ((question, evidence),) = quotes(tmp_path / "data", "validation")
    assert evidence == [sentence(question.removeprefix("I lost the "))]
    report = PreparedData(tmp_path / "data").manifest["splits"]["train"]
    assert (report["kept"], report["dropped: response not found in the document"]) == (4, 4)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"file": "feez.md"}, "`file` 'feez.md' is not among the documents; the nearest is 'fees.md'"),
        ({"intent": "refund"}, "`intent` must be one of question, remark, small_talk"),
        ({"answers": {"text": "x"}}, "`answers` must be a list of key phrases"),
        ({"evidence": [[9, 2]]}, "`evidence` must be a passage"),
        ({"evidence": [[0, 5]]}, "`evidence` that is a range needs `file`"),
        ({"evidence": [[0, 500]], "file": "fees.md"}, "`evidence` [0, 500] ends after"),
    ],
)
def test_a_bad_label_is_named_with_its_row(house, tmp_path, capsys, fault, message):
    good = {"history": "What is the late fee?", "response": "35 euros"}
    path = write_jsonl(tmp_path / "a.jsonl", [good, good | fault])
    assert prepare(house, path, tmp_path / "data", "--validation", path) == 1
    assert f"a.jsonl, row 2: {message}" in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def test_a_sheet_with_no_answer_column_is_refused(house, tmp_path, capsys):
    path = sheet(tmp_path / "a.csv", [["Question", "Notes"], ["Where?", "There."]])
    assert prepare(house, path, tmp_path / "data", "--validation", path) == 1
    assert "--response-column" in capsys.readouterr().err


def test_the_test_split_is_answered_and_scored_with_no_other_file(house, tmp_path, capsys):
    (test,) = PreparedData(house / "data").files("test")
    (row,) = read_samples(test)
    assert FEES in row["document"]
    assert run("generate", test, "--model", house / "base", "--out", tmp_path / "replies.jsonl") == 0
    assert run("evaluate", tmp_path / "replies.jsonl", "--json", "--resamples", 0) == 0
    (reply,) = read_samples(tmp_path / "replies.jsonl")
    scores = json.loads(capsys.readouterr().out)["answers"]["mean"]
    assert reply["grounded"] and scores["right"] == ("35 euros" in reply["reply"])


def test_training_reports_what_chat_gives_and_keeps_the_calibration(house, tmp_path, capsys):
    out = tmp_path / "bot"
    assert train(house, house / "base", out, "--epochs", 2, "--frozen-layers", 0) == 0
    output = capsys.readouterr()
    held_out = json.loads(output.out)["held_out"]
    samples = list(PreparedData(house / "data").samples("validation"))
    chats = {"before": load_pipeline(house / "base"), "after": load_pipeline(out)}
    for name, chat in chats.items():
        right = sum(result["evidence"][0] in result["reply"] for result in chat(samples))
        assert held_out[name] == {"right": right / 6, "declined": None, "correct": right}
    assert "Right, of 6 held-out questions with an answer" in output.err
    assert "Declined is not measured" in output.err
    before, after = chats.values()
    assert after.processor.calibration == before.processor.calibration
    assert torch.equal(after.model.reader.ranker, before.model.reader.ranker)
    assert not torch.equal(after.model.reader.relevance.weight, before.model.reader.relevance.weight)
    assert after.processor.hybrid.embedder.fingerprint != before.processor.hybrid.embedder.fingerprint
    used = Recipe.load(out / "recipe.yaml").training
    assert (used.epochs, used.batch_size, used.pretrained_learning_rate) == (2, 16, 6e-5)

    (validation,) = PreparedData(house / "data").files("validation")
    assert run("fit-filter", validation, "--model", out, "--top-n", 2) == 0
    assert run("export", tmp_path / "repo", "--model", out) == 0
    card = (tmp_path / "repo" / "README.md").read_text()
    assert "fine-tuned from" in card and "quoting: true" in card and "perplexity" not in card
    assert load_pipeline(tmp_path / "repo")(samples[0])["reply"] == after(samples[0])["reply"]


def test_a_model_that_came_to_doubt_its_answers_gets_its_confidence_back(house, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_MIN_RESTORING_ROWS", 6)
    base, doubting, data = (
        load_pipeline(house / "base"),
        load_pipeline(house / "base"),
        PreparedData(house / "data"),
    )
    samples = list(data.samples("validation"))
    doubting.model.reader.ranker[-1] -= 0.8
    doubting.save_pretrained(tmp_path)
    finish_reader(tmp_path, base.processor, data, TrainingSettings(), base.device, str(house / "base"))
    before, lowered, restored = (
        fmean(result["confidence"] for result in chat(samples))
        for chat in (base, doubting, load_pipeline(tmp_path))
    )
    assert abs(restored - before) < (before - lowered) / 10


def test_a_model_that_got_worse_is_called_so(house, tmp_path, capsys):
    """With one sentence to quote the base is always right, and the recipe makes its successor decline."""
    rows = [
        {"history": f"The {name}?", "document": sentence(name), "response": sentence(name)} for name in PLACES
    ]
    assert prepare(house, write_jsonl(tmp_path / "a.jsonl", rows[:10]), tmp_path / "data") == 0
    (tmp_path / "shy.yaml").write_text("choice: {min_confidence: 1.0}\ntraining: {epochs: 1}")
    capsys.readouterr()
    flags = ["--recipe", tmp_path / "shy.yaml", "--data", tmp_path / "data"]
    assert train(house, house / "base", tmp_path / "bot", *flags) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["held_out"]["worse"] is True
    assert "100% before, 0% after" in output.err and "bot is WORSE than" in output.err


@pytest.mark.parametrize(
    ("answerable", "unanswerable", "enough"), [(900, 0, False), (40, 40, False), (200, 40, True)]
)
def test_recalibrating_takes_many_rows_of_both_kinds(answerable, unanswerable, enough):
    units = [[[0, 0, 1]]] * answerable + [[]] * unanswerable
    assert can_recalibrate([{"intent": "question", "answer_units": own} for own in units]) == enough


def test_a_reader_s_card_has_its_answer_scores_and_its_own_limits(house, tmp_path):
    (tmp_path / "scores.json").write_text(json.dumps({"answers": {"mean": {"right": 0.5, "questions": 8}}}))
    chat = load_pipeline(house / "base")
    text = model_card(chat, house / "base", "mine", CardOptions(results=tmp_path / "scores.json")).text
    assert "| custom | test | right | 0.5 |" in text
    assert "word for word" in text and "min_confidence" in text and "content word" not in text
