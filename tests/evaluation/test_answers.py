import json
import lzma
import random
import runpy
from itertools import islice

import pytest
from toys import write_jsonl

from pgchat.cli.main import main
from pgchat.evaluation.answers import holds_answer, judge, score_answers
from pgchat.evaluation.confidence import calibration, trade

POLICY = "Unused items may be returned within 30 days of delivery. Parcels ship on Monday."
RETURNS, SHIPPING = "Unused items may be returned within 30 days of delivery.", "Parcels ship on Monday."


def evaluate(capsys, *arguments):
    status = main(["evaluate", *map(str, arguments), "--resamples", "0"])
    output = capsys.readouterr()
    return output.out if status == 0 else output.err


@pytest.mark.parametrize(
    "labels",
    [
        {"answers": ["within 30 days"]},
        {"Answers": "two weeks\nWithin 30 DAYS"},
        {"answers": '["30 days"]', "file": "policy.md"},
        {"evidence": [[0, 56]], "document": POLICY},
        {"evidence": "[[0, 56]]", "document": {"a.md": "Other.", "policy.md": POLICY}, "file": "policy.md"},
        {"evidence": RETURNS},
        {"evidence": [[0, 56]], "response": RETURNS},
        {"response": RETURNS},
        {"response": "Yes, you have 30 days."},
    ],
)
def test_each_kind_of_label_tells_the_right_quote_from_the_wrong_one(labels):
    row = {"history": ["Can I return parcels?"]} | labels
    assert holds_answer(RETURNS, row) and not holds_answer(SHIPPING, row)


def test_a_key_phrase_matches_whole_words_only():
    assert not holds_answer("Within 130 days.", {"answers": ["30 days"]})


def row(answer, reply, confidence, **fields):
    return {"response": answer, "reply": reply, "grounded": bool(reply), "confidence": confidence} | fields


ROWS = [
    row("Fold it, then post it.", "Fold it, then", 0.9, answers=["fold"], kind="how_to", source="a"),
    row(SHIPPING, RETURNS, 0.3, source="a"),
    row("", SHIPPING, 0.15, source="a"),
    row(SHIPPING, SHIPPING, 0.85, source="b"),
    row("Hello!", "", None, intent="small talk", source="b"),
]


def test_the_figures_by_hand():
    scores = score_answers(judge(ROWS))
    counts = {"questions": 3, "unanswerable": 1}
    assert scores["a"] == pytest.approx(
        {"right": 1 / 2, "declined": 0, "precision": 1 / 3, "words": 17 / 3, "complete": 3 / 5} | counts
    )
    assert scores["b"] == {"right": 1, "precision": 1, "words": 4, "questions": 1, "unanswerable": 0}
    assert (scores["mean"]["right"], scores["mean"]["questions"]) == (3 / 4, 4)


def test_the_trade_and_the_calibration_by_hand():
    verdicts = judge(ROWS)
    curve = {point["min_confidence"]: (point["right"], point["declined"]) for point in trade(verdicts)}
    assert [curve[threshold] for threshold in (0, 0.2, 0.9)] == [(0.75, 0), (0.75, 1), (0.25, 1)]
    assert [(band["from"], band["right"], band["replies"]) for band in calibration(verdicts)] == [
        (0, 0, 1),
        (0.2, 0, 1),
        (0.8, 1, 2),
    ]


def test_no_threshold_is_shown_under_one_that_already_declined():
    assert trade(judge([*ROWS, row(SHIPPING, "", 0.35)]))[0]["min_confidence"] == 0.4


def test_another_bot_s_replies_in_a_sheet_are_scored(tmp_path, capsys):
    lines = ["Question,Answer,Reply", f"When?,on Monday,{SHIPPING}", "Pool?,,", f"Gym?,,{SHIPPING}"]
    (tmp_path / "bot.csv").write_text("\n".join(lines))
    scores = json.loads(evaluate(capsys, tmp_path / "bot.csv", "--json"))
    assert (scores["answers"]["mean"]["right"], scores["answers"]["mean"]["declined"]) == (1, 0.5)
    assert scores["items"] == 1
    assert "| all    | 100.0% |    50.0% |" in evaluate(capsys, tmp_path / "bot.csv")


def test_a_range_needs_the_document_that_generate_left_out(tmp_path, capsys):
    path = write_jsonl(tmp_path / "a.jsonl", [{"evidence": [[0, 56]], "reply": RETURNS, "grounded": True}])
    assert "a.jsonl: item 1: `evidence` that is a range needs a `document`" in evaluate(capsys, path)
    (tmp_path / "policy.txt").write_text(POLICY)
    scores = json.loads(evaluate(capsys, path, "--json", "--document", tmp_path / "policy.txt"))
    assert scores["answers"]["mean"]["right"] == 1


@pytest.mark.parametrize("name", ["pages", "doqa", "natural_questions", "coqa"])
def test_matches_the_reference_scorer(reference_data, name):
    folder, rng = reference_data("questions"), random.Random(0)
    reference = runpy.run_path(folder.parents[1] / "yardstick" / "score_answers.py")
    with lzma.open(folder / f"{name}.train.jsonl.xz") as lines:
        rows = list(map(json.loads, islice(lines, 500)))
    replies = []
    for question in rows:
        middle = question["evidence"][0][0] if question["evidence"] else 0
        start = max(0, middle + rng.randint(-120, 40))
        replies.append({"reply": question["document"][start : start + 160], "grounded": rng.random() < 0.8})
    ours = score_answers(judge(question | reply for question, reply in zip(rows, replies, strict=True)))
    theirs = reference["score"](rows, replies)
    assert ours.keys() == theirs.keys() and 10 < theirs["mean"]["right"] < 90
    for source, expected in theirs.items():
        found = {key: ours[source][key] * (1 if key == "words" else 100) for key in expected}
        assert found == pytest.approx(expected)
