"""The official DSTC7 files: their columns, and what their names say."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ..samples.text_lines import numbered_lines

CONVOS_COLUMNS = ("hash", "subreddit", "conversation id", "score", "turn number", "context", "response")
FACTS_COLUMNS = ("hash", "subreddit", "conversation id", "domain", "page line")
# Where both kinds of file hold the conversation id.
CONVERSATION = 2
UNDISCLOSED = "__UNDISCLOSED__"

_NAME = re.compile(r".*(?P<kind>convos|facts)\.txt(?:\.gz)?")
_MONTH = re.compile(r"(?<!\d)\d{4}-(?:0[1-9]|1[0-2])(?!\d)")
_SET_BY_WORD = {
    "train": "train",
    "dev": "dev",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}
_SET_BY_FIRST_MONTH = {"2017-04": "validation", "2017-01": "dev", "2011-01": "train"}


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells."""
    for number, line in numbered_lines(path):
        cells = line.split("\t")
        if len(cells) != len(columns):
            raise ValueError(
                f"{path}, line {number}: expected {len(columns)} tab-separated columns "
                f"({', '.join(columns)}), but found {len(cells)}"
            )
        yield number, cells


def find_files(
    sources: Sequence[Path], stated: Mapping[str, Sequence[Path]]
) -> dict[str, list[tuple[Path, Path]]]:
    """(convos, facts) files by official set. A convos file that is `stated` to be in a set stays there."""
    given = {name: [file for path in paths for file in _files_at(path)] for name, paths in stated.items()}
    files = [*(file for path in sources for file in _files_at(path)), *chain(*given.values())]
    facts = list(dict.fromkeys(file for file in files if _kind(file) == "facts"))
    sets: dict[str, list[tuple[Path, Path]]] = {}
    for convos in _distinct([file for file in files if _kind(file) == "convos"]):
        names = [name for name, members in given.items() if any(map(convos.samefile, members))]
        if len(names) > 1:
            raise ValueError(f"{convos} is given as both {' and '.join(names)}")
        name = names[0] if names else _set_named_by(convos)
        sets.setdefault(name, []).append((convos, _facts_of(convos, facts)))
    return sets


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    files = [file for file in (path.iterdir() if path.is_dir() else [path]) if _kind(file)]
    if not files:
        raise ValueError(f"{path}: expected files named *.convos.txt and *.facts.txt, plain or with .gz")
    return files


def _distinct(files: list[Path]) -> list[Path]:
    """In order of name. A file counts once, even if it also lies there gzipped."""
    by_plain_path = {file.parent.resolve() / _plain_name(file): file for file in sorted(files, reverse=True)}
    return sorted(by_plain_path.values(), key=lambda file: (file.name, file))


def _facts_of(convos: Path, given: list[Path]) -> Path:
    name = _plain_name(convos).removesuffix("convos.txt") + "facts.txt"
    beside = [file for file in (convos.with_name(name), convos.with_name(f"{name}.gz")) if file.exists()]
    found = beside[:1] or _distinct([file for file in given if _plain_name(file) == name])
    if len(found) != 1:
        raise ValueError(f"{convos} needs one {name}, beside it or among the sources; found {len(found)}")
    return found[0]


def _set_named_by(convos: Path) -> str:
    """A word in the name outranks a month, as the test set is drawn from the validation months."""
    words = re.findall("[a-z]+", convos.name.lower())
    names = {_SET_BY_WORD[word] for word in words if word in _SET_BY_WORD} or {
        next((name for first, name in _SET_BY_FIRST_MONTH.items() if month >= first), "")
        for month in _MONTH.findall(convos.name)
    }
    if len(names) != 1 or "" in names:
        raise ValueError(
            f"{convos}: its name does not settle its split; give it with --train, --validation or --test"
        )
    return names.pop()


def _kind(file: Path) -> str | None:
    match = _NAME.fullmatch(file.name)
    return match["kind"] if match else None


def _plain_name(file: Path) -> str:
    return file.name.removesuffix(".gz")
