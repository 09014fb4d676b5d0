"""reStructuredText to HTML, by docutils. No directive reads another file or passes raw markup."""

import re
from typing import Any, ClassVar

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives

from .html_text import parse
from .walk import light_markdown

_MAX_LINE = 10_000
_SETTINGS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "_disable_config": True,
    "embed_stylesheet": False,
    "report_level": 5,
    "halt_level": 5,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "math_output": "MathML",
    "line_length_limit": 2 * _MAX_LINE,
    "traceback": True,
}
_STANDARD = {
    "list-table",
    "csv-table",
    "table",
    "math",
    "rubric",
    "topic",
    "sidebar",
    "parsed-literal",
    "role",
}
_STANDARD |= {"sectnum", "default-role"}
_CODE = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "productionlist"}
_UNSHOWN = re.compile(
    r"auto\w+|\w*include|raw|toctree|contents|index|image|meta|highlight|(?:\w+:)?\w*module|todo|testsetup|testcleanup|tabularcolumns|\w+author"
)
_PREFIXES = {
    "versionadded": "Added in version ",
    "versionchanged": "Changed in version ",
    "deprecated": "Deprecated since version ",
}
_DIRECTIVE = re.compile(r"^([ \t]*\.\. +)([\w:-]+?)::(?=\s|$)", re.MULTILINE)
_ROLE = re.compile(r"(?<![\w`]):(?!(?:sub|sup|subscript|superscript|math):)[\w:.+-]{1,40}:`([^`]{1,300})`")
_OPTION = re.compile(r":[\w-]+:(?: |$)")


class _Other(Directive):
    """Stands in for Sphinx's directives, whose text docutils would drop, and for those that load files."""

    has_content: ClassVar[bool] = True

    def run(self) -> list[Any]:
        name, _, argument = self.content[0].partition(" ")
        end = next(
            (index for index, line in enumerate(self.content) if not line or _OPTION.match(line)),
            len(self.content),
        )
        body = self.content[end:]
        while body and (_OPTION.match(body[0]) or body[0].startswith(" ")):
            body = body[1:]
        if _UNSHOWN.fullmatch(name):
            return []
        if name in _CODE:
            return [nodes.literal_block(text="\n".join(body))]
        box = nodes.container()
        opening = " ".join([argument, *self.content[1:end]]).strip()
        if opening and name not in ("figure", "only", "container", "class", "rst-class"):
            text = _PREFIXES.get(name, "") + opening
            box += nodes.paragraph("", "", *self.state.inline_text(text, self.lineno)[0])
        self.state.nested_parse(body, self.content_offset, box)
        return [box]


directives.register_directive("pgchat-other", _Other)


def rst_text(source: str) -> str:
    if any(len(line) > _MAX_LINE for line in source.split("\n")):
        raise ValueError(f"it has a line of over {_MAX_LINE:,} characters, the limit for reStructuredText")
    source = _DIRECTIVE.sub(
        lambda found: found[0] if found[2] in _STANDARD else f"{found[1]}pgchat-other:: {found[2].lower()}",
        source,
    )
    try:
        markup = publish_parts(_ROLE.sub(_role_text, source), writer="html5", settings_overrides=_SETTINGS)[
            "body"
        ]
    except RecursionError as error:
        raise ValueError("its blocks are nested too deeply") from error
    page = parse(re.sub(r' (?=<a class="(?:brackets|footnote-reference))', "", markup))
    for mark in page.xpath("//a[@role='doc-noteref'] | //span[@class='label' or @class='backrefs']"):
        mark.clear(keep_tail=True)
    return light_markdown(page)


def _role_text(role: re.Match[str]) -> str:
    """What Sphinx shows for :ref:`the guide <guide>` or :func:`~os.open`."""
    text = role[1].rpartition("<")[0].strip() if role[1].endswith(">") and "<" in role[1][1:] else role[1]
    text = text.rpartition(".")[2] if text.startswith("~") else text.removeprefix("!")
    # The role keeps its length, or the borders of a table around it would no longer line up.
    padding = "\u200b" * (len(role[0]) - len(text.strip()) - 4)
    return f"``{text.strip()}{padding}``"
