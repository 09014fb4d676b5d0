"""A `history` of strings or chat messages as turns, each with its speaker."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from .samples import MAX_TURNS, History, as_list, check_length, is_list

_IGNORED_ROLES = frozenset({"system", "developer", "tool", "function"})
_USER_ROLES = frozenset({"user", "human", "customer"})
_ASSISTANT_ROLES = frozenset({"assistant", "ai", "agent", "bot", "chatbot", "gpt", "model"})
_TEXT_PARTS = ("text", "input_text", "output_text")


class Turn(NamedTuple):
    """One speaker's consecutive messages, joined by line feeds."""

    text: str
    is_user: bool
    messages: tuple[int, ...]  # each message's index in the history as it was given
    starts: tuple[int, ...]  # where each message starts in `text`

    def locate(self, offset: int) -> tuple[int, int]:
        """The index of the message that holds `text[offset]`, and the offset in that message's text."""
        position = bisect_right(self.starts, offset) - 1
        return self.messages[position], offset - self.starts[position]


class _Message(NamedTuple):
    number: int
    text: str
    role: str | None


def read_turns(history: History) -> list[Turn]:
    """The turns, oldest first. System, developer and tool messages are none, nor is one with no text.

    Plain strings alternate and end with the user's. So do speakers whose roles are only names, such as "Ann".
    """
    messages = _messages(history)
    turns = []
    speakers = zip(_are_users(messages), messages, strict=True)
    for is_user, group in groupby(speakers, key=lambda pair: pair[0]):
        numbers, texts, _ = zip(*(message for _, message in group), strict=True)
        starts = accumulate((len(text) + 1 for text in texts[:-1]), initial=0)
        turns.append(Turn("\n".join(texts), is_user, numbers, tuple(starts)))
    return turns


def message_text(message: Any) -> str:
    """The text that a turn's offsets refer to. Text parts are joined by line feeds, and others left out."""
    if isinstance(message, str):
        return message
    if isinstance(message, Mapping) and ("content" in message or "tool_calls" in message):
        content = message.get("content")
        if content is None or isinstance(content, str):
            return content or ""
        if is_list(content):
            return "\n".join(text for text in map(_part_text, content) if text)
    raise ValueError(f"a turn of `history` must be text or a message with text content, not {message!r:.80}")


def _part_text(part: Any) -> str:
    if isinstance(part, Mapping) and part.get("type") not in (None, *_TEXT_PARTS):
        return ""
    text = part.get("text") if isinstance(part, Mapping) else part
    if not isinstance(text, str):
        raise ValueError(f"a part of a message in `history` must be text or have `text`, not {part!r:.80}")
    return text


def _messages(history: History) -> list[_Message]:
    given = as_list(history, "history")
    if len(given) > MAX_TURNS:
        raise ValueError(f"`history` has {len(given):,} turns, over the limit of {MAX_TURNS:,}")
    messages = []
    for number, message in enumerate(given):
        role = message.get("role") if isinstance(message, Mapping) else None
        role = None if role is None else str(role).strip().casefold()
        if role not in _IGNORED_ROLES:
            text = message_text(message)
            # An empty string holds its speaker's place, as nothing else says who speaks.
            if text or role is None:
                messages.append(_Message(number, text, role))
    check_length(sum(len(message.text) for message in messages), "`history`")
    return messages


def _are_users(messages: list[_Message]) -> list[bool]:
    """Work back from the end: without a known role, a change of speaker is a change of side."""
    are_users, is_user, later_role = [], False, None
    for message in reversed(messages):
        if message.role in _USER_ROLES or message.role in _ASSISTANT_ROLES:
            is_user = message.role in _USER_ROLES
        elif message.role is None or message.role != later_role:
            is_user = not is_user
        are_users.append(is_user)
        later_role = message.role
    return are_users[::-1]


def history_turns(history: History) -> list[str]:
    """The text of each turn, oldest first."""
    return [turn.text for turn in read_turns(history)]
