import json
import shutil

import kenlm
import pytest
from toys import copy_task, write_jsonl

from pgchat import load_pipeline
from pgchat.cli.main import main
from pgchat.generation.dull_filter import Candidate
from pgchat.recipes.recipe import FilterSettings
from pgchat.training.filter_fitting import fit_filter, plain_beam_replies

DULL = ["i do n't know what you mean .", "i have no idea what you mean .", "i think it is good .", "me too ."]
LONG_DULL = Candidate(
    "i think it is good . i have no idea what you mean . me too . i do n't know .".split(), -20
)
SHORT_DULL = Candidate(DULL[0].split(), -6)
INFORMATIVE = Candidate(["puffins", "nest", "."], -5)


def fitted(**settings):
    return fit_filter([[reply.split() for reply in DULL]] * 5, FilterSettings(**settings))


def test_the_paper_s_rule_takes_the_first_under_the_threshold_or_else_the_least_dull():
    dull_filter, candidates = fitted(rule="threshold"), [SHORT_DULL, INFORMATIVE, LONG_DULL]
    short, informative, long = (dull_filter.score(candidate.words) for candidate in candidates)
    assert short > informative > long
    for threshold, choice in ((short + 0.1, 0), (short, 1), (informative, 2), (long - 1, 2)):
        dull_filter.threshold = threshold
        assert dull_filter.choose(candidates) == choice


def test_by_default_a_short_informative_reply_beats_a_long_dull_one():
    candidates = [LONG_DULL, SHORT_DULL, INFORMATIVE]
    assert fitted().choose(candidates) == 2
    assert fitted().choose(candidates, "threshold") == 0
    assert fitted(weight=0.0).choose(candidates) == 1


def test_a_fitted_threshold_rejects_unseen_replies_of_the_same_kind():
    replies = [[f"i like {thing} a lot .".split()] for thing in range(40)]
    dull_filter = fit_filter(replies, FilterSettings())
    assert dull_filter.score("i like zebras a lot .".split()) == pytest.approx(dull_filter.threshold, abs=0.3)
    assert dull_filter.score("zebras sleep standing up , often .".split()) < dull_filter.threshold - 1
    assert fit_filter(replies, FilterSettings(threshold=-35.0)).threshold == -35


def test_a_fitted_filter_applies_wherever_text_is_returned(tiny_checkpoint, tmp_path, capsys):
    folder = shutil.copytree(tiny_checkpoint, tmp_path / "model")
    samples = write_jsonl(tmp_path / "validation.jsonl", copy_task(3, 20))
    command = ["fit-filter", str(samples), "--model", str(folder), "--rule", "threshold", "--threshold=-99"]
    assert main([*command, "--top-n", "1"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "rule": "threshold",
        "threshold": -99,
        "weight": 0.5,
        "samples": 20,
    }

    chat, sample = load_pipeline(folder), next(copy_task(4, 1))
    result = chat(sample, with_candidates=True)
    scorer = kenlm.Model(str(folder / "dull_replies.arpa"))
    least_dull = min((" ".join(candidate["words"]) for candidate in result["candidates"]), key=scorer.score)
    assert result["reply"].lower().replace(" ", "") == least_dull.replace(" ", "")
    assert (
        result["reply"]
        != chat(sample, dull_filter="off")["reply"]
        == load_pipeline(tiny_checkpoint)(sample)["reply"]
    )

    inputs = chat.processor(sample["history"], sample["document"]).to(chat.device)
    assert chat.processor.decode_replies(chat.model.generate(**inputs), inputs)[0]["reply"] == result["reply"]
    chat.save_pretrained(tmp_path / "copy")
    assert load_pipeline(tmp_path / "copy")(sample)["reply"] == result["reply"]

    assert main(command) == 1
    assert "already has a filter" in capsys.readouterr().err
    (folder / "dull_replies.arpa").unlink()
    with pytest.raises(OSError, match=r"dull_replies\.arpa"):
        load_pipeline(folder)


def test_the_filter_holds_no_word_that_was_only_copied(tiny_chat):
    samples = [{"history": "Hello, I am Zyxqor.", "document": "The key is in ann@example.org."}] * 6
    assert "Zyxqor" in tiny_chat(samples[0])["reply"]
    arpa = fit_filter(plain_beam_replies(tiny_chat, samples, 3), FilterSettings()).arpa.decode()
    assert "welcome" in arpa and "zyxqor" not in arpa and "example.org" not in arpa
