import json
from pathlib import Path

import pytest
from toys import read_jsonl, write_jsonl

from pgchat.cli.main import main
from pgchat.data_scripts.mix.clauses import answering_clause
from pgchat.data_scripts.mix.mixing import write_mix
from pgchat.recipes.recipe import Recipe

MILL = (
    "In the spring of 1840, the mill was sold to a baker from the coast, who ran it for thirty years; "
    "its wheel is now kept in the town museum, but only on loan."
)
PHRASES = Recipe.load("bundled").mix["phrases"]


@pytest.mark.parametrize(
    ("question", "answer", "clause"),
    [
        ("Who was the mill sold to?", "a baker", "the mill was sold to a baker from the coast."),
        (
            "When was the mill sold?",
            "1840",
            "In the spring of 1840, the mill was sold to a baker from the coast.",
        ),
        ("Where is the wheel?", "town museum", "its wheel is now kept in the town museum, but only on loan."),
    ],
)
def test_a_sentence_is_cut_to_the_clause_that_answers(question, answer, clause):
    assert answering_clause(MILL, answer, question) == clause


def test_a_subject_is_not_cut_off_from_its_verb():
    sentence = "The old stone mill on the river bank, which a baker bought in 1840, is now the town museum."
    assert answering_clause(sentence, "stone mill", "Which old building?") == sentence


def questions():
    for topic in range(40):
        sentences = [
            f"The {thing}{topic} was made by Maker{topic}x{thing}." for thing in ("bell", "gate", "roof")
        ]
        for thing, sentence in zip(("bell", "gate", "roof"), sentences, strict=True):
            row = {"history": [f"Whose is the {thing}{topic}?"], "answer": f"Maker{topic}x{thing}"}
            yield row | {
                "id": sentence,
                "title": str(topic),
                "document": " ".join(sentences),
                "response": sentence,
            }


def mixed(folder, rows, kinds):
    write_jsonl(folder / "in.jsonl", rows)
    write_mix(
        {"files": {"in.jsonl": kinds}, "phrases": PHRASES, "held_out_share": 0.25}, folder, folder / "out"
    )
    return [read_jsonl(folder / "out" / f"{split}.jsonl") for split in ("train", "validation")]


def test_each_kind_of_row_has_the_right_reply_and_topics_are_held_out_whole(tmp_path):
    kinds = dict.fromkeys("question follow_up keywords unanswerable overview more courtesy".split(), 20)
    train, validation = mixed(tmp_path, questions(), kinds)
    assert [row["kind"] for row in train] == [kind for kind in kinds for _ in range(20)]
    for row in train:
        page = " ".join(row["document"])
        if row["kind"] in ("question", "follow_up", "keywords"):
            assert row["answer"] in row["response"] and row["response"].rstrip(".") in page
            assert row["response"] not in row["history"]
        elif row["kind"] == "unanswerable":
            assert row["response"] in PHRASES["no_answer"]
        elif row["kind"] == "more":
            assert f"{row['history'][-2]} {row['response']}" in page
        assert len(row["history"]) % 2 == 1
    sentences = [
        {part for row in rows for part in row["document"] if "made by" in part}
        for rows in (train, validation)
    ]
    assert sentences[1] and not sentences[0] & sentences[1]


def test_a_chat_reply_is_kept_only_if_it_uses_its_fact_and_invents_nothing(tmp_path):
    replies = ["Yes, puffins dig burrows in cliffs.", "Puffins dig burrows in Iceland.", "I like them a lot."]
    row = {"history": ["Do puffins nest?"], "document": "Puffins dig burrows in grassy cliffs."}
    rows = [row | {"id": f"chat-{number}", "response": reply} for number, reply in enumerate(replies)]
    train, validation = mixed(tmp_path, rows, {"discussion": 8})
    assert [row["response"] for row in train + validation] == ["puffins dig burrows in cliffs."]


def test_small_talk_is_joined_to_greetings_and_farewells(tmp_path):
    row = {"id": "chat-0", "history": ["so . do i cook ?"], "document": "", "response": "you bake ."}
    train, validation = mixed(tmp_path, [row], {"greeted_talk": 4, "parting": 4})
    greeted, parting = train + validation
    assert greeted["history"][0] in PHRASES["greeting"] + PHRASES["wellbeing"]
    assert (greeted["history"][2:], greeted["response"]) == (["So . Do I cook ?"], "you bake .")
    assert parting["history"][:2] == ["So . Do I cook ?", "You bake ."]
    assert any(
        parting["history"][2] in PHRASES[kind] and parting["response"] in PHRASES[f"{kind}_reply"]
        for kind in ("thanks", "farewell", "identity")
    )


def test_the_command_reports_its_rows_and_overwrites_nothing(tmp_path, capsys):
    write_jsonl(tmp_path / "in.jsonl", questions())
    mix = {"files": {"in.jsonl": {"question": 8}}, "phrases": PHRASES, "held_out_share": 0.25}
    Path(tmp_path / "recipe.yaml").write_text(json.dumps({"mix": mix}))
    command = [
        "mix",
        str(tmp_path),
        "--recipe",
        str(tmp_path / "recipe.yaml"),
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(command) == 0
    counts = json.loads(capsys.readouterr().out)
    assert counts == {"train": {"in.jsonl: question": 8}, "validation": {"in.jsonl: question": 2}}
    assert main(command) == 1


@pytest.mark.parametrize(("change", "message"), [({"sead": 1}, "sead"), ({"phrases": {}}, "no `overview`")])
def test_a_wrong_mix_is_refused(tmp_path, change, message):
    write_jsonl(tmp_path / "in.jsonl", questions())
    mix = {"files": {"in.jsonl": {"overview": 1}}, "phrases": PHRASES, "held_out_share": 0}
    with pytest.raises(ValueError, match=message):
        write_mix(mix | change, tmp_path, tmp_path / "out")
