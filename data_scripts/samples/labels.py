"""What a row may say about its question's answer, for training a reader and for scoring replies."""

import ast
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from ...text.samples import document_names, document_parts, is_list
from .fields import list_in, plain_name

INTENTS = ("question", "remark", "small_talk")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# A passage's text, or its start and end in the document.
Evidence = str | tuple[int, int]


class Labels(NamedTuple):
    answers: list[str]  # key phrases
    evidence: list[Evidence]
    file: str | None
    intent: str | None
    answerable: bool | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Labels":
        """Case in the names is ignored, and an empty cell is no label."""
        given = {plain_name(str(name)): value for name, value in row.items() if value not in (None, "")}
        file, intent = given.get("file"), given.get("intent")
        if not isinstance(file, str | None):
            raise ValueError(f"`file` must be a file's name, not {file!r:.80}")
        if intent is not None and (intent := plain_name(str(intent))) not in INTENTS:
            raise ValueError(
                f"`intent` must be one of {', '.join(INTENTS)}, not {given['intent']!r:.80}; "
                "rename the column if it means something else"
            )
        answers, evidence = _answers(given.get("answers", [])), _evidence(given.get("evidence", []))
        return cls(answers, evidence, file, intent, truth(given.get("answerable"), "answerable"))


def truth(value: Any, field: str) -> bool | None:
    """A sheet spells true and false as text."""
    if value in (None, ""):
        return None
    if (word := str(value).strip().casefold()) not in _TRUTH:
        raise ValueError(f"`{field}` must be true or false, not {value!r:.80}")
    return _TRUTH[word]


def find_file(file: str, names: Sequence[str]) -> str:
    """The name that `file` stands for. Either may leave out folders, and case is ignored."""
    if file in names:
        return file
    wanted = "/" + file.replace("\\", "/").casefold().removeprefix("./")
    paths = {name: f"/{name.casefold()}" for name in names}
    found = [name for name, path in paths.items() if path.endswith(wanted)]
    found = found or sorted((name for name, path in paths.items() if wanted.endswith(path)), key=len)[-1:]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"`file` {file!r:.80} could be {found[0]!r} or {found[1]!r}; give its folder too")
    nearest = get_close_matches(file, names, n=1, cutoff=0)[0]
    raise ValueError(f"`file` {file!r:.80} is not among the documents; the nearest is {nearest!r}")


def evidence_texts(labels: Labels, document: Any) -> list[str]:
    """Ranges count characters in the document's only text, or in the one that `file` names."""
    if all(isinstance(item, str) for item in labels.evidence):
        return list(map(str, labels.evidence))
    parts = document_parts(document)
    if labels.file and isinstance(document, Mapping) and parts:
        names = list(map(str, document_names(document)))
        parts = [parts[names.index(find_file(labels.file, names))]]
    if len(parts) != 1:
        needed = "`file`, to say which document it counts in" if parts else "a `document` or --document"
        raise ValueError(f"`evidence` that is a range needs {needed}")
    for item in labels.evidence:
        if not isinstance(item, str) and item[1] > len(parts[0]):
            raise ValueError(f"`evidence` {list(item)} ends after the document's {len(parts[0])} characters")
    return [item if isinstance(item, str) else parts[0][item[0] : item[1]] for item in labels.evidence]


def _answers(value: Any) -> list[str]:
    if isinstance(value, str):
        value = value.splitlines() if (items := list_in(value)) is None else items
    phrases = list(value) if is_list(value) else [value]
    if not all(isinstance(phrase, str | int | float) and not isinstance(phrase, bool) for phrase in phrases):
        raise ValueError(f"`answers` must be a list of key phrases, or one to a line, not {value!r:.80}")
    return [str(phrase) for phrase in phrases if str(phrase).strip()]


def _evidence(value: Any) -> list[Evidence]:
    if isinstance(value, str) and value.startswith("[["):
        try:
            value = ast.literal_eval(value)
        except (ValueError, SyntaxError):
            raise ValueError(f"`evidence` opens a list but is not valid JSON: {value!r:.80}") from None
    elif isinstance(value, str):
        value = [value] if (items := list_in(value)) is None else items
    if not (is_list(value) and all(isinstance(item, str) or _is_range(item) for item in value)):
        raise ValueError(
            f"`evidence` must be a passage, or a list of passages or of [start, end], not {value!r:.80}"
        )
    return [item if isinstance(item, str) else (item[0], item[1]) for item in value]


def _is_range(item: Any) -> bool:
    return isinstance(item, list | tuple) and list(map(type, item)) == [int, int] and 0 <= item[0] <= item[1]
