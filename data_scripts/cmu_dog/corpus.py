"""CMU_DoG (Zhou et al. 2018), chats about 30 films, from its authors' archive."""

import json
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..preparation.builder import TEST, TRAIN, VALIDATION, Corpus
from ..samples.files import Sample

# A conversation that stands in several folders stays in the first of these.
_FOLDERS = {"valid": VALIDATION, "test": TEST, "train": TRAIN}
_MEMBER = re.compile(
    r"(?:^|/)(?:WikiData|Conversations/(?P<folder>train|valid|test))/(?P<stem>\w[^/]*)\.json$"
)
_Parsed = TypeVar("_Parsed")


class Film(NamedTuple):
    number: int
    title: str
    document: list[str]


@dataclass
class FilmShard:
    """One film's conversations in one split, so that word counts take its document once."""

    document: list[str] = field(default_factory=list)
    conversations: dict[str, list[str]] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)


@dataclass
class CmuDog(Corpus):
    """The films in `hold_out`, named by title or by file name, make up the whole test split."""

    archive: Path
    hold_out: Sequence[str] = ()

    def shards(self, scratch: Path) -> dict[str, list[FilmShard]]:
        members = self._members()
        films = {stem: self._parsed(_film, *member) for stem, member in members[None].items()}
        documents = {film.number: film.document for film in films.values()}
        held_out = {self._film_named(name, films).number for name in self.hold_out}
        shards: dict[str, dict[int, FilmShard]] = {
            split: defaultdict(FilmShard) for split in (TRAIN, VALIDATION, TEST)
        }
        seen = set()
        for folder, split in _FOLDERS.items():
            for stem, (name, content) in members[folder].items():
                film, turns = self._parsed(_conversation, name, content)
                if film not in documents:
                    raise ValueError(f"{self.archive}, {name}: WikiData has no film number {film}")
                shard = shards[TEST if film in held_out else split][film]
                if stem in seen:
                    shard.dropped["dropped: conversation stands in another split"] += len(turns[1:])
                elif held_out and split == TEST and film not in held_out:
                    shard.dropped["dropped: film is not held out"] += len(turns[1:])
                else:
                    shard.document, shard.conversations[stem] = documents[film], turns
                seen.add(stem)
        if not shards[TRAIN]:
            raise ValueError(f"{self.archive}: no film is left to train on")
        return {split: [by_film[film] for film in sorted(by_film)] for split, by_film in shards.items()}

    def samples(self, shard: FilmShard, report: Counter[str]) -> Iterator[Sample]:
        report.update(shard.dropped)
        for name, turns in shard.conversations.items():
            for number in range(1, len(turns)):
                yield {
                    "id": f"{name}-{number}",
                    "history": turns[:number],
                    "document": shard.document,
                    "response": turns[number],
                }

    def _members(self) -> dict[str | None, dict[str, tuple[str, bytes]]]:
        """Each file's name and content, by folder (None for the films) and stem."""
        members: dict[str | None, dict[str, tuple[str, bytes]]] = defaultdict(dict)
        for name, content in sorted(_json_files(self.archive)):
            if match := _MEMBER.search(name):
                members[match["folder"]][match["stem"]] = name, content
        if not (members[None] and members["train"]):
            raise ValueError(f"{self.archive} is not CMU_DoG: it needs WikiData/ and Conversations/train/")
        return members

    def _parsed(self, parse: Callable[[Any], _Parsed], name: str, content: bytes) -> _Parsed:
        try:
            return parse(json.loads(content))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{self.archive}, {name} is not in CMU_DoG's format: {reason}") from error

    def _film_named(self, name: str, films: dict[str, Film]) -> Film:
        for stem, film in films.items():
            if _letters(name) in (_letters(stem), _letters(film.title)):
                return film
        raise ValueError(f"{self.archive} has no film {name!r}; it has {', '.join(films)}")


def _json_files(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.is_dir():
        for path in archive.rglob("*.json"):
            yield path.relative_to(archive).as_posix(), path.read_bytes()
        return
    try:
        with zipfile.ZipFile(archive) as files:
            yield from ((name, files.read(name)) for name in files.namelist() if name.endswith(".json"))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{archive} is damaged, or neither a zip file nor a folder: {error}") from error


def _film(page: Any) -> Film:
    """The document is all that a speaker was shown: the film's details, then three scenes."""
    about = page["0"]
    parts = [
        f"{about['movieName']} ({about['year']}).",
        f"Genre: {about['genre']}.",
        f"Director: {about['director']}.",
        about["introduction"],
        *about["cast"],
        *about["rating"],
        *about["critical_response"],
        *(page[scene] for scene in "123"),
    ]
    return Film(int(page["wikiDocumentIdx"]), about["movieName"], [part.strip() for part in parts])


def _conversation(log: Any) -> tuple[int, list[str]]:
    """The film's number, and the turns: each is one speaker's consecutive messages."""
    runs = groupby(log["history"], itemgetter("uid"))
    turns = [" ".join(word for message in run for word in message["text"].split()) for _, run in runs]
    return int(log["wikiDocumentIdx"]), turns


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
