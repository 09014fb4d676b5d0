import numpy as np
import pytest
import torch

from pgchat import PGChatProcessor, PGChatTokenizer
from pgchat.generation.mixin import NBest
from pgchat.replies.spans import anchored
from pgchat.text.detokenizing import detokenize
from pgchat.text.words import split_words

WORDS = ["it", "is", "in", ".", "paris", "yes", ",", "table"]
IT, IS, IN, STOP, PARIS, YES, COMMA, TABLE = range(4, 12)


@pytest.fixture
def processor():
    return PGChatProcessor(PGChatTokenizer(words=WORDS, generated_size=TABLE))


def n_best(*replies):
    """Each reply is (score, [(token, mode, position), ...])."""
    table = torch.nn.utils.rnn.pad_sequence([torch.tensor(tokens) for _, tokens in replies], batch_first=True)
    scores = torch.tensor([score for score, _ in replies])
    sequences = torch.nn.functional.pad(table[..., 0], (1, 0), value=2)
    return NBest(
        sequences,
        scores,
        torch.zeros(len(replies), dtype=torch.long),
        scores[:, None],
        table[..., 1],
        table[..., 2],
    )


def generated(*tokens):
    return [(token, 0, -1) for token in tokens]


def test_copy_only_words_get_ids_of_their_own(processor):
    inputs = processor(["Is it Zyxqor", "table"], "Zyxqor is in Oz", "Oz table, never")
    assert inputs["input_ids"].tolist() == [[IS, IT, 11, 3, 12, 3]]
    assert inputs["fact_ids"].tolist() == [[11, IS, IN, 13]]
    assert inputs["labels"].tolist() == [[13, 12, COMMA, 1, 3]]
    zyxqor, table, oz = inputs["copy_word_ids"][0].tolist()
    assert table == TABLE and min(zyxqor, oz) > TABLE and zyxqor != oz
    assert processor("oz")["copy_word_ids"].tolist() == [[oz]]
    assert processor("yes", "", "table")["labels"].tolist() == [[1, 3]]


def test_ids_of_copy_only_words_mean_something_only_to_their_sample(processor):
    inputs = processor("Zyxqor is", "table")
    own = processor.tokenizer_for(inputs)
    assert own("zyxqor is table")["input_ids"] == [11, IS, 12]
    assert own.decode(inputs["input_ids"][0], skip_special_tokens=True) == "Zyxqor is"
    assert processor.tokenizer("table is")["input_ids"] == [1, IS]
    assert processor.tokenizer.convert_ids_to_tokens([11, IS]) == ["<UNK>", "is"]


def test_every_form_of_a_history_gives_the_same_ids(processor):
    messages = [{"role": "system", "content": "yes"}, {"role": "user", "content": "is it"}]
    for history in ("is it", ["is it"], messages, [messages], np.array(["is it"]), np.array([["is it"]])):
        assert processor(history=history)["input_ids"].tolist() == [[IS, IT, 3]]


def test_a_batch_is_padded_and_masked(processor):
    inputs = processor([["is it"], []], ["", ["paris", "yes"]])
    assert inputs["attention_mask"].tolist() == [[1, 1, 1], [0, 0, 0]]
    assert inputs["fact_ids"].tolist() == [[0, 0], [PARIS, YES]]
    with pytest.raises(ValueError, match="as many documents"):
        processor([["a"], ["b"]], ["only one"])


@pytest.mark.parametrize("sample", [{"history": 7}, {"history": [None]}, {"history": "a", "document": [1]}])
def test_a_field_of_the_wrong_type_is_named(processor, sample):
    with pytest.raises(ValueError, match=list(sample)[-1]):
        processor(**sample)


def test_special_tokens_in_text_are_only_text(processor):
    text = "<PAD> <UNK> <S> </S> <unk>"
    assert processor(document=text)["fact_ids"].min() > 3
    assert not {0, 2, 3} & set(processor.tokenizer(text)["input_ids"])


@pytest.mark.parametrize(
    "text",
    [
        "I can't go, and I cannot stay. It's $5 (or 10%)!",
        'He said "no way" twice. "Why?"',
        "Mr. x said 'hello' to the dogs' owner, thats all, youre gonna see.",
        "A well-known and/or dull thing... isn't it?",
    ],
)
def test_detokenizing_restores_text(text):
    assert detokenize(split_words(text)) == text


def test_spans_trace_each_piece_to_its_source(processor):
    inputs = processor(["hello", "is it McCoy's"], ["Unused.", "Well.  The  iPod\n\x1bis in Paris."])
    history, facts = inputs["input_ids"][0].tolist(), inputs["fact_ids"][0].tolist()
    reply = [
        *generated(YES, COMMA),
        *((facts[place], 2, place) for place in (4, 5, 6)),
        *((history[place], 1, place) for place in (4, 5)),
        *generated(STOP, IT, IS, IN, PARIS, 3),
    ]
    (result,) = processor.decode_replies(n_best((-1.0, reply)), inputs)
    assert result["reply"] == "Yes, the iPod is McCoy's. It is in Paris"
    assert result["facts"] == ["Unused.", "Well.", "The iPod is in Paris."]
    assert result["spans"] == [
        {"text": "Yes, ", "source": "generated"},
        {"text": "the iPod is", "source": "document", "index": 1, "start": 7, "end": 20},
        {"text": " ", "source": "generated"},
        {"text": "McCoy's", "source": "history", "turn": 1, "start": 6, "end": 13},
        {"text": ". It is in Paris", "source": "generated"},
    ]


def test_a_shared_word_belongs_with_the_words_after_it(processor):
    #                                     0   1   2   3   4 5   6   7   8   9
    context = processor.encode("Hi", "The old cat sat . The old dog ran .").context
    assert anchored([2, 2, 2, 2], [0, 1, 7, 8], context) == [5, 6, 7, 8]
    # A true splice, a word from the history, and the end of the sentence before all stay.
    assert anchored([2, 2], [2, 8], context) == [2, 8]
    assert anchored([1, 2], [0, 6], context) == [0, 6]
    assert anchored([2, 2], [9, 5], context) == [9, 5]


def test_offsets_survive_a_cut_history_and_retrieval(processor):
    processor.max_history_tokens, processor.max_fact_tokens = 3, 4
    inputs = processor("one two three Four", "Not this sentence. Just Four here. Nor this.")
    reply = [(inputs["input_ids"][0, 0], 1, 0), (inputs["fact_ids"][0, 2], 2, 2)]
    spans = processor.decode_replies(n_best((-1.0, reply)), inputs)[0]["spans"]
    assert [(span["text"], span["start"]) for span in spans[::2]] == [("Three", 8), ("here", 29)]


def test_the_best_complete_reply_is_chosen_or_else_a_cut_one(processor):
    cut, worse, better = (-1.0, generated(IT, IS)), (-3.0, generated(PARIS, 3)), (-2.0, generated(YES, 3))
    assert processor.decode_replies(n_best(cut, worse, better), processor("a"))[0]["reply"] == "Yes"
    assert processor.decode_replies(n_best(cut), processor("a"))[0]["reply"] == "It is"
    with pytest.raises(ValueError, match="return_dict_in_generate"):
        processor.decode_replies(n_best(cut).sequences, processor("a"))


def test_saving_and_loading_keeps_the_encoding(processor, tmp_path):
    processor.max_history_tokens = 3
    processor.save_pretrained(tmp_path)
    sample = ("yes is it table", "Paris table Oz")
    loaded = PGChatProcessor.from_pretrained(tmp_path)
    torch.testing.assert_close(dict(loaded(*sample)), dict(processor(*sample)))
