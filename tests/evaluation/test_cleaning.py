import pytest

from pgchat.evaluation.cleaning import clean


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("Hello,  World!", "hello , world !"),
        ("I won't, you CAN'T, she doesn't", "i will n't , you can n't , she does n't"),
        ("It's what we'd've said", "it 's what we 'd 've said"),
        ("see:https://example.org/a_b now", "see : __url__ now"),
        ("a [ tall tower ] ( http://example.org ) here", "a tall tower here"),
        ("well-known café_bar\n#1", "well known caf bar 1"),
        ("— * —", ""),
    ],
)
def test_clean(text, cleaned):
    assert clean(text) == cleaned
