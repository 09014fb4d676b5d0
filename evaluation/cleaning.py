"""The DSTC7 scorer's normalisation, which replies and references both go through."""

import re
from functools import lru_cache

from nltk.tokenize import TweetTokenizer

_URL_MARK = "__url__"
_URL = re.compile(r"http\S*")
_MARKDOWN_LINK = re.compile(rf"\[([^\]]*)\] \( *{_URL_MARK} *\)")
_DROPPED_CHARACTER = re.compile(r"""[^a-z0-9():,.!?"']""")
_IRREGULAR = {"won't": "will n't", "can't": "can n't"}
# Each is split off once, in this order, so "we'd've" becomes three tokens and "shouldn't've" two.
_CLITICS = ("'s", "'m", "'re", "n't", "'ll", "'ve", "'d", "'em")
_TOKENIZER = TweetTokenizer()


@lru_cache(maxsize=2**16)
def clean(text: str) -> str:
    """Lower-case ASCII tokens with single spaces between them."""
    text = _URL.sub(f" {_URL_MARK}", " ".join(text.lower().split()))
    text = _MARKDOWN_LINK.sub(r"\1", text)
    text = _URL_MARK.join(_DROPPED_CHARACTER.sub(" ", part) for part in text.split(_URL_MARK))
    text = " ".join(_IRREGULAR.get(token, token) for token in _TOKENIZER.tokenize(text))
    for clitic in _CLITICS:
        text = re.sub(rf"{clitic}(?!\S)", f" {clitic}", text)
    return " ".join(text.split())
