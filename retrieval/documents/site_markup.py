"""What site generators add to Markdown: front matter, template tags, components and admonition marks."""

import re
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# Lektor parts its fields by rules, and the last one is the page.
_LEKTOR_FIELDS = re.compile(r"\A((?:\w+:.*\n(?:(?!---\n).*\n){0,20}+---\n\n*)++)(?<=\n)body:[ \t]*\n?")
_FIELD = re.compile(r"""["']?[\w.-]+["']?[ \t]*[:=]""")
_TITLE = re.compile(r"^title[ \t]*[:=](.*(?:\n[ \t]+\S.*)*)", re.MULTILINE | re.IGNORECASE)
_FENCE = re.compile(r"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
# No part matches its own opening again, so that an unclosed one costs no second pass over the page.
_MARKUP = re.compile(
    r"""(?P<code>(?<![`\\])(?P<ticks>`{1,3})(?!`)(?:[^`\n]|\n(?!\n)){1,500}(?P=ticks))
    |\{%-?\s*comment\s*-?%\}(?:(?!\{%-?\s*comment).)*?\{%-?\s*endcomment\s*-?%\}
    |\{/\*(?:(?!\{/\*).)*?\*/\}
    |\{%-?\s*els(?:e|if)\b(?:(?!\{%-?\s*(?:if|els)).)*?\{%-?\s*endif\s*-?%\}
    |\{%(?P<tag>(?:(?!\{%).)*?)%\}
    |\{\{[<%](?P<shortcode>(?:(?!\{\{[<%]).)*?)[>%]\}\}
    |\{\{(?P<variable>(?:(?!\{\{).)*?)\}\}
    |</?(?P<component>[A-Z][a-z][\w.]*)(?P<properties>\s(?:=>|[^<>])*|/)?>
    |^[-*]\ [^\n]*\n\ *\{:toc\}
    |<img\s[^<>]*=\{[^<>]*>
    |\{:[ .\#][^{}\n]*\}|\{:\w+(?:=[^{}\n]*)?\}|\{\ ?\#[\w-]+\ ?\}(?=[ \t]*$)
    |(?<=[)\]])\{\ ?(?:[.\#]|\w+=)[^{}\n]*\}|\{\ ?\.[a-z][\w .-]*\}(?=[ \t]*$)
    |^import\ [^\n]*\ from\ ["'][^\n]*["'];?$
    |\[!(?:div|INCLUDE|VIDEO|code)\b[^\n]*\]
    |\[!(?i:note|tip|important|warning|caution|info|danger)\][+-]?
    |^\*\[[^\]\n]{1,40}\]:[^\n]*
    |(?<![\w:]):(?:btn|btn-icon|navpath):(?P<label>(?::?fa3?-[\w-]+:|[^:\n]){1,200}+):
    |:(?:fa3?|fontawesome|material|octicons)-[\w-]+:
    |:::(?:image|icon)\ [^\n]*?:::
    |^(?P<indent>[ \t]*):{3,}[ ]?(?:\{?[\w.-]+\}?:*)?(?P<title>[^\n]*)
    |^[ \t]*(?:\[TOC\]|\[\[_?TOC_?\]\]|\{(?:start_tabs|end_tabs|tab\|[\w-]+|![\w./-]+!)\})[ \t]*$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_TAB = re.compile(r'^([ \t]*)===\+? (?=")', re.MULTILINE)
_CAPTION = re.compile(r"""\b(?:title|label|summary|question|heading)=(?:"([^"]+)"|'([^']+)')""")
_BODY = re.compile(r"""\b(?:content|text|body)=(?:"([^"]+)"|'([^']+)')""")
_QUOTED_WORDS = re.compile(r"""\s["']([^"'/.=]+)["']\s*-?\Z""")
_LOGIC = re.compile(
    r"[-\s]*(?:if|elsif|unless|case|when|for|assign|set|include|render|page|link|(?:rel)?ref)\b"
)


def split_front_matter(source: str) -> tuple[str | None, str]:
    """The title, which is None without front matter, and the rest of the page."""
    if fields := _LEKTOR_FIELDS.match(source):
        return _title(fields[1]), source[fields.end() :]
    found = _FRONT_MATTER.match(source)
    lines = (found[2] or "").splitlines() if found else []
    # A page may also open with a rule. Then prose follows it, not only fields.
    if not found or not all(not line or line[0] in " \t#-[]" or _FIELD.match(line) for line in lines):
        return None, source
    if any(lines) and not any(map(_FIELD.match, lines)):
        return None, source
    return _title(found[2] or ""), source[found.end() :]


def _title(fields: str) -> str:
    title: Any = ""
    if field := _TITLE.search(fields):
        try:
            title = yaml.load(f"title: {field[1][:1000]}", yaml.BaseLoader)["title"]
        except (yaml.YAMLError, RecursionError):
            title = field[1]
    return title.strip() if isinstance(title, str) else ""


def without_site_markup(source: str, title: str | None) -> str:
    """Code keeps its text. `title` is the front matter's."""
    closed = set(re.findall(r"</([A-Z][\w.]*)>", source))

    def shown(found: re.Match[str]) -> str:
        if found["code"]:
            return found[0]
        if found["label"]:
            return re.sub(r":?fa3?-[\w-]+: ?", "", found["label"])
        if found["component"]:  # else it is a placeholder, such as <Your name>
            is_component = found["component"] in closed or found[0].endswith("/>")
            return _arguments(found["properties"] or "") if is_component else found[0]
        if (name := found["variable"]) is not None:
            if name.strip("- ") in ("title", "page.title") and title:
                return title
            return "" if title is not None or re.search(r"\w[.(]", name) else found[0]
        if found["title"] is not None:
            words = "" if "=" in found["title"] else found["title"].strip(" []{}:")
            return f"\n{found['indent']}{words}\n"
        tag = found["tag"] or found["shortcode"] or ""
        if not _LOGIC.match(tag) and (words := _QUOTED_WORDS.search(tag)):
            return words[1]
        return _arguments(tag)

    return "".join(
        re.sub(r"\{%-? *(?:end)?raw *-?%\}", "", part)
        if is_code
        else _TAB.sub(r"\1??? tab ", _MARKUP.sub(shown, part))
        for is_code, part in _parts(source)
    )


def _arguments(tag: str) -> str:
    """The text that an accordion, a tab or an alert is given to show."""
    caption, body = _CAPTION.search(tag), _BODY.search(tag)
    text = f"\n\n**{(caption[1] or caption[2]).strip()}**\n\n" if caption else ""
    return text + (body[1] or body[2] if body else "")


def _parts(source: str) -> list[tuple[bool, str]]:
    """The page in runs of lines, and whether each is fenced code."""
    parts: list[tuple[bool, list[str]]] = [(False, [])]
    fence = ""
    for line in source.splitlines(keepends=True):
        found = _FENCE.match(line)
        if found and not fence:
            fence = found[1]
            parts.append((True, [line]))
            continue
        parts[-1][1].append(line)
        if found and found[1].startswith(fence) and not line[found.end() :].strip():
            fence = ""
            parts.append((False, []))
    return [(is_code, "".join(lines)) for is_code, lines in parts]
