"""Chat exports, with one message to a row, as samples of one side's replies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..samples.files import Sample, read_samples

# Every sample repeats its history, so without a limit a long conversation would take quadratic space.
_MAX_HISTORY_TURNS = 100
_SPEAKERS_SHOWN = 10


class Message(NamedTuple):
    conversation: str
    speaker: str
    text: str
    document: Any


def is_chat_export(path: Path, columns: Mapping[str, str]) -> bool:
    names = {name.strip().casefold() for name in next(read_samples(path, (), columns), {})}
    return "history" not in names and names >= {"speaker", "text"}


def check_speakers(paths: Sequence[Path], columns: Mapping[str, str], speakers: Sequence[str]) -> None:
    """Refuse no choice of speaker, or one who never speaks, and say who does."""
    counts = Counter(message.speaker for path in paths for message in _messages(path, columns))
    unknown = [speaker for speaker in speakers if speaker not in counts]
    if unknown or not speakers:
        problem = f"no message is from {unknown[0]!r}" if unknown else "a chat export needs --speaker"
        shown = ", ".join(f"{name!r} ({count})" for name, count in counts.most_common(_SPEAKERS_SHOWN))
        raise ValueError(f"{', '.join(map(str, paths))}: {problem}; most are from {shown or 'nobody'}")


def read_conversations(path: Path, columns: Mapping[str, str]) -> dict[str, list[Message]]:
    """Conversations may interleave; each keeps the rows' order."""
    conversations = defaultdict(list)
    for message in _messages(path, columns):
        conversations[message.conversation].append(message)
    return conversations


def reply_samples(messages: list[Message], speakers: Sequence[str], report: Counter[str]) -> Iterator[Sample]:
    """A sample for each turn of one of `speakers`. A turn is one speaker's consecutive messages."""
    with_text = [message for message in messages if message.text]
    report["skipped: message with no text"] += len(messages) - len(with_text)
    history: list[str] = []
    for speaker, group in groupby(with_text, lambda message: message.speaker):
        run = list(group)
        turn = " ".join(message.text for message in run)
        if speaker in speakers and not history:
            report["dropped: opens its conversation"] += 1
        elif speaker in speakers:
            yield {
                "id": f"{run[0].conversation}-{len(history)}",
                "history": history[-_MAX_HISTORY_TURNS:],
                "document": run[0].document,
                "response": turn,
            }
        history.append(turn)


def _messages(path: Path, columns: Mapping[str, str]) -> Iterator[Message]:
    # The text's column must be there, but a picture or a status line leaves its cell empty.
    rows = read_samples(path, ("conversation", "speaker"), {"text": "text", **columns})
    for number, row in enumerate(rows, start=1):
        conversation, speaker, text = (_cell(row[field]) for field in ("conversation", "speaker", "text"))
        if not conversation:
            raise ValueError(f"{path}: message {number} has no `conversation`")
        if isinstance(row["text"], list | dict):
            raise ValueError(f"{path}: message {number} has {row['text']!r:.80} in place of its `text`")
        yield Message(conversation, speaker, text, row.get("document"))


def _cell(value: Any) -> str:
    """Workbooks and JSON hold ids, and a message such as "42", as numbers."""
    return "" if value is None else " ".join(str(value).split())
