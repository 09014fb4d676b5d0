import math

import pytest
import torch
from tiny_reader import tiny_reader_chat
from torch.testing import assert_close

from pgchat.layers.ranker import ranker_terms
from pgchat.layers.reader_inputs import Assessment, Intent, ReaderInputs
from pgchat.layers.reader_loss import reader_loss


# Three units of two pieces each, with odds of 4, 2 and 1. The first two share a window.
@pytest.mark.parametrize(
    ("intent", "gold", "answer", "expected"),
    [
        (Intent.QUESTION, [0, 0, 0], (0, 0), math.log(8) + math.log(2) / 2),
        (Intent.QUESTION, [1, 0, 0], (0, 0), math.log(8 / 4) + math.log(2) / 4 + math.log(2) / 2),
        (Intent.QUESTION, [1, 0, 1], (0, 0), math.log(8 / 5) + math.log(2) / 2),
        (Intent.REMARK, [0, 0, 1], (0, 0), math.log(8 / 1) + math.log(4) / 2),
        # The start has odds 1 of 1+2+3+4, and the end 5 of 6+5+4+3.
        (Intent.REMARK, [1, 0, 0], (0, 2), math.log(2) + math.log(10 * 18 / 5) / 5 + math.log(4) / 2),
        (Intent.REMARK, [1, 0, 0], (4, 6), math.log(2) + math.log(4) / 2),
    ],
)
def test_the_reader_s_loss(intent, gold, answer, expected):
    units, starts = torch.tensor([[4.0, 2, 1]]).log(), torch.arange(1.0, 7).log()[None]
    assessment = Assessment(None, units, torch.tensor([[2.0, 1, 1]]).log(), starts, starts.flip(1))
    given = {"unit_windows": [0, 0, 1], "intents": [intent], "answer_units": gold, "answer_pieces": answer}
    inputs = dict.fromkeys(ReaderInputs._fields) | {name: torch.tensor([row]) for name, row in given.items()}
    in_unit = torch.eye(3, dtype=torch.bool).repeat_interleave(2, 1)[None]
    assert reader_loss(assessment, ReaderInputs(**inputs), in_unit).item() == pytest.approx(expected)


def test_the_ranker_s_highest_scores_are_of_the_units_that_were_read():
    logits, features = torch.tensor([[-3.0, 9, -2], [1, 1, 1]]), torch.tensor([[-1.0, 9, -4], [1, 1, 1]])
    terms = ranker_terms(logits, features[..., None], torch.tensor([[True, False, True], [False] * 3]))
    assert terms[0].tolist() == [[-3, -1, -2, -1, 1], [0] * 5, [-2, -4, -2, -1, 1]]
    assert not terms[1].any()


def test_the_ranker_adds_the_retriever_s_scores(tmp_path):
    chat = tiny_reader_chat(tmp_path)
    # The reader's logit, BM25, the highest of the reader's logits, and the bias.
    chat.model.reader.ranker.zero_()[[0, 5, 11, 22]] = torch.tensor([2.0, 3, 0.5, -1])
    inputs = chat.processor("the key?", "# Hall\n\nThe key is red.\n\n# Shed\n\nIt is old.")
    with torch.no_grad():
        assessment = chat.model.encode(**inputs).assessment
    expected = 2 * assessment.reader_logits + 3 * inputs["unit_features"][..., 4] - 1
    expected += 0.5 * assessment.reader_logits[0, [1, 3]].max()
    assert_close(assessment.unit_logits[0, [1, 3]], expected[0, [1, 3]])
    assert assessment.unit_logits.softmax(1)[0, [0, 2]].tolist() == [0, 0]  # headings
