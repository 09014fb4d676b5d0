import toys

from pgchat.retrieval.cues import word_cues
from pgchat.retrieval.idf import IdfTable

EVEN_IDF = IdfTable(0, {})


def context_of(turns, text, fact_tokens=50, retrieval="latest_turn", history_tokens=50):
    return toys.context_of(turns, [text], EVEN_IDF, history_tokens, fact_tokens, retrieval)


def test_each_token_has_its_stem_passage_weight_capital_and_whether_it_was_said():
    context = context_of(["Hi", "Seals swim", "Who nests?"], "Puffins nest. Seals rest.", history_tokens=6)
    history, facts = word_cues(context, EVEN_IDF)
    assert context.conversation.history_words == ["swim", "</S>", "who", "nests", "?", "</S>"]
    assert history[:, 1:].tolist() == [
        *([1, 10, 0, 1], [1, 0, 0, 0]),
        *([0, 0, 1, 0], [0, 10, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]),
    ]
    assert facts[:, 1:].tolist() == [
        *([0, 10, 1, 0], [0, 10, 0, 0], [0, 0, 0, 0]),
        *([1, 10, 1, 1], [1, 10, 0, 0], [1, 0, 0, 0]),
    ]
    assert (history[:, :1] == facts[:, 0]).nonzero()[1].tolist() == [1]


def test_no_history_and_no_document_give_no_cues():
    assert [table.shape for table in word_cues(context_of([], ""), EVEN_IDF)] == [(0, 5), (0, 5)]


def test_the_latest_turn_outweighs_earlier_ones_and_matches_by_stem():
    text = "Grey seals bask daily. Nothing else matters much. A ferry sails hourly."
    turns = ["Do grey seals bask?", "Grey seals bask daily.", "And ferries?"]
    assert context_of(turns, text, 5).fact_texts == ["A ferry sails hourly."]
    assert context_of(turns, text, 5, "paper").fact_texts == ["Grey seals bask daily."]


def test_a_heading_brings_the_sentence_under_it():
    text = "Open daily.\n\n# Refunds\nBring your receipt.\n\nNo dogs."
    assert context_of(["refund"], text, 5).fact_texts == ["Refunds", "Bring your receipt."]
