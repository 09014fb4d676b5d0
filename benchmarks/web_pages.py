"""How much of each saved web page's article is read, and how much else, in word trigrams.

The archive holds a folder for each page, with `source.html` and the article alone in
`expected.html`, as in the tests of mozilla/readability.
"""

import argparse
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from statistics import mean

from lxml import html

from pgchat.retrieval.documents.reading import extract_text

INLINE = ("a", "abbr", "b", "cite", "code", "em", "i", "small", "span", "strong", "u")
LIST_NUMBER = re.compile(r"^ *\w{1,3}\. ", re.MULTILINE)


def pages(archive: Path) -> Iterator[tuple[str, bytes, bytes]]:
    with tarfile.open(archive) as tar:
        files = {PurePosixPath(each.name): file.read() for each in tar if (file := tar.extractfile(each))}
    for path in sorted(files):
        if path.name == "source.html":
            yield path.parent.name, files[path], files[path.with_name("expected.html")]


def expected_text(markup: bytes) -> str:
    """By lxml alone, so that the truth does not depend on the reader under test."""
    page = html.document_fromstring(markup.decode())
    html.etree.strip_elements(page, "script", "style", with_tail=False)
    html.etree.strip_tags(page, *INLINE)
    return " ".join(page.itertext())


def trigrams(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(words, words[1:], words[2:], strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    scores = []
    print("| Page | Article kept | Boilerplate |\n|---|---|---|")
    for name, source, expected in pages(parser.parse_args().archive):
        # A list's numbers are no text in HTML.
        found = trigrams(LIST_NUMBER.sub("", extract_text(source, "page.html")))
        wanted = trigrams(expected_text(expected))
        scores.append((len(found & wanted) / len(wanted), len(found - wanted) / len(found)))
        print(f"| {name} | {scores[-1][0]:.1%} | {scores[-1][1]:.1%} |")
    kept, boilerplate = map(mean, zip(*scores, strict=True))
    print(f"| Mean of {len(scores)} pages | {kept:.1%} | {boilerplate:.1%} |")


if __name__ == "__main__":
    main()
