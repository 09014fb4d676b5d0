import json
import re
import shutil
import sys
import threading
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

import huggingface_hub
import pytest
import stranger
import torch
from huggingface_hub import ModelCard
from loopback_hub import TOKEN, LoopbackHub
from packaging.requirements import Requirement
from toys import copy_task, write_jsonl
from transformers import AutoModel, AutoModelForCausalLM, GPT2Config
from transformers.dynamic_module_utils import check_imports, check_python_requirements

from pgchat import cluster_beam_search, load_pipeline
from pgchat.cli.main import main
from pgchat.hub.card import CardOptions, model_card
from pgchat.hub.requirements import KENLM_REQUIREMENTS, SEARCH_REQUIREMENTS, model_requirements
from pgchat.recipes.recipe import Recipe
from pgchat.training.checkpoints import read_progress

SAMPLES = list(copy_task(5, 3))
SEARCH = {"num_beams": 6, "num_clusters": 3, "num_return_sequences": 3, "max_new_tokens": 6}
EVERY_OPTION = """
data: {retrieval: latest_turn}
model: {embedding_size: 16, hidden_size: 8, attention_size: 8, match_features: true, span_continuation: true}
training: {batch_size: 32, learning_rate: 0.05, max_steps: 12, saved_dtype: float16}
generation: {num_beams: 6, num_clusters: 2, min_new_tokens: 3, max_new_tokens: 8}
choice: {candidates: faithful}
"""
BASE_CARD = """---
license: cc-by-4.0
datasets: [owner/keys]
---
# Key finder

```sh
## Data: not a heading
```

## Data and licences

The Keys corpus, under CC-BY-4.0.

### Details

Cite the corpus.

## Speed

Very fast.
"""
PROMPT = [[5, 6, 7]]
OPTIONS_STORED = {"retrieval": "latest_turn", "with_cues": True, "candidates": "faithful"}
COMMON = f"""
import json, os, re, torch
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers import AutoProcessor, AutoTokenizer, pipeline
samples, found, trusted = {SAMPLES!r}, {{}}, {{"trust_remote_code": True}}
MANUAL = {str(Path(__file__).parents[2] / "docs" / "hub.md")!r}

def piped(repo):
    return pipeline("grounded-chat", model=repo, **trusted)

def searched(gpt2, repo):
    model = AutoModelForCausalLM.from_pretrained(gpt2)
    return model.generate(torch.tensor({PROMPT}), custom_generate=repo, **trusted, **{SEARCH}).tolist()
"""
OFFLINE = """
processor = AutoProcessor.from_pretrained("run", **trusted)
for auto in (AutoModel, AutoModelForSeq2SeqLM):
    model, found[auto.__name__] = auto.from_pretrained("run", **trusted), []
    for sample in samples:
        inputs = processor(history=sample["history"], document=sample["document"], return_tensors="pt")
        found[auto.__name__] += [sample | processor.decode_replies(model.generate(**inputs), inputs)[0]]
found["ids"] = AutoTokenizer.from_pretrained("run", **trusted)("Welcome, Zyxqor!")["input_ids"]
chat = piped("run")
found["pipeline"] = chat(samples)

chat.model.save_pretrained("parts of the pipeline")
chat.save_pretrained("again")
found["saved again"] = piped("again")(samples)
model.save_pretrained("parts")
processor.save_pretrained("parts")
found["saved in parts"] = piped("parts")(samples)
assert AutoTokenizer.from_pretrained("parts", **trusted)("Welcome, Zyxqor!")["input_ids"] == found["ids"]

found["matching"] = piped("matching")(samples)

sys.path.insert(0, "exported")
from handler import EndpointHandler
found["handler"] = EndpointHandler("exported")({"inputs": samples})
os.symlink("exported", "my-bot")
exec(re.search("```python(.*?)```", open(MANUAL).read(), re.S)[1], example := {})
found["manual"] = [example["sample"], example["result"]]
os.chdir("exported")
exec(re.search("```python(\\nfrom handler.*?)```", open(MANUAL).read(), re.S)[1], example := {})
found["manual's handler"] = example["result"]["facts"]
os.chdir("..")
example = {}
exec(re.search("```python(.*?)```", open("exported/README.md").read(), re.S)[1], example)
found["card"] = example["result"]["reply"]
found["search"] = searched("gpt2", "search")
"""
# In the same process, since importing the libraries takes longer than all the rest.
THEN_ONLINE = """
import huggingface_hub
huggingface_hub.constants.HF_HUB_OFFLINE = False
chat = piped("owner/model")
found["pushed"] = chat(samples)
from huggingface_hub import ModelCard
task = ModelCard.load("owner/model").data.pipeline_tag
found["the Hub's snippet"] = pipeline(task, model="owner/model", trust_remote_code=True)(samples)
found["pushed search"] = searched("gpt2", "owner/search")
chat.push_to_hub("owner/again")
found["pushed again"] = piped("owner/again")(samples)

import site
site.main()  # as if pgchat were installed now
from pgchat import load_pipeline
from pgchat.cli.main import main
chat = load_pipeline("owner/model")
assert {type(part).__module__.split(".")[0] for part in (chat, chat.model, chat.processor)} == {"pgchat"}
found["load_pipeline"] = chat(samples)
assert main(["export", "from the hub", "--model", "owner/model"]) == 0
assert main("train --init-from owner/base --data data --out first --max-steps 1".split()) == 0
print(json.dumps(found))
"""


def pgchat(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def desk(tiny_checkpoint, tmp_path_factory):
    """A run with a filter that changes its replies, its exports, a run with every option, a tiny GPT-2."""
    desk = tmp_path_factory.mktemp("desk")
    (desk / "options.yaml").write_text(EVERY_OPTION)
    recipe, samples = ["--recipe", desk / "options.yaml"], write_jsonl(desk / "few.jsonl", copy_task(1, 100))
    assert pgchat("prepare", "files", samples, *recipe, "--out", desk / "data", "--num-proc", 1) == 0
    assert pgchat("train", *recipe, "--data", desk / "data", "--out", desk / "matching") == 0
    run = shutil.copytree(tiny_checkpoint, desk / "run")
    validation = write_jsonl(run / "validation.jsonl", copy_task(3, 20))
    assert pgchat("fit-filter", validation, "--model", run, "--rule", "threshold", "--threshold=-99") == 0
    (desk / "scores.json").write_text(json.dumps({"bleu4": 0.25, "nist4": 1.5, "intervals": {}}))
    card = ["--results", desk / "scores.json", "--dataset", "keys", "--license", "mit"]
    assert pgchat("export", desk / "exported", "--model", run, *card) == 0
    assert pgchat("export", desk / "search", "--custom-generate") == 0
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    config = GPT2Config(**sizes, bos_token_id=1, eos_token_id=1, pad_token_id=0)
    AutoModelForCausalLM.from_config(config).save_pretrained(desk / "gpt2")
    return desk


@pytest.fixture(scope="module")
def expected(desk):
    chat = load_pipeline(desk / "run", device="cpu")
    assert chat(SAMPLES) != chat(SAMPLES, dull_filter="off")
    return chat(SAMPLES)


@pytest.fixture(scope="module")
def expected_search(desk):
    model, prompt = AutoModelForCausalLM.from_pretrained(desk / "gpt2"), torch.tensor(PROMPT)
    clustered = model.generate(prompt, custom_generate=cluster_beam_search, **SEARCH).tolist()
    plain = model.generate(prompt, custom_generate=cluster_beam_search, **SEARCH | {"num_clusters": 1})
    assert clustered != plain.tolist()
    return clustered


@pytest.fixture(scope="module")
def found(desk, hub):
    """What someone without pgchat gets from the folders, offline, and then from the pushed repos."""
    assert pgchat("push", "owner/model", "--model", desk / "run") == 0
    assert pgchat("push", "owner/search", "--custom-generate", "--public") == 0
    assert pgchat("push", "owner/base", "--model", base_with_a_card(desk, desk / "base")) == 0
    settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
    requirements = desk / "exported" / "requirements.txt"
    return stranger.run(COMMON + OFFLINE + THEN_ONLINE, requirements, desk / "caches", desk, **settings)


@pytest.fixture(scope="module")
def hub():
    """Enough to push. The clients fix their download address at import, so downloads need a new process."""
    with LoopbackHub() as server, pytest.MonkeyPatch.context() as monkeypatch:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "way", ["AutoModel", "AutoModelForSeq2SeqLM", "pipeline", "saved again", "saved in parts"]
)
def test_a_run_replies_the_same_offline_and_without_pgchat(found, expected, way):
    assert found[way] == expected


def test_a_run_with_match_features_replies_the_same_without_pgchat(desk, found):
    chat = load_pipeline(desk / "matching", device="cpu")
    assert chat.processor.to_dict().items() >= OPTIONS_STORED.items()
    assert found["matching"] == chat(SAMPLES)


def test_the_tokenizer_loads_without_pgchat(found, tiny_chat):
    assert found["ids"] == tiny_chat.tokenizer("Welcome, Zyxqor!")["input_ids"]


def test_the_endpoint_handler_gives_whole_results_without_the_request(found, expected):
    requests = [{"history": sample["history"], "document": sample["document"]} for sample in SAMPLES]
    assert not any(result.keys() & requests[0].keys() for result in found["handler"])
    assert [request | result for request, result in zip(requests, found["handler"], strict=True)] == expected


def test_the_manual_s_example_gives_the_package_s_reply(desk, found):
    sample, result = found["manual"]
    assert sample | result == load_pipeline(desk / "run", device="cpu")(sample)


def test_the_exported_search_is_the_package_s(found, expected_search):
    assert found["search"] == found["pushed search"] == expected_search


def test_the_card_claims_nothing_from_a_recipe_that_the_model_lacks(tiny_chat, tmp_path):
    Recipe.load("bundled").save(tmp_path / "recipe.yaml")
    text = model_card(tiny_chat, tmp_path, "mine", CardOptions()).text
    assert "candidates: all" in text and "match_features: false" in text and "squad" not in text


def test_the_card_has_the_run_s_settings_results_and_replies(desk, found):
    card, chat = ModelCard.load(desk / "exported" / "README.md"), load_pipeline(desk / "run", device="cpu")
    assert f'print(result["reply"])  # {found["card"]}\n' in card.text
    assert "learning_rate: 0.02" in card.text and "rule: threshold" in card.text
    assert "# exported\n" in card.text and "| keys | test | bleu4 | 0.25 |" in card.text
    assert card.data.license == "mit"
    assert {
        (r.dataset_name, r.dataset_split, r.metric_type, r.metric_value) for r in card.data.eval_results
    } == {
        ("keys", "validation", "perplexity", round(read_progress(desk / "run").best_perplexity, 4)),
        ("keys", "test", "bleu4", 0.25),
        ("keys", "test", "nist4", 1.5),
    }
    assert len(card.data["widget"]) == 3
    for example in card.data["widget"]:
        document, _, question = example["text"].rpartition("\n\n")
        assert example["output"]["text"] == chat({"history": question, "document": document})["reply"]


def test_an_edited_card_survives_and_settings_given_as_flags_are_stored(desk, tmp_path):
    source = shutil.copytree(desk / "exported", tmp_path / "edited")
    with (source / "README.md").open("a") as file:
        file.write("\nTrained on our own keys.\n")
    flags = ["--num-beams", 1, "--max-new-tokens", 1, "--dull-filter", "off"]
    examples = write_jsonl(tmp_path / "examples.jsonl", SAMPLES[:1])
    assert pgchat("export", tmp_path / "short", "--model", source, "--examples", examples, *flags) == 0
    chat, card = load_pipeline(tmp_path / "short"), ModelCard.load(tmp_path / "short" / "README.md")
    assert (chat(SAMPLES[0])["reply"], chat.processor.dull_filter) == ("Welcome", None)
    assert [example["output"]["text"] for example in card.data["widget"]] == ["Welcome"]
    assert "our own keys" in card.text and 'repo = "short"' in card.text
    assert (card.data.license, len(card.data.eval_results)) == ("mit", 3)


def test_requirements_name_what_the_code_imports(desk):
    lines = (desk / "exported" / "requirements.txt").read_text().split()
    assert {f"{name}=={version(name)}" for name in ("spacy", "transformers")} <= set(lines)
    assert tuple(line for line in lines if "kenlm" in line) == KENLM_REQUIREMENTS
    assert not re.search(r"pgchat|gradio|datasets|\+", " ".join(lines))
    imported = model_requirements(desk / "search" / "custom_generate", has_filter=False)
    assert [Requirement(line).name for line in imported] == [
        Requirement(line).name for line in SEARCH_REQUIREMENTS
    ]


def test_a_model_without_a_filter_needs_no_kenlm(desk, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert pgchat("export", tmp_path / "plain", "--model", desk / "matching") == 0
    assert "kenlm" not in (tmp_path / "plain" / "requirements.txt").read_text()
    for module in (tmp_path / "plain").glob("*.py"):
        check_imports(module)


@pytest.mark.parametrize(
    ("installed", "is_accepted"), [("5.24.0", False), ("5.24.1", True), ("5.26.0", True)]
)
def test_the_exported_search_accepts_the_supported_transformers(desk, monkeypatch, installed, is_accepted):
    monkeypatch.setattr(
        "importlib.metadata.version", lambda name: installed if name == "transformers" else version(name)
    )
    with nullcontext() if is_accepted else pytest.raises(ImportError, match="transformers>="):
        check_python_requirements(str(desk / "search"), "custom_generate/requirements.txt")


def test_the_hub_s_other_snippet_loads_the_model_with_a_device_map(desk, expected):
    chat = load_pipeline(desk / "exported", device="cpu")
    chat.model = AutoModel.from_pretrained(desk / "exported", device_map="auto").cpu()
    assert chat(SAMPLES) == expected


def test_the_card_warns_of_the_stock_endpoint_container_and_the_manual_s_alternative_runs(desk, found):
    assert "container is reported not to start" in (desk / "exported" / "README.md").read_text()
    assert found["manual's handler"] == ["Ada Vance built the tower."]


def base_with_a_card(desk, folder):
    shutil.copytree(desk / "matching", folder)
    (folder / "README.md").write_text(BASE_CARD)
    return folder


def fine_tune(desk, base, out):
    assert pgchat("train", "--init-from", base, "--data", desk / "data", "--out", out, "--max-steps", 1) == 0
    return out


def test_a_fine_tuned_model_is_pushed_with_its_base_s_licence_and_credits(desk, hub, found, tmp_path):
    first = desk / "first"
    second = fine_tune(desk, first, tmp_path / "second")
    for run in (first, second):
        assert pgchat("push", f"owner/{run.name}", "--model", run) == 0
        card = ModelCard(hub.repos[f"owner/{run.name}"].files["README.md"].decode())
        assert (card.data.license, card.data.base_model) == ("cc-by-4.0", "owner/base")
        assert card.data.datasets == ["owner/keys"]
        assert all(text in card.text for text in ('"owner/base"', "The Keys corpus", "Cite the corpus"))
        assert not any(text in card.text for text in ("Very fast", "not a heading", str(desk.parent)))


def test_a_base_in_a_folder_may_go_and_its_licence_is_stated_under_another(desk, tmp_path):
    base = base_with_a_card(desk, tmp_path / "base")
    run = fine_tune(desk, base, tmp_path / "run")
    shutil.rmtree(base)
    assert pgchat("export", tmp_path / "once", "--model", run, "--license", "mit") == 0
    assert pgchat("export", tmp_path / "twice", "--model", tmp_path / "once") == 0
    card = ModelCard.load(tmp_path / "twice" / "README.md")
    assert (card.data.license, card.data.base_model) == ("mit", None)
    assert card.text.count('fine-tuned from "Key finder", whose licence is `cc-by-4.0`') == 1


@pytest.mark.parametrize("way", ["pushed", "the Hub's snippet", "pushed again", "load_pipeline"])
def test_a_pushed_repo_replies_the_same(found, expected, way):
    assert found[way] == expected


def test_a_push_is_private_and_holds_only_the_model(desk, hub, found):
    private = [hub.repos[f"owner/{name}"].is_private for name in ("model", "again", "search")]
    assert private == [True, True, False]
    files = hub.repos["owner/model"].files
    others = "README.md requirements.txt model.safetensors vocab.txt dull_replies.arpa".split()
    assert {name for name in files if not name.endswith((".py", ".json"))} == set(others)
    assert not any(str(desk.parent).encode() in content for content in files.values())
    assert b'repo = "owner/model"' in files["README.md"]
    assert "learning_rate: 0.02" in (desk / "from the hub" / "README.md").read_text()


def test_a_repo_is_overwritten_only_when_asked_and_loses_its_old_filter(desk, hub, capsys):
    command = ["push", "owner/twice", "--model", desk / "run"]
    assert pgchat(*command) == 0
    assert capsys.readouterr().out == f"{hub.url}/owner/twice\n"
    assert pgchat(*command, "--dull-filter", "off") == 1
    assert "owner/twice already exists; --overwrite" in capsys.readouterr().err
    assert "dull_replies.arpa" in hub.repos["owner/twice"].files
    assert pgchat(*command, "--dull-filter", "off", "--overwrite") == 0
    assert "dull_replies.arpa" not in hub.repos["owner/twice"].files


def test_a_space_is_pushed_as_one(desk, hub):
    assert pgchat("push", "owner/demo", "--space", "--model", desk / "run") == 0
    space = hub.repos["owner/demo"]
    assert (space.settings["type"], space.settings["sdk"], space.is_private) == ("space", "docker", True)
    assert {"app.py", "model/model.safetensors"} <= space.files.keys()


def test_a_refused_token_gets_one_line(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert pgchat("push", "owner/refused", "--custom-generate") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "hf auth login" in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--model", "run"], "run already exists"),
        (
            ["new", "--model", "run", "--results", "run/config.json"],
            "not the output of `pgchat evaluate --json`",
        ),
        (["new", "--custom-generate", "--num-beams", "3"], "--num-beams does not apply"),
    ],
)
def test_a_bad_export_leaves_nothing(desk, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(desk)
    before = set(desk.iterdir())
    assert pgchat("export", *arguments) == 1
    assert message in capsys.readouterr().err
    assert set(desk.iterdir()) == before
