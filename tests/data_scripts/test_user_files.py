import json
import random
from collections import Counter

import pytest

from pgchat.data_scripts.user_files.corpus import UserFiles


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(corpus):
    return {
        split: [sample for shard in shards for sample in corpus.samples(shard, Counter())]
        for split, shards in corpus.shards(None).items()
    }


def test_files_with_differing_columns_give_one_shape(tmp_path):
    messages = [{"role": "system", "content": "be kind"}, {"role": "user", "content": "hi"}]
    first = jsonl(tmp_path / "a.jsonl", [{"id": 7, "history": messages, "response": "yo", "topic": "x"}])
    second = tmp_path / "b.csv"
    second.write_text("response,document,history\nok,Owls hunt.,well?\n")
    test = jsonl(tmp_path / "c.jsonl", [{"history": "so?", "references": "so so"}])
    splits = read(UserFiles([first, second], [second], [test]))
    assert [*splits["train"], *splits["test"]] == [
        {"id": "7", "history": ["hi"], "document": [], "response": "yo", "references": None},
        {"id": None, "history": ["well?"], "document": ["Owls hunt."], "response": "ok", "references": None},
        {"id": None, "history": ["so?"], "document": [], "response": None, "references": ["so so"]},
    ]


@pytest.mark.parametrize("conversations", [2, 30, 200])
def test_whole_conversations_are_held_out(tmp_path, conversations):
    rng, rows = random.Random(conversations), []
    for chat in range(conversations):
        turns = [f"chat {chat} turn {turn}" for turn in range(rng.randint(1, 5))]
        rows += [{"id": chat, "history": turns[:turn], "response": text} for turn, text in enumerate(turns)]
    rng.shuffle(rows)
    splits = read(
        UserFiles([jsonl(tmp_path / "a.jsonl", rows[::2]), jsonl(tmp_path / "b.jsonl", rows[1::2])])
    )
    train, validation = ([sample["id"] for sample in splits[split]] for split in ("train", "validation"))
    assert len(train) + len(validation) == len(rows)
    assert train and validation and set(train).isdisjoint(validation)
    assert len(validation) <= 0.05 * len(rows) or len(set(validation)) == 1


def test_one_conversation_cannot_be_split(tmp_path):
    with pytest.raises(ValueError, match="give --validation"):
        read(UserFiles([jsonl(tmp_path / "a.jsonl", [{"history": "hi", "response": "yo"}])]))


@pytest.mark.parametrize("fault", [{"response": None}, {"references": [None]}, {"document": "half \ud83d"}])
def test_a_bad_row_is_located(tmp_path, fault):
    good = {"history": "hi", "response": "yo"}
    path = jsonl(tmp_path / "a.jsonl", [good, good | fault])
    with pytest.raises(ValueError, match=r"a\.jsonl, row 2"):
        read(UserFiles([path], [path]))
