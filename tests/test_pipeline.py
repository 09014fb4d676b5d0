import gc
import json
import shutil

import datasets
import pytest
import torch
from toys import copy_task
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoProcessor, TextStreamer, pipeline

from pgchat import load_pipeline

SAMPLE = {"history": ["Hello, I am Zyxqor."], "document": "It belongs to Bob. The key is in McWhirr."}


@pytest.mark.parametrize("settings", [{}, {"num_beams": 1}, {"num_beams": 50, "num_clusters": 10}])
def test_a_tiny_model_learns_to_copy_unseen_words_from_both_sources(tiny_chat, settings):
    assert not {"zyxqor", "mcwhirr"} & set(tiny_chat.tokenizer.get_vocab())
    result = tiny_chat(SAMPLE, **settings)
    assert result["reply"] == "Welcome Zyxqor, look in McWhirr."
    sources = {word.strip(",."): span["source"] for span in result["spans"] for word in span["text"].split()}
    assert (sources["Welcome"], sources["Zyxqor"], sources["McWhirr"]) == ("generated", "history", "document")


def test_the_reply_follows_the_document(tiny_chat):
    other = SAMPLE | {"document": "The key is in Tavirush. It belongs to McWhirr."}
    assert tiny_chat(other)["reply"] == "Welcome Zyxqor, look in Tavirush."


def test_lists_datasets_and_iterators_give_each_row_s_own_reply_in_order(tiny_chat):
    rows = [*copy_task(1, 20), {"id": 20, "history": [], "document": "", "response": ""}]
    alone = [tiny_chat(row) for row in rows]
    assert [result["id"] for result in alone] == list(range(21))
    assert tiny_chat(rows, batch_size=8) == tiny_chat(datasets.Dataset.from_list(rows)) == alone
    assert list(tiny_chat(iter(rows))) == alone
    assert tiny_chat([]) == []


def test_the_auto_classes_give_the_pipeline_s_reply(tiny_checkpoint, tiny_chat):
    expected, processor = tiny_chat(SAMPLE), AutoProcessor.from_pretrained(tiny_checkpoint)
    inputs = processor(**SAMPLE, return_tensors="pt")
    for auto_class in (AutoModel, AutoModelForSeq2SeqLM):
        (result,) = processor.decode_replies(
            auto_class.from_pretrained(tiny_checkpoint).generate(**inputs), inputs
        )
        assert SAMPLE | result == expected
    assert pipeline("grounded-chat", model=str(tiny_checkpoint), trust_remote_code=True)(SAMPLE) == expected


def test_settings_reach_the_search(tiny_checkpoint):
    chat = load_pipeline(tiny_checkpoint, max_new_tokens=2, num_beams=1)
    assert chat(SAMPLE)["reply"] == "Welcome Zyxqor"
    assert chat(SAMPLE, max_new_tokens=1)["reply"] == "Welcome"
    chat = load_pipeline(tiny_checkpoint, num_beams=8, num_clusters=4, dtype=torch.float64)
    assert chat.model.dtype == torch.float64
    assert len(chat(SAMPLE, do_sample=True, with_candidates=True)["candidates"]) == 1
    with pytest.raises(ValueError, match="num_beam"):
        load_pipeline(tiny_checkpoint, num_beam=3)


def test_streamers_and_bans_know_copied_words(tiny_chat, capsys):
    inputs = tiny_chat.processor(**SAMPLE)
    tokenizer = tiny_chat.processor.tokenizer_for(inputs)
    tiny_chat(SAMPLE, num_beams=1, streamer=TextStreamer(tokenizer, skip_special_tokens=True))
    assert capsys.readouterr().out == "Welcome zyxqor, look in mcwhirr.\n"
    reply = tiny_chat(SAMPLE, bad_words_ids=tokenizer(["McWhirr"])["input_ids"])["reply"]
    assert reply.startswith("Welcome Zyxqor") and "McWhirr" not in reply


@pytest.mark.parametrize("beams", [1, 4])
def test_a_forced_opening_is_part_of_the_reply(tiny_chat, beams):
    opening = tiny_chat.processor.tokenizer_for(tiny_chat.processor(**SAMPLE))("Welcome Bob,")["input_ids"]
    result = tiny_chat(SAMPLE, num_beams=beams, decoder_input_ids=torch.tensor([[2, *opening]]))
    assert result["reply"].startswith("Welcome Bob, look in")
    assert result["spans"][1] == {"text": "Bob", "source": "document", "start": 14, "end": 17}


def test_an_earlier_run_s_scores_and_a_misnamed_document_do_not_slip_through(tiny_chat):
    assert "response_log_prob" not in tiny_chat(SAMPLE | {"response_log_prob": -1.0})
    for name in ("Document", "context"):
        with pytest.raises(ValueError, match=f"'{name}' must be named"):
            tiny_chat({"history": "Hi", name: "Text."})


def newer(text):
    return json.dumps(json.loads(text) | {"format_version": 3}).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda content: content[:-9], "damaged"),
        ("vocab.txt", lambda content: content[:30], "damaged"),
        ("idf.json", lambda content: content[:9], "damaged"),
        ("config.json", newer, "upgrade pgchat"),
        ("processor_config.json", newer, "upgrade pgchat"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused(tiny_checkpoint, tmp_path, name, damage, message):
    folder = shutil.copytree(tiny_checkpoint, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        load_pipeline(folder)


def test_a_reply_leaves_no_tensor_for_the_cycle_collector(tiny_chat):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        tiny_chat(SAMPLE)
        gc.collect()
        assert not [item for item in gc.garbage if isinstance(item, torch.Tensor)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_whoever_can_read_a_saved_config_can_read_the_weights(tiny_chat, tmp_path):
    tiny_chat.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "config.json").stat().st_mode
