import pytest

from pgchat.text.samples import document_names, document_parts
from pgchat.text.turns import message_text, read_turns


def said(role, content):
    return {"role": role, "content": content}


def speakers(history):
    return [(turn.text, turn.is_user) for turn in read_turns(history)]


def test_strings_alternate_and_end_with_the_user():
    assert speakers(["a", "", "c", "d"]) == [("a", False), ("", True), ("c", False), ("d", True)]
    assert speakers("a") == [("a", True)] and speakers(None) == []


def test_roles_count_and_offsets_lead_back_to_the_message():
    parts = [{"type": "text", "text": "Two"}, {"type": "image_url", "image_url": {}}, {"text": "parts"}]
    history = [
        said("System", "Be brief."),
        said("user", "Hi"),
        said("developer", "No jokes."),
        said("assistant", None),
        said("tool", {"result": 1}),
        said("USER", parts),
        said("assistant", "Hello"),
    ]
    assert speakers(history) == [("Hi\nTwo\nparts", True), ("Hello", False)]
    turn = read_turns(history)[0]
    assert [turn.locate(offset) for offset in (0, 2, 3, 7)] == [(1, 0), (1, 2), (5, 0), (5, 4)]
    assert message_text(history[5]) == "Two\nparts"


def test_named_speakers_change_sides_when_the_name_changes():
    history = [said("Ann", "a"), said("Bob", "b"), said("Ann", "c"), said("Ann", "d")]
    assert speakers(history) == [("a", True), ("b", False), ("c\nd", True)]


@pytest.mark.parametrize(
    "message", [5, None, {"role": "user"}, said("user", 5), said("user", [{"type": "text"}])]
)
def test_a_message_that_is_not_text_is_refused(message):
    with pytest.raises(ValueError, match="`history` must be text"):
        read_turns([message])


def test_only_a_mapping_names_its_documents():
    named = {"b.md": "B", "a.md": "A"}
    assert (document_parts(named), document_names(named)) == (["B", "A"], ["b.md", "a.md"])
    assert document_names(["A", "B"]) == [None, None] and document_names(None) == []
    with pytest.raises(ValueError, match="mapping from name to text, but holds 5"):
        document_parts({"a.md": 5})
