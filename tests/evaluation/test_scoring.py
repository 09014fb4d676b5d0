import math

import pytest

from pgchat.evaluation.scoring import score_replies

ROW = {"reply": "Red fox.", "response": "red hen"}


def test_references_come_before_the_response():
    assert score_replies([ROW])["f1"] == 0.5
    assert score_replies([ROW | {"references": []}])["f1"] == 0.5
    assert score_replies([ROW | {"references": ["owl", "red fox"]}])["f1"] == 1


def test_perplexity_weighs_tokens_and_skips_rows_without_a_real_response():
    rows = [
        ROW | {"response_log_prob": math.log(1 / 2), "response_length": 1},
        ROW | {"response_log_prob": 3 * math.log(1 / 32), "response_length": 3},
        ROW | {"response_log_prob": -9, "response_length": 2, "response": "__UNDISCLOSED__"},
        ROW,
    ]
    scores = score_replies([row | {"references": ["owl"]} for row in rows])
    assert scores["perplexity"] == pytest.approx((2 * 32**3) ** (1 / 4))


def test_scores_that_lack_their_fields_are_left_out():
    assert not {"perplexity", "uses_fact", "unsupported", "meteor", "intervals"} & set(score_replies([ROW]))


@pytest.mark.parametrize("replies", [[""], ["Red fox.", "", "A red hen sat on 2 eggs.", "Owl!"]])
def test_every_score_lies_in_its_interval(replies):
    extras = {"facts": ["A fox."], "response_log_prob": -4.0, "response_length": 3}
    scores = score_replies([ROW | extras | {"reply": reply} for reply in replies], resamples=200)
    intervals = scores.pop("intervals")
    assert set(scores) - set(intervals) == {"items"}
    for name, (low, high) in intervals.items():
        assert low <= scores[name] <= high, name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reply": None}, "no reply"),
        ({"reply": "__UNDISCLOSED__"}, "no reply"),
        ({"response": None}, "no `references`"),
        ({"response": "__UNDISCLOSED__"}, "--refs"),
        ({"references": [1]}, "must be text"),
        ({"facts": [1]}, "`facts`"),
        ({"response_log_prob": -1.0}, "response_length"),
        ({"response_log_prob": -math.inf, "response_length": 2}, "finite"),
    ],
)
def test_a_bad_row_is_named(change, message):
    with pytest.raises(ValueError, match=f"item 2: .*{message}"):
        score_replies([ROW, ROW | change])
