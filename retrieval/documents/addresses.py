"""Links and paths that a line's end broke, and that are joined again without a space."""

import re

_LINK = re.compile(r"://|\bwww\.")
_SCHEME = re.compile(r"\b(?:https?|ftp):/?$")
# A path or a link is broken after a slash, but may also end with one. So the rest must look like one too.
_REST = re.compile(r"(?!e\.g\.|i\.e\.|and/or)(?:[\w~]*[/._=#-][\w/]|\w+/)")


def is_broken_address(line: str, following: str) -> bool:
    start, rest = line[-200:].rpartition(" ")[2], following[:200].partition(" ")[0]
    if rest.startswith("/"):
        return bool(_SCHEME.search(start))
    if not start.endswith(tuple("/._=?#&")):
        return False
    is_open = start.startswith(("(", "<")) and _LINK.search(start) and not {")", ">"} & set(start)
    if is_open and re.match(r"[\w~+-]+[)>]", rest):  # a link in brackets runs on to the closing one
        return True
    if start == "/":  # or it divides
        return bool(re.match(r"[\w.-]+/", rest))
    if start.endswith("/"):
        return bool(_REST.match(rest))
    if not _LINK.search(start) or re.search(r'[)>"”].$', start):
        return False
    return start[-1] in "_=#&" or bool(_REST.match(rest)) or (start[-1] == "." and rest[:1].islower())
