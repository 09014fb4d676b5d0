"""The bundled model's answers: a floor on everyday questions, and the faults that it must not have.

The questions are model-written, about pages that no training row holds.
"""

import random
from pathlib import Path

import pytest

from pgchat import load_pipeline, read_documents
from pgchat.data_scripts.mix.variations import with_typo
from pgchat.replies.results import DECLINING_REPLY

EXAMPLES = Path(__file__).parents[1] / "examples"
BUILT = (
    "It was built in 1874 by the engineer Margaret Thorne, "
    "after three cargo ships sank on the reef in a single winter."
)
WEDDINGS = "The lantern room can be hired for ceremonies with up to 20 guests."

# The conversation, and a phrase that a right reply holds.
ANSWERABLE = [
    (["how old is the lighthouse"], "1874"),
    (["how many stairs are there to the top"], "186 steps"),
    (["what powers the lamp these days"], "solar panels"),
    (["how long is the boat ride"], "twenty minutes"),
    (["what's the price for a kid"], "$5 for children"),
    (["what animals live there"], "puffins"),
    (["what time does the cafe shut"], "15:00"),
    (["is there an elevator in the tower"], "no lift"),
    (["my son is four, can he go up?"], "1.1 metres"),
    (["my mother uses a wheelchair, can she get on the boat"], "two wheelchairs"),
    (["what should I pack"], "waterproof coat"),
    (["where can I leave my car"], "Quay Street"),
    (["how do I get there from the train"], "number 14 bus"),
    (["how far in advance can I reserve"], "90 days"),
    (["how long until I get my money back"], "five working days"),
    (["can I reschedule"], "another day once"),
    (["what happens to my ticket if the ferry is cancelled in a storm"], "call off a sailing"),
    (["any discount for a big group?"], "15% off"),
    (["can we get married there"], "ceremonies"),
    (["is there internet"], "SkerryGuest"),
    (["I don't eat meat, is there anything for me"], "vegan"),
    (["I forgot my umbrella on the island"], "Lost property"),
    (["when does a gift card expire"], "one year"),
    (["can we get married there", WEDDINGS, "how much is it?"], "$900"),
    (["Who built the lighthouse?", BUILT, "How tall is it?"], "41 metres"),
    (["can we get married there", WEDDINGS, "where do I park"], "Quay Street"),
]
UNANSWERABLE = [
    "is there a hotel nearby",
    "who is the current manager",
    "can I rent a kayak",
    "do you offer a student discount",
    "what colour is the tower painted",
    "how much is a coffee",
    "is there an audio guide in German",
    "how do I reset my password",
    "what is the capital of France",
    "can I go fishing",
]


@pytest.fixture(scope="module")
def chat():
    return load_pipeline(device="cpu")


@pytest.fixture(scope="module")
def ask(chat):
    pages = read_documents(EXAMPLES)
    return lambda *history, document=pages, **settings: chat(
        {"history": history, "document": document}, **settings
    )


def test_the_example_is_longer_than_the_readers_window(chat):
    words = sum(len(text.split()) for text in read_documents(EXAMPLES).values())
    assert words > 2 * chat.processor.max_fact_tokens


def test_most_everyday_questions_are_answered(chat, ask):
    results = [(phrase, ask(*history, min_confidence=0)) for history, phrase in ANSWERABLE]
    right = [result["confidence"] for phrase, result in results if phrase in result["reply"]]
    assert len(right) >= 0.75 * len(ANSWERABLE)
    assert sum(confidence >= chat.processor.min_confidence for confidence in right) >= 0.5 * len(ANSWERABLE)


def test_typos_do_little_harm(ask):
    rng = random.Random(0)
    mistyped = [([*history[:-1], with_typo(history[-1], rng)], phrase) for history, phrase in ANSWERABLE]
    wrong = [
        history for history, phrase in mistyped if phrase not in ask(*history, min_confidence=0)["reply"]
    ]
    assert len(wrong) <= 0.35 * len(ANSWERABLE), wrong


def test_most_questions_with_no_answer_are_declined(ask):
    answered = [question for question in UNANSWERABLE if ask(question)["grounded"]]
    assert len(answered) <= 0.3 * len(UNANSWERABLE), answered


def test_a_threshold_of_zero_never_declines(ask):
    assert all(ask(question, min_confidence=0)["grounded"] for question in UNANSWERABLE[:4])


@pytest.mark.parametrize(("wallet", "opening"), [("Apple Pay", "Yes, Apple"), ("Google Pay", "No, our")])
def test_similar_entries_of_a_faq_are_told_apart(ask, wallet, opening):
    assert ask(f"Do they take {wallet}?")["reply"].startswith(opening)


def test_a_faqs_own_questions_get_their_answers(ask):
    blocks = (EXAMPLES / "faq.md").read_text().strip().split("\n\n")[1:]
    for question, answer in zip(blocks[::2], blocks[1::2], strict=True):
        assert ask(question.removeprefix("## "))["reply"] in answer


@pytest.mark.parametrize("question", ["How tall is the Eiffel Tower?", "Who built the pyramids?"])
def test_a_question_about_something_else_is_declined(ask, question):
    result = ask(question, document=(EXAMPLES / "lighthouse.txt").read_text())
    assert not result["grounded"] and result["sources"] == [] and result["answer"] is None


def test_a_first_turn_about_dogs_is_answered(ask):
    result = ask("Can I bring my dog?")
    assert "Dogs are not allowed on the ferry." in result["reply"]
    assert [source["name"] for source in result["sources"]] == ["lighthouse.txt"]


@pytest.mark.parametrize("again", ["Who built the lighthouse?", "When was it built?"])
def test_the_same_answer_can_be_given_twice(ask, again):
    assert BUILT in ask("Who built the lighthouse?", BUILT, again)["reply"]


def test_steps_come_whole_with_their_lead_in(ask):
    result = ask("How do I cancel a booking?")
    assert (
        result["reply"].startswith("To cancel a booking:\n1. Open")
        and '4. Press "Cancel tickets".' in result["reply"]
    )
    assert result["sources"][0]["section"] == ["Bookings", "Cancelling"]


def test_an_item_comes_with_its_heading(ask):
    reply = ask("Can I fly my drone?")["reply"]
    assert reply.startswith("Not allowed\n") and "Flying drones" in reply


def test_two_messages_in_a_row_are_one_turn(ask):
    messages = [
        {"role": "user", "content": text} for text in ("I have a question.", "How tall is the tower?")
    ]
    result = ask({"role": "developer", "content": "Be brief about puffins."}, *messages)
    assert "41 metres" in result["reply"] and "41 metres" in result["answer"]


@pytest.mark.parametrize(
    "history",
    [
        ["What is this about?"],
        ["summarise the document please"],
        ["can we get married there", WEDDINGS, "What is this document about?"],
    ],
)
def test_an_overview_is_the_documents_opening(ask, history):
    document = "\n\n".join(
        read_documents(EXAMPLES)[name] for name in ("lighthouse.txt", "visiting.md", "bookings.md")
    )
    assert ask(*history, document=document)["reply"].startswith("The Skerry Point Lighthouse stands")


def test_an_overview_of_a_topic_is_not_the_opening(ask):
    assert (
        ask("Give me an overview of refunds", min_confidence=0)["sources"][0]["section"][-1] == "Cancelling"
    )


@pytest.mark.parametrize(
    ("turn", "opening"), [("hello there!", "Hello"), ("ok thanks a lot", "You're welcome")]
)
def test_small_talk_gets_a_stock_reply(ask, turn, opening):
    result = ask(turn)
    assert result["reply"].startswith(opening) and not result["grounded"]


@pytest.mark.parametrize("turn", ["Perfect! 👍", "Brilliant :)", "Lovely!!!"])
def test_marks_and_emoji_do_not_hide_small_talk(ask, turn):
    assert ask(turn)["reply"] == ask(turn.split()[0].strip("!").lower())["reply"] != DECLINING_REPLY


def test_a_remark_gets_a_related_passage(ask):
    assert "puffins" in ask("I love puffins.")["reply"]


@pytest.mark.parametrize("turn", ["toilets", "is there internet", "are dogs ok"])
def test_a_very_short_question_is_not_small_talk(ask, turn):
    assert ask(turn, min_confidence=0)["grounded"]


def test_a_wallet_that_the_faq_lacks_is_declined(ask):
    assert not ask("Do they take Samsung Pay?")["grounded"]


def test_a_price_keeps_its_currency(ask):
    assert ask("what is the fee for a wedding")["answer"].startswith("$900")


def test_a_list_is_not_cut_short(ask):
    assert ask("what should I pack")["reply"].endswith("binoculars, if you want to watch the birds")
