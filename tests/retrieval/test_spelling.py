from types import SimpleNamespace

import pytest

from pgchat.retrieval.bm25 import BM25
from pgchat.retrieval.spelling import corrected
from pgchat.text.query import Query

PIECES = SimpleNamespace(
    rank={"train": 1, "vegas": 2, "form": 3, "lighthouse": 4, "posting": 5, "parking": 6}.get
)
DOCUMENT = BM25(["Parking by the lighthouse is zyxqor."])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("lighthosue, lighthuse or lightzouse?", "lighthouse, lighthouse or lighthouse?"),
        ("porking pzsting", "parking pzsting"),
        ("trrain tarin", "train train"),
        ("vegan form zyxqor", "vegan form zyxqor"),
        ("Tarin tarin.txt tarin2", "Tarin tarin.txt tarin2"),
    ],
)
def test_only_unknown_plain_words_are_mended(typed, expected):
    assert corrected(typed, DOCUMENT, PIECES) == expected


def test_a_mended_query_equals_one_that_was_typed_right():
    assert Query.of(["a b", "c", "fery"]).with_latest("ferry") == Query.of(["a b", "c", "ferry"])
