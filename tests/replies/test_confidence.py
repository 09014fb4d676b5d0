import math

import pytest
import torch
from tiny_reader import tiny_reader_chat

from pgchat.layers.reader_inputs import Assessment
from pgchat.replies.confidence import UNCALIBRATED, Beliefs


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    processor = tiny_reader_chat(tmp_path_factory.mktemp("pieces")).processor
    return processor.encode("where?", "The keys are in the hall. It is red.").pieces


def beliefs(pieces, intents=(1, 0, 0), start=0, end=0):
    """The units have odds of 3 and 1 against no answer. The edges count from the first unit's first piece."""
    edges = torch.zeros(2, 1, len(pieces.ids))
    for row, piece in zip(edges, (start, end), strict=True):
        row[0, pieces.unit_ranges()[0, 0] + piece] = 5
    units = torch.tensor([[3.0, 1.0]]).log()
    return Beliefs(Assessment(units, units, torch.tensor([intents]).log(), *edges), 0, pieces)


@pytest.mark.parametrize(
    ("quote", "intents", "calibration", "expected"),
    [
        ([0], (1, 0, 0), UNCALIBRATED, 3 / 5),
        ([1], (1, 0, 0), UNCALIBRATED, 1 / 5),
        ([0, 1], (1, 0, 0), UNCALIBRATED, 4 / 5),
        ([], (1, 0, 0), UNCALIBRATED, 0),
        ([0], (1, 0, 0), (0, 1, 0, 0, 0, 0), 3 / 4),
        ([0], (1, 0, 0), (0, 0, 1, 0, 0, -math.log(4)), 1 / 2),
        ([0], (1, 0, 0), (0, 0, 0, 1, -math.log(4), 0), 1 / 2),
        ([1], (0, 1, 0), UNCALIBRATED, 4 / 5),
        ([1], (0.5, 0.5, 0), UNCALIBRATED, 1 / 2),
    ],
)
def test_confidence(pieces, quote, intents, calibration, expected):
    assert beliefs(pieces, intents).confidence(quote, calibration) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("start", "end", "expected"), [(4, 6, "in the hall"), (2, 3, "keys are"), (1, 1, "keys")]
)
def test_the_answer_is_whole_words_of_the_likeliest_unit(pieces, start, end, expected):
    assert beliefs(pieces, start=start, end=end).answer([0, 1]) == expected


def test_a_remark_has_no_answer(pieces):
    assert beliefs(pieces, (0, 1, 0)).answer([0]) is None


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ("Where is the Town Hall?", True),
        ("Where is the Red Hall?", False),
        ("Where is the hall, Mary Ann?", False),
        ("Where Is The Town Hall?", False),
    ],
)
def test_a_name_counts_as_another_if_only_its_last_word_was_read(tmp_path, turn, expected):
    sample = tiny_reader_chat(tmp_path).processor.encode(turn, "The keys are in the hall. It is red.")
    assert beliefs(sample.pieces).confidence([0], UNCALIBRATED) == pytest.approx(0.15 if expected else 0.6)
