"""Saving and loading a model with a reader."""

import json
import logging
import os
import shutil

import pytest
import stranger
import torch
from safetensors.torch import load_file, save_file
from tiny_reader import bert_settings, tiny_bases, tiny_reader_chat
from torch.testing import assert_close
from transformers import AutoModel, BertConfig, BertModel, GPT2Config, GPT2Model

from pgchat import PGChatModel, load_pipeline
from pgchat.cli.main import main
from pgchat.layers.int8_storage import from_int8, to_int8
from pgchat.processing_pgchat import PGChatProcessor
from pgchat.retrieval.embedder import Embedder
from pgchat.training.reader_start import PretrainedReader

DOCUMENT = {"keys.md": "# Keys\n\nThe key is in the hall. It is red.\n\nBring:\n\n- a hat\n- a map"}
SAMPLES = [{"history": [turn], "document": DOCUMENT} for turn in ("where is the key?", "what do I bring?")]
# Wide enough for two of the reader's matrices to be rounded.
WIDE = {"int8_storage": True, "reader": bert_settings(intermediate_size=6400, initializer_range=0.05)}
ROUNDED = "reader.transformer.encoder.layer.0.intermediate.dense.weight"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    chat = tiny_reader_chat(
        tmp_path_factory.mktemp("pieces"), config=WIDE, calibration=[0.5, 0.1, 0.2, 0, 0, -1.0]
    )
    with torch.no_grad():
        chat.model.reader.ranker.normal_()
        chat.model.reader.marks.weight.normal_()
    return chat


@pytest.fixture(scope="module")
def saved(original, tmp_path_factory):
    original.save_pretrained(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture(scope="module")
def expected(saved):
    """The stored weights, multiplied out without pgchat."""
    stored = load_file(saved / "model.safetensors")
    return {
        name: weight.float() * stored.get(f"{name}_scale", 1)
        for name, weight in stored.items()
        if not name.endswith("_scale")
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_rounding_errs_by_half_a_step_and_only_once(dtype):
    torch.manual_seed(0)
    weight = (torch.randn(2000, 50) * torch.logspace(-14, 3, 2000)[:, None]).to(dtype)
    weight[0] = 0
    stored = to_int8({"large": weight, "small": weight[1:], "vector": weight.flatten()})
    assert [stored[name].dtype for name in ("large", "small", "vector")] == [torch.int8, dtype, dtype]
    restored = from_int8(stored)
    step = weight.float().abs().amax(1, keepdim=True) / 127
    assert ((restored["large"] - weight.float()).abs() <= 0.505 * step + 1e-12).all()
    assert_close(to_int8(restored), stored, rtol=0, atol=0)


def test_only_large_matrices_are_stored_in_8_bits(original, saved, expected):
    stored, weights = load_file(saved / "model.safetensors"), original.model.state_dict()
    rounded = {name for name, weight in stored.items() if weight.dtype == torch.int8}
    assert rounded == {ROUNDED, ROUNDED.replace("intermediate", "output")}
    assert all(torch.equal(stored[name], weights[name]) for name in weights.keys() - rounded)
    assert_close(expected, dict(weights), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "load", [PGChatModel.from_pretrained, AutoModel.from_pretrained, lambda path: load_pipeline(path).model]
)
def test_every_loader_gives_the_stored_weights_and_saves_them_unchanged(saved, expected, load, tmp_path):
    model = load(saved).cpu()
    assert_close(dict(model.state_dict()), expected, rtol=0, atol=0)
    model.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (saved / "model.safetensors").read_bytes()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_another_dtype_rounds_the_stored_weights_once(saved, expected, dtype):
    chat = load_pipeline(saved, dtype=dtype, device="cpu")
    assert_close(dict(chat.model.state_dict()), {k: v.to(dtype) for k, v in expected.items()}, rtol=0, atol=0)
    assert chat(SAMPLES[0])["grounded"]


def test_a_stored_file_loads_as_a_state_dict_as_trainer_resumes(original, saved, expected):
    model = PGChatModel(original.model.config)
    model.load_state_dict(load_file(saved / "model.safetensors"), False)
    assert_close(dict(model.state_dict()), expected, rtol=0, atol=0)


def test_an_export_holds_the_same_files_and_replies_alike_without_pgchat(saved, tmp_path):
    assert main(["export", "--model", str(saved), str(tmp_path / "repo")]) == 0
    for name in ("model.safetensors", "embedder.safetensors", "word_pieces.json", "processor_config.json"):
        assert (tmp_path / "repo" / name).read_bytes() == (saved / name).read_bytes(), name
    code = (
        "import json, transformers\n"
        "chat = transformers.pipeline('grounded-chat', model='repo', trust_remote_code=True, device='cpu')\n"
        "chat.save_pretrained('again')\n"
        f"print(json.dumps(chat({SAMPLES!r})))"
    )
    found = stranger.run(code, tmp_path / "repo" / "requirements.txt", tmp_path / "home", tmp_path)
    assert found == load_pipeline(saved, device="cpu")(SAMPLES)
    assert (tmp_path / "again/model.safetensors").read_bytes() == (saved / "model.safetensors").read_bytes()


def test_a_saved_pipeline_replies_as_it_did(tmp_path):
    chat = tiny_reader_chat(tmp_path, word_cost=0.01, calibration=[0.5, 0.1, 0.2, 0, 0, -1.0])
    chat.save_pretrained(tmp_path / "saved")
    assert load_pipeline(tmp_path / "saved", device="cpu")(SAMPLES) == chat(SAMPLES)


def test_a_pipeline_s_own_settings_are_stored_and_leave_its_processor_alone(saved, tmp_path):
    chat = load_pipeline(saved, min_confidence=0.75, quoting=False)
    chat.save_pretrained(tmp_path)
    stored = load_pipeline(tmp_path).processor
    assert (stored.min_confidence, stored.quoting) == (0.75, False)
    assert (chat.processor.min_confidence, chat.processor.quoting) == (0, True)


def edit_json(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def cut_off(path):
    os.truncate(path, path.stat().st_size // 2)


def without(name):
    return lambda path: save_file({k: v for k, v in load_file(path).items() if k != name}, path)


def with_another_piece(path):
    tokenizer = json.loads(path.read_text())
    tokenizer["model"]["vocab"]["another"] = len(tokenizer["model"]["vocab"])
    path.write_text(json.dumps(tokenizer))


EMBEDDER_FILES = ("embedder_config.json", "embedder.safetensors", "word_pieces.json")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        *((name, os.remove, f"has no {name}") for name in EMBEDDER_FILES),
        *((name, cut_off, f"{name} is damaged") for name in EMBEDDER_FILES),
        *((name, lambda path: path.write_text("[]"), f"{name} is damaged") for name in EMBEDDER_FILES),
        ("embedder_config.json", edit_json(hidden_size=32), "differ on embeddings.LayerNorm.bias"),
        ("embedder_config.json", edit_json(hidden_size="wide"), "embedder_config.json is damaged"),
        ("embedder.safetensors", without("embeddings.LayerNorm.bias"), "differ on embeddings.LayerNorm.bias"),
        ("word_pieces.json", with_another_piece, "more pieces"),
        ("model.safetensors", without(f"{ROUNDED}_scale"), f"differ on {ROUNDED}_scale"),
        ("config.json", edit_json(int8_storage=False), f"differ on {ROUNDED}_scale"),
        ("processor_config.json", edit_json(stock_replies=["Cheerio!"]), "'cheerio'"),
    ],
)
def test_damage_is_refused_in_one_line(saved, tmp_path, name, damage, message):
    damage(shutil.copytree(saved, tmp_path / "copy") / name)
    with pytest.raises((ValueError, FileNotFoundError), match=message) as caught:
        load_pipeline(tmp_path / "copy")
    assert "\n" not in str(caught.value)


def test_a_processor_without_an_embedder_is_refused_for_a_reader(original, saved, tmp_path):
    PGChatProcessor(original.processor.tokenizer).save_pretrained(shutil.copytree(saved, tmp_path / "copy"))
    with pytest.raises(ValueError, match="processor does not match its encoder"):
        load_pipeline(tmp_path / "copy")


def test_loading_prints_nothing(saved, tmp_path, capfd, caplog):
    bases = tiny_bases(tmp_path)
    capfd.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("transformers"), "propagate", True)
        PretrainedReader(bases.reader, Embedder.from_base(bases.embedder).transformer.config.vocab_size)
        load_pipeline(saved)(SAMPLES)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_a_base_model_of_another_kind_is_refused_and_not_left_random(tmp_path):
    bases, pieces = tiny_bases(tmp_path), bert_settings()["vocab_size"]
    GPT2Model(GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=9)).save_pretrained(tmp_path / "gpt2")
    edit_json(**bert_settings())(tmp_path / "gpt2" / "config.json")
    BertModel(BertConfig(**bert_settings())).save_pretrained(tmp_path / "bare")
    with pytest.raises(ValueError, match="not a BERT model"):
        Embedder.from_base(str(tmp_path / "gpt2"))
    with pytest.raises(FileNotFoundError, match=r"has no tokenizer\.json"):
        Embedder.from_base(str(tmp_path / "bare"))
    with pytest.raises(ValueError, match="not a BERT cross-encoder"):
        PretrainedReader(bases.embedder, pieces)
    with pytest.raises(ValueError, match="the embedder's word pieces"):
        PretrainedReader(bases.reader, pieces + 1)
