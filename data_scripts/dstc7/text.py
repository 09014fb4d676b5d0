"""DSTC7's space-separated text, mended to give the words and sentences that ordinary text gives."""

import re
from functools import lru_cache

# spaCy keeps the full stop as part of these words only when they have a capital.
_TITLES = "mr|mrs|ms|dr|st|jr|prof|gen|gov|sen|rev|mt|inc|ltd|corp|bros"
# Each pattern opens with a space, which is much quicker to search for than a word boundary.
_ABBREVIATION = re.compile(rf" (?:[a-z](?: \. [a-z])+|[a-hj-z]|{_TITLES}|vs) \.(?= )")
_CLITIC = re.compile(r" (?<=\w )['’] ?(s|t|m|d|re|ve|ll)(?= )")
_TURN_BREAK = re.compile(r" EOS(?= )")


def mend(text: str) -> str:
    """`u . s .` becomes `U.S.`, `dr .` becomes `Dr.`, and `i ' m` or `i 'm` becomes `i'm`."""
    return _ABBREVIATION.sub(_abbreviated, _CLITIC.sub(r"'\1", f" {text} ")).strip()


# A turn comes back in the context of every reply below it.
mend_turn = lru_cache(maxsize=2**12)(mend)


def context_turns(context: str) -> list[str]:
    """A context opens with START, or with dots where its beginning was cut off."""
    opening, _, rest = context.partition(" ")
    turns = _TURN_BREAK.split(f" {rest if opening in ('START', '...') else context} ")
    return [mend_turn(text) for turn in turns if (text := turn.strip())]


def _abbreviated(match: re.Match[str]) -> str:
    word = match[0].replace(" ", "")
    return " " + (word if word == "vs." else word.title())
