"""Where the sentences of one paragraph start and end."""

import re
from collections.abc import Iterator

# A stop takes along its closing quotes, brackets, emphasis and footnote marks.
# Chinese and Japanese put no space after theirs.
_STOP = re.compile(
    r"""(?P<stop>[.!?…](?<![.!?…]{2})[.!?…]*+)(?P<closers>["'”’»)\]*_]*+)(?:\[\d{1,3}\])*+\s++(?=\S)"""
    r"|[。！？]++[」』”）]*+\s*+"
)
_OPENERS = "\"'“‘«([*_"
_NEXT_WORD = re.compile(r"""["'“‘«(\[*_]{0,4}(\w{0,20}\.?)""")
_LAST_WORD = re.compile(r"[\w.'’&°]*")  # matched on reversed text
_INITIALS = re.compile(r"[A-Z]|(?:[^\W\d]{1,2}\.)+[^\W\d]")
_ENUMERATOR = re.compile(r"\d{1,2}(?:\.\d{1,2})*|[A-Za-z]|[IVX]{2,4}")
# Enough text before a full stop to hold any abbreviation.
_LOOK_BACK = 16


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Abbreviations, by what must follow one for its full stop to end the sentence too.
_NEVER_LAST = _words("mr mrs messrs mme dr prof e.g eg i.e ie cf vs viz approx incl excl esp a.k.a")
_LAST_BEFORE_STARTER = _words("ms st mt jr sr inc ltd corp co bros dept univ ave blvd rd v al ph.d esq")
_TITLES = _words("Gen Gov Sen Rep Rev Col Capt Lt Sgt Maj Adm Cpl Hon Pres Fr Ft Pt Ste Sts Assn Calif Fla")
_LAST_BEFORE_CAPITAL = _words(
    "etc resp misc oz lb lbs tsp tbsp qt pkg ft sq yd hr hrs min mins max yr yrs avg govt ed eds lit pron sp "
    "spp ca jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur thurs fri"
)
_BEFORE_NUMBER = _words(
    "no nos nr fig figs vol vols pp ch chap sec sect art para eq ref ext tel est op mar rs"
)
_NAMES_WITH_MARK = _words("Yahoo Jeopardy Wham Oklahoma")
# With a capital, these open a sentence and are never part of a name.
_STARTERS = _words(
    "A After Also Although An And Are As At Because Before Both But By Can Do Does During Each For From He "
    "Her Here His How However I If In Is It Its Many Most My On Once Other Our Please See She Since So Some "
    "That The Their Then There These They This Those To Today Use We What When Where Which While Why With "
    "You Your"
)


def sentence_spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Start and end of each sentence of `text[start:end]`, which has no space at either end."""
    for stop in _STOP.finditer(text, start, end):
        if stop.end() < end and (not stop["stop"] or _ends_sentence(text, start, stop)):
            yield start, stop.start() + len(stop[0].rstrip())
            start = stop.end()
    if start < end:
        yield start, end


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    before = text[max(start, stop.start() - _LOOK_BACK) : stop.start()]
    word = _matched(_LAST_WORD, before[::-1])[0][::-1]
    following = _matched(_NEXT_WORD, text, stop.end())[1]
    if following == "." or text[stop.end()] in ",;":
        return False
    # A lower-case letter says nothing in a corpus that has no capitals.
    goes_on = following[:1].islower() and text[start : start + 4].lstrip(_OPENERS)[:1].isupper()
    if goes_on and stop["closers"]:  # "Why?" he asked.
        return False
    if stop["stop"][-1] in "!?":
        return not (goes_on and word in _NAMES_WITH_MARK)
    if stop["stop"] != ".":  # an ellipsis
        return following[:1].isupper() and following != "I"
    if stop["closers"]:
        return not (following[:1].isdigit() and word.lower() in _BEFORE_NUMBER)
    if (word == before and _ENUMERATOR.fullmatch(word)) or before.endswith(": 1"):
        return False
    return _ends_after(word, following)


def _ends_after(word: str, following: str) -> bool:
    """Whether a full stop between these two words ends a sentence."""
    lowered = word.lower()
    if lowered in _NEVER_LAST:
        return False
    if lowered in _BEFORE_NUMBER:
        return not following[:1].isdigit()
    if lowered == "i":
        return not following.endswith(".") or len(following) > 2
    if lowered in _LAST_BEFORE_STARTER or word in _TITLES or _INITIALS.fullmatch(word):
        return following in _STARTERS
    if lowered in _LAST_BEFORE_CAPITAL or (len(word) == 1 and word.islower()):
        return following[:1].isupper()
    return True


def _matched(pattern: re.Pattern[str], text: str, start: int = 0) -> re.Match[str]:
    match = pattern.match(text, start)
    assert match, "the pattern matches the empty string"
    return match
