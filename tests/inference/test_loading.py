import json
import os
import shutil
import threading

import huggingface_hub
import pytest
import torch
from loopback_hub import TOKEN, LoopbackHub, Repo, Requests
from safetensors.torch import load_file

from pgchat import load_pipeline
from pgchat.inference.loading import fingerprint


@pytest.fixture
def folder(tiny_checkpoint, tmp_path):
    return shutil.copytree(tiny_checkpoint, tmp_path / "model")


def edit(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


@pytest.mark.parametrize(
    "name", ["config.json", "generation_config.json", "processor_config.json", "tokenizer_config.json"]
)
def test_settings_that_are_cut_off_or_missing_never_give_way_to_defaults(folder, name):
    os.truncate(folder / name, 20)
    with pytest.raises(ValueError, match=f"model is damaged: {name}"):
        load_pipeline(folder)
    (folder / name).unlink()
    with pytest.raises(OSError, match=name):
        load_pipeline(folder)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("config.json", {"hidden_size": 8}),
        ("config.json", {"hidden_size": "big"}),
        ("config.json", {"span_continuation": True}),
        ("tokenizer_config.json", {"generated_size": 5}),
    ],
)
def test_files_of_different_models_are_refused(folder, name, values):
    edit(folder / name, **values)
    with pytest.raises(ValueError, match="model is damaged"):
        load_pipeline(folder)


def test_pickled_weights_are_never_loaded(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(OSError, match=r"model\.safetensors"):
        load_pipeline(folder)


def test_a_repo_s_code_is_never_run(folder, tiny_chat):
    code = "raise SystemExit('the code ran')"
    (folder / "custom_generate").mkdir()
    for path in [*folder.glob("*.py"), folder / "own.py", folder / "custom_generate/generate.py"]:
        path.write_text(code)
    edit(folder / "config.json", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Tokenizer", None]})
    sample = {"history": "Hello, I am Zyxqor.", "document": "The key is in Tavirush."}
    assert load_pipeline(folder)(sample) == tiny_chat(sample)


def test_a_fingerprint_follows_the_content_and_not_the_place(folder, tiny_chat):
    chat = load_pipeline(folder, device="cpu")
    prints = [fingerprint(chat.model, chat.processor)]
    assert prints == [fingerprint(tiny_chat.model, tiny_chat.processor)]
    for change in (
        lambda: chat.model.embeddings.weight.add_(1),
        lambda: chat.processor.tokenizer.words.reverse(),
        lambda: chat.processor.idf.sentences_with_word.clear(),
        lambda: setattr(chat.processor, "max_fact_tokens", 7),
    ):
        change()
        prints.append(fingerprint(chat.model, chat.processor))
    assert len(set(prints)) == 5


def test_a_new_setting_changes_a_fingerprint_only_if_it_is_not_the_default(folder, monkeypatch):
    chat = load_pipeline(folder, device="cpu")
    before, config_class = fingerprint(chat.model, chat.processor), type(chat.model.config)
    monkeypatch.setitem(config_class.__annotations__, "added_later", int)
    monkeypatch.setattr(config_class, "added_later", 3, raising=False)
    assert fingerprint(chat.model, chat.processor) == before
    chat.model.config.added_later = 4
    assert fingerprint(chat.model, chat.processor) != before


def test_hub_options_reach_every_file(folder, tiny_chat, tmp_path, monkeypatch):
    hub, tokens, send = LoopbackHub(), [], Requests.send
    hub.repos["owner/bot"] = Repo({}, {f"v2/{path.name}": path.read_bytes() for path in folder.glob("*.*")})

    def record(request, *arguments):
        if "/resolve/" in request.path:
            tokens.append(request.headers.get("Authorization"))
        send(request, *arguments)

    monkeypatch.setattr(Requests, "send", record)
    constants = huggingface_hub.constants
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", hub.url)
    options = {"cache_dir": tmp_path / "cache", "subfolder": "v2", "device": "cpu"}
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    try:
        with pytest.raises(OSError):
            load_pipeline("owner/bot", local_files_only=True, **options)
        assert not tokens
        chats = [load_pipeline("owner/bot", token=TOKEN, **options)]
        assert set(tokens) == {f"Bearer {TOKEN}"} and any(tmp_path.glob("cache/**/v2/model.safetensors"))
        tokens.clear()
        chats.append(load_pipeline("owner/bot", local_files_only=True, **options))
        assert not tokens
    finally:
        hub.shutdown()
        hub.server_close()
    chats.append(load_pipeline(tmp_path, subfolder=folder.name, device="cpu"))
    for chat in chats:
        assert fingerprint(chat.model, chat.processor) == fingerprint(tiny_chat.model, tiny_chat.processor)
        assert chat.model.generation_config.num_beams == 6
