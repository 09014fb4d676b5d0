import json
import shutil
from collections import Counter

import pytest

from pgchat.cli.main import main
from pgchat.data_scripts.cmu_dog.corpus import CmuDog


def film(number, title):
    about = {
        "movieName": title,
        "year": "1999",
        "genre": "Drama",
        "director": "Ada Vance",
        "introduction": f"{title} is a film.",
        "cast": ["Bo Reed as Finn"],
        "rating": ["Score: 7"],
        "critical_response": [" slow but kind "],
    }
    return {"0": about, "1": "It starts.", "2": "It turns.", "3": "It ends.", "wikiDocumentIdx": number}


def chat(number, *messages):
    history = [{"uid": message[0], "text": message[2:]} for message in messages]
    return {"wikiDocumentIdx": number, "history": history}


@pytest.fixture
def folder(tmp_path):
    twice = chat(0, "a:seen it?", "b:twice")
    files = {
        "WikiData/Salt.json": film(0, "Salt Road"),
        "WikiData/GK.json": film(1, "The Glass Kite"),
        "Conversations/train/one.json": chat(0, "a:hi", "a:you\nthere?", "b:yes", "a:good", "a:film"),
        "Conversations/train/two.json": chat(1, "a:kite?", "b:train kite"),
        "Conversations/train/twice.json": twice,
        "Conversations/train/again.json": chat(1, "a:kite?", "b:test kite"),
        "Conversations/valid/twice.json": twice,
        "Conversations/valid/three.json": chat(1, "a:kite?", "b:valid kite"),
        "Conversations/test/twice.json": twice,
        "Conversations/test/again.json": chat(1, "a:kite?", "b:test kite"),
        "Conversations/test/four.json": chat(0, "a:salt?", "b:test salt"),
    }
    for name, content in files.items():
        path = tmp_path / "dog/datasets-CMU_DoG-master" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    return tmp_path / "dog"


def read(corpus):
    return {
        split: [sample for shard in shards for sample in corpus.samples(shard, Counter())]
        for split, shards in corpus.shards(None).items()
    }


def responses(corpus):
    return {split: {sample["response"] for sample in samples} for split, samples in read(corpus).items()}


def test_consecutive_messages_are_one_turn(folder):
    first, second, _ = read(CmuDog(folder))["train"]
    assert (first["history"], first["response"]) == (["hi you there?"], "yes")
    assert (second["history"], second["response"]) == (["hi you there?", "yes"], "good film")
    assert {"Salt Road is a film.", "Bo Reed as Finn", "slow but kind", "It ends."} < set(first["document"])


def test_a_duplicate_stays_in_validation_or_else_in_test(folder):
    assert responses(CmuDog(folder)) == {
        "train": {"yes", "good film", "train kite"},
        "validation": {"twice", "valid kite"},
        "test": {"test kite", "test salt"},
    }


@pytest.mark.parametrize("name", ["gk", "the glass kite", "The_Glass_Kite"])
def test_held_out_films_are_the_whole_test_split(folder, name):
    assert responses(CmuDog(folder, [name])) == {
        "train": {"yes", "good film"},
        "validation": {"twice"},
        "test": {"train kite", "valid kite", "test kite"},
    }


def test_the_command_reads_a_zip_and_reports_every_turn(folder, tmp_path, capsys):
    archive = shutil.make_archive(tmp_path / "archive", "zip", folder)
    options = ["--out", str(tmp_path / "out"), "--hold-out", "GK", "--num-proc", "1"]
    assert main(["prepare", "cmu-dog", archive, *options]) == 0
    assert json.loads(capsys.readouterr().out)["splits"] == {
        "train": {"kept": 2, "dropped: conversation stands in another split": 1},
        "validation": {"kept": 1},
        "test": {
            "kept": 3,
            "dropped: conversation stands in another split": 2,
            "dropped: film is not held out": 1,
        },
    }


@pytest.mark.parametrize(
    ("films", "message"), [(["Jaws"], "no film 'Jaws'; it has GK, Salt"), (["GK", "Salt"], "no film is left")]
)
def test_impossible_hold_outs_are_refused(folder, films, message):
    with pytest.raises(ValueError, match=message):
        read(CmuDog(folder, films))


@pytest.mark.parametrize("content", ["{", "[]", '{"wikiDocumentIdx": 0}', json.dumps(chat(9, "a:hi"))])
def test_a_bad_conversation_is_named(folder, content):
    next(folder.rglob("two.json")).write_text(content)
    with pytest.raises(ValueError, match=r"train/two\.json"):
        read(CmuDog(folder))


def test_other_files_and_folders_are_refused(folder):
    with pytest.raises(ValueError, match="neither a zip file nor a folder"):
        read(CmuDog(next(folder.rglob("two.json"))))
    with pytest.raises(ValueError, match="is not CMU_DoG"):
        read(CmuDog(next(folder.rglob("WikiData"))))
