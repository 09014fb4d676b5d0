import json
import lzma
import random
import shutil
from collections import Counter

import pytest
import yaml
from toys import read_jsonl, write_jsonl

from pgchat.cli.main import main
from pgchat.data_scripts.mix.kinds import Kinds
from pgchat.data_scripts.mix.settings import MixSettings
from pgchat.data_scripts.mix.sources import read_rows
from pgchat.data_scripts.mix.variations import Variations, with_typo
from pgchat.recipes.recipe import Recipe
from pgchat.replies.results import DECLINING_REPLY

PHRASES = {
    "small_talk": [{"reply": "Bye!", "turns": ["Bye"]}],
    "openers": ["Hi,"],
    "overview": ["Sum up"],
    "more": ["Go on"],
}
KINDS = {
    "towns.jsonl.xz": {"question": 150, "off_topic": 20, "more": 20, "overview": 20, "small_talk": 20},
    "pages.jsonl": {"question": 20, "overview": 4},
    "talks.jsonl": {"remark": 40},
}


def sentences(town):
    return [f"T{town} is a small town by the sea.", f"Its mayor is M{town}.", f"It has {town} boats."]


def town(number):
    document, answer = " ".join(sentences(number)), sentences(number)[1]
    start = document.index(answer)
    labels = {"answers": [f"M{number}"], "evidence": [[start, start + len(answer)]], "response": f"M{number}"}
    asked = {"id": f"q{number}", "title": f"T{number}", "history": [f"Who leads T{number}?"]}
    return asked | {"document": document} | labels


def page_rows(source):
    for number, response in enumerate([f"The {source} opens at nine every day.", "", ""]):
        row = {"id": f"{source}-{number}", "history": [f"Question {number}"], "response": response}
        yield row | {
            "file": f"{source}/hours.md",
            "document": "unused",
            "answers": ["nine"] if response else [],
        }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    lines = "".join(json.dumps(town(number)) + "\n" for number in range(100, 160))
    (folder / "towns.jsonl.xz").write_bytes(lzma.compress(lines.encode()))
    for source in ("museum", "pool"):
        (pages := folder / "pages" / source).mkdir(parents=True)
        (pages / "hours.md").write_text(f"# Hours\n\nWelcome.\nThe {source} opens at nine every day.\n")
        (pages / "fees.md").write_text("It is free.\n")
    write_jsonl(folder / "pages.jsonl", [*page_rows("museum"), *page_rows("pool")])
    talks = [
        {"id": f"talk{number}-{turn}", "history": [f"I like T{number}"], "document": text, "response": "Nice"}
        for number in range(100, 130)
        for turn, text in enumerate(sentences(number))
    ]
    write_jsonl(folder / "talks.jsonl", talks)
    return folder


def mix(folder, out, files=KINDS):
    section = {"files": files, "phrases": PHRASES, "held_out_folders": ["pool"], "held_out_share": 0.25}
    recipe = out.with_suffix(".yaml")
    recipe.write_text(yaml.safe_dump({"mix": section | {"left_out": {"pool/hours.md": ["pool-2"]}}}))
    return main(["mix", str(folder), "--recipe", str(recipe), "--out", str(out)])


@pytest.fixture(scope="module")
def mixed(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("mix") / "out"
    assert mix(folder, out) == 0
    return out


def rows_of(mixed, prefix, split="train"):
    rows = [row for row in read_jsonl(mixed / f"{split}.jsonl") if row["id"].startswith(prefix)]
    assert rows
    return rows


def test_a_mix_is_repeatable_and_prints_what_it_wrote(folder, mixed, tmp_path, capsys):
    assert mix(folder, tmp_path / "again") == 0
    printed = json.loads(capsys.readouterr().out)
    for split, counts in printed.items():
        assert (tmp_path / "again" / f"{split}.jsonl").read_bytes() == (mixed / f"{split}.jsonl").read_bytes()
        assert counts == Counter(": ".join(row["id"].split("/")[:2]) for row in rows_of(mixed, "", split))
    asked = {f"{name}: {kind}": count for name, kinds in KINDS.items() for kind, count in kinds.items()}
    assert printed["train"] == asked


def test_no_document_is_in_both_splits(mixed):
    def texts(prefix, split):
        documents = (json.dumps(row["document"]) for row in rows_of(mixed, prefix, split))
        return {
            word for text in documents for word in text.split() if word in ("museum", "pool") or "M1" in word
        }

    for name in KINDS:
        train, held_out = texts(name, "train"), texts(name, "validation")
        assert train and held_out and train.isdisjoint(held_out)


def test_held_out_questions_keep_their_wording_and_ask_their_whole_folder(mixed):
    rows = sorted(rows_of(mixed, "pages.jsonl/question", "validation"), key=lambda row: row["id"])
    assert [(row["history"][-1], row["file"]) for row in rows] == [
        (f"Question {n}", "hours.md") for n in (0, 1)
    ]
    assert sorted(rows[0]["document"]) == ["fees.md", "hours.md"]


@pytest.mark.parametrize(("kind", "turn", "sentence"), [("more", "Go on", 2), ("overview", "Sum up", 0)])
def test_a_stock_request_gets_its_sentence(mixed, kind, turn, sentence):
    for row in rows_of(mixed, f"towns.jsonl.xz/{kind}"):
        assert (row["history"][-1], row["response"]) == (turn, sentences(row["id"][-3:])[sentence])


def test_questions_vary_but_keep_their_quote(mixed):
    rows = rows_of(mixed, "towns.jsonl.xz/question")
    for row in rows:
        assert row["response"] == sentences(row["id"][-3:])[1]
        assert row["history"][-1].endswith(f" T{row['id'][-3:]}?")
    assert {len(row["history"]) for row in rows} == {1, 3}
    assert 0 < sum("leads" not in row["history"][-1] for row in rows) < len(rows) / 4


def test_a_new_topic_may_follow_a_question_that_was_declined():
    rows = [
        {"topic": "pool", "history": ["When?"], "response": "At nine."},
        {"topic": "pool", "history": ["Who?"], "response": ""},
    ]
    vary = Variations(rows, MixSettings(files={}, phrases=PHRASES, new_topic_share=0.5), random.Random(0))
    earlier = {tuple(vary(row)["history"][:-1]) for row in rows * 50}
    assert earlier == {(), ("When?", "At nine."), ("Who?", DECLINING_REPLY)}


def test_an_off_topic_question_has_no_answer_in_its_document(mixed):
    for row in rows_of(mixed, "towns.jsonl.xz/off_topic"):
        assert row["response"] == "" and row["id"][-3:] not in row["document"]


def test_small_talk_and_remarks_have_their_intent(mixed):
    for row in rows_of(mixed, "towns.jsonl.xz/small_talk"):
        assert (row["history"][-1], row["response"], row["intent"]) == ("Bye", "Bye!", "small_talk")
    for row in rows_of(mixed, "talks.jsonl"):
        assert row["intent"] == "remark" and row["response"] in row["document"]
        assert (row["history"][0][-3:] in row["document"]) == bool(row["response"])


def test_a_typo_changes_one_place_inside_a_word():
    rng = random.Random(0)
    typed = {with_typo("Is it warm?", rng) for _ in range(2000)}
    mistyped = {
        f"w{a}{b}m" for letter in "abcdefghijklmnopqrstuvwxyz" for a, b in ((letter, "r"), ("a", letter))
    }
    assert typed == {f"Is it {word}?" for word in {"wrm", "wam", "waarm", "warrm", "wram", "wamr", *mistyped}}


def test_a_file_as_an_editor_saves_it_gives_the_same_rows(tmp_path):
    clean = write_jsonl(tmp_path / "clean.jsonl", [town(1), town(2), town(3) | {"agent_asks": True}])
    (saved := tmp_path / "[saved].jsonl").write_text(clean.read_text().replace("\n", "\r\n\r\n"), "utf-8-sig")
    assert read_rows(saved) == read_rows(clean) and len(read_rows(clean)) == 2


@pytest.mark.parametrize(
    ("name", "content", "kind", "message"),
    [
        ("rows.jsonl", None, "question", "rows.jsonl"),
        ("rows.jsonl", json.dumps(town(1)) + "\n{", "question", "rows.jsonl, line 2"),
        ("rows.jsonl", '{"history": ["Hi"], "document": "Text."}', "question", "line 1: it has no `id`"),
        ("rows.jsonl.xz", "plain text", "question", "rows.jsonl.xz: cut off or damaged"),
        ("rows.jsonl", json.dumps(town(1)), "riddle", "riddle"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_leaves_nothing(tmp_path, capsys, name, content, kind, message):
    if content:
        (tmp_path / name).write_text(content)
    assert mix(tmp_path, tmp_path / "out", {name: {kind: 1}}) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()


def test_rows_that_do_not_suit_their_folder_are_refused(folder, tmp_path, capsys):
    assert mix(folder, tmp_path / "out", {"pages.jsonl": {"off_topic": 1}}) == 1
    assert "off_topic rows need a single text" in capsys.readouterr().err
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("hours.md"))
    assert mix(tmp_path / "copy", tmp_path / "out") == 1
    assert "line 1: its file museum/hours.md is not among" in capsys.readouterr().err


def test_an_earlier_mix_is_not_overwritten(folder, mixed, capsys):
    assert mix(folder, mixed) == 1
    assert "already exists" in capsys.readouterr().err


def test_no_turn_of_the_bundled_mix_has_two_meanings():
    phrases = MixSettings(**Recipe.load("bundled").mix).phrases
    turns = [*phrases.overview, *phrases.more, *(turn for one in phrases.small_talk for turn in one.turns)]
    assert len(set(turns)) == len(turns)


def kinds_of(*rows):
    phrases = PHRASES | {"mentions": ["I love {}."]}
    settings = MixSettings.model_validate({"files": {}, "phrases": phrases})
    return Kinds(
        [row | {"id": "q", "topic": "t"} for row in rows], settings, random.Random(0), held_out=False
    )


def test_another_name_leaves_a_question_with_no_answer():
    tower = {"history": ["How old is the Clock Tower?"], "document": "The Clock Tower is new."}
    kinds = kinds_of(tower | {"response": "new"}, {"history": ["Who founded Bergen?"], "response": ""})
    made = [row for _ in range(20) if (row := kinds.other_name(kinds.rows[0]))]
    assert {(*row["history"], row["response"]) for row in made} == {("How old is the Bergen Tower?", "")}


def test_a_mention_is_a_remark_on_an_answer_in_words():
    row = {"history": ["What nests?"], "document": "Terns nest.", "response": "Terns nest."}
    kinds = kinds_of(row | {"answers": ["12", "terns"]}, row | {"answers": ["12"]})
    made, unsuited = map(kinds.mention, kinds.rows)
    assert (made["history"], made["response"], made["intent"]) == (["I love terns."], "Terns nest.", "remark")
    assert unsuited is None
