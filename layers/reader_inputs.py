"""The reader's inputs, as the processor makes them and the reader takes them."""

from enum import IntEnum
from typing import NamedTuple

from torch import Tensor

# How many scores the retriever gives for each unit.
RETRIEVAL_FEATURES = 10
_CERTAIN = 1e9


class Mark(IntEnum):
    """What a word piece belongs to. The first three make up the query."""

    LATEST_TURN = 0
    EARLIER_USER_TURN = 1
    EARLIER_REPLY = 2
    HEADINGS = 3
    TEXT = 4
    QUOTED_TEXT = 5  # by the last reply


class Intent(IntEnum):
    QUESTION = 0
    REMARK = 1
    SMALL_TALK = 2


class ReaderInputs(NamedTuple):
    """All are padded with 0. A range is (start, end) among its sample's pieces."""

    piece_ids: Tensor  # [batch, pieces]: the windows end to end, each behind its own copy of the query
    piece_marks: Tensor  # [batch, pieces]
    window_lengths: Tensor  # [batch, windows]
    history_pieces: Tensor  # [batch, history tokens, 2]: ranges
    fact_pieces: Tensor  # [batch, fact tokens, 2]: ranges
    fact_units: Tensor  # [batch, fact tokens]: the unit that each token is, or belongs to
    unit_pieces: Tensor  # [batch, units, 2]: ranges, empty for a heading, which cannot be the answer
    unit_windows: Tensor  # [batch, units]
    unit_leads: Tensor  # [batch, units, units]: whether the second unit must precede the first in a quote
    # With quoting, [batch, n, length]: the replies allowed. Each fact token is then a whole unit.
    allowed_replies: Tensor | None = None
    unit_features: Tensor | None = None  # [batch, units, RETRIEVAL_FEATURES]; not in training
    # The rest are labels.
    intents: Tensor | None = None  # [batch, 1]
    answer_units: Tensor | None = None  # [batch, units]: whether each holds the answer
    answer_pieces: Tensor | None = None  # [batch, 2]: a range, empty if the answer's words are not known


class Assessment(NamedTuple):
    """What the reader makes of each sample, apart from its words' vectors."""

    unit_logits: Tensor  # [batch, units]: log-odds of holding the answer, against there being none
    reader_logits: Tensor  # [batch, units]: the same before the retriever's scores are added
    intent_logits: Tensor  # [batch, intents]
    start_logits: Tensor  # [batch, pieces]: of the answer's words
    end_logits: Tensor  # [batch, pieces]

    def finite(self) -> "Assessment":
        """Half precision can overflow. A score that is not a number then counts as no belief at all."""
        return Assessment(*(scores.nan_to_num(-_CERTAIN, _CERTAIN, -_CERTAIN) for scores in self))
