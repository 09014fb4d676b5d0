import json
import os
import random
import shutil

import datasets
import pytest

from pgchat.cli.main import main
from pgchat.data_scripts.preparation.prepared import PreparedData, prepare
from pgchat.data_scripts.user_files.corpus import UserFiles
from pgchat.recipes.recipe import DataSettings

SETTINGS = DataSettings(min_count=1, max_fact_tokens=4, max_response_tokens=5)
ROW = {"history": "bats?", "document": "Owls hunt mice. Bats eat moths.", "response": "they eat moths"}


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def corpus(tmp_path):
    path = jsonl(tmp_path / "rows.jsonl", [ROW])
    return UserFiles([path], [path], [path])


def load(folder):
    return datasets.load_dataset(str(folder), cache_dir=str(folder.parent / "cache"))


def test_the_folder_is_an_ordinary_dataset_written_in_silence(corpus, tmp_path, capfd):
    (tmp_path / "glove").write_text("bats 1 2\n")
    prepare(corpus, tmp_path / "out", SETTINGS, str(tmp_path / "glove"))
    data = PreparedData(tmp_path / "out")
    assert data.split("train", tmp_path / "cache")["document"] == [["Bats eat moths."]]
    assert capfd.readouterr() == ("", "")
    assert load(data.folder).num_rows == {"train": 1, "validation": 1, "test": 1}
    assert data.vectors()["rows"].tolist() == [data.processor().tokenizer.ids["bats"]]
    for path in [data.folder, *data.folder.rglob("*")]:
        assert path.stat().st_mode == (tmp_path / ("cache" if path.is_dir() else "glove")).stat().st_mode


def test_an_edit_or_a_new_setting_is_never_answered_from_a_cache(corpus, tmp_path):
    def facts(name, settings):
        prepare(corpus, tmp_path / name, settings)
        return PreparedData(tmp_path / name).split("train", tmp_path / "cache")[0]["document"]

    assert facts("first", SETTINGS) == ["Bats eat moths."]
    # The same size and time, as a cache that trusts either would be fooled.
    path, before = corpus.train[0], corpus.train[0].stat()
    path.write_text(path.read_text().replace("moths", "flies"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert facts("edited", SETTINGS) == ["Bats eat flies."]
    assert facts("shorter", SETTINGS.overridden({"max_fact_tokens": 2})) == ["Bats eat"]


def test_a_row_encodes_as_its_sample_does(tmp_path):
    rng = random.Random(0)

    def text(length):
        return " ".join(rng.choices(["owls", "don't", "U.S.", "fly.", "Bats,", "eat!", "moths"], k=length))

    samples = [{"history": [text(3), text(9)], "document": text(40), "response": text(2)} for _ in range(40)]
    path = jsonl(tmp_path / "rows.jsonl", samples)
    prepare(
        UserFiles([path], [path]), tmp_path / "out", DataSettings(max_fact_tokens=15, max_history_tokens=8)
    )
    data = PreparedData(tmp_path / "out")
    processor = data.processor()
    for sample, row in zip(samples, data.split("train", tmp_path / "cache"), strict=True):
        whole, stored = (processor.encode(item["history"], item["document"]) for item in (sample, row))
        assert stored.context.fact_words == whole.context.fact_words
        assert row["source_tokens"] == len(whole)


def test_empty_shards_and_splits_leave_no_file(corpus, tmp_path):
    empty = jsonl(tmp_path / "empty.jsonl", [])
    wordy = jsonl(tmp_path / "wordy.jsonl", [ROW | {"response": "one two three four five six"}])
    manifest = prepare(
        UserFiles([empty, *corpus.train], [wordy], [empty]), tmp_path / "out", SETTINGS, None, 2
    )
    assert manifest["splits"]["validation"] == {"kept": 0, "dropped: response over 5 tokens": 1}
    assert load(tmp_path / "out").num_rows == {"train": 1}
    with pytest.raises(ValueError, match="has no validation rows"):
        PreparedData(tmp_path / "out").files("validation")


@pytest.mark.parametrize("processes", [1, 2])
def test_a_late_error_is_the_readers_own_and_leaves_nothing(corpus, tmp_path, processes):
    corpus.validation = [*corpus.train, jsonl(tmp_path / "bad.jsonl", [ROW, {"history": "hi"}])]
    with pytest.raises(ValueError, match=r"bad\.jsonl, row 2: no `response`"):
        prepare(corpus, tmp_path / "out", SETTINGS, processes=processes)
    assert {path.name for path in tmp_path.iterdir()} == {"rows.jsonl", "bad.jsonl"}


def test_refusals(corpus, tmp_path):
    with pytest.raises(FileExistsError):
        prepare(corpus, tmp_path, SETTINGS)
    with pytest.raises(ValueError, match="no training sample has a response of 1 to 2 tokens"):
        prepare(corpus, tmp_path / "out", DataSettings(max_response_tokens=2))
    with pytest.raises(FileNotFoundError, match="pgchat prepare"):
        PreparedData(tmp_path)
    (tmp_path / "prepared.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="upgrade pgchat"):
        PreparedData(tmp_path)


@pytest.mark.parametrize(
    "name", ["prepared.json", "processor/idf.json", "data/validation-00000-of-00001.parquet"]
)
def test_a_damaged_folder_is_named_before_a_run_begins(workspace, train_command, tmp_path, capsys, name):
    data = shutil.copytree(workspace / "data", tmp_path / "data")
    os.truncate(data / name, 50)
    assert main(train_command(tmp_path / "run", "--data", data)) == 1
    assert str(data / name.removesuffix("/idf.json")) in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_missing_file_of_rows_is_noticed(workspace, tmp_path):
    data = shutil.copytree(workspace / "data", tmp_path / "data")
    next(data.glob("data/train-*")).rename(data / "data/train-00001-of-00002.parquet")
    with pytest.raises(ValueError, match="is another missing"):
        PreparedData(data).files("train")
