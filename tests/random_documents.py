"""Random documents, and a check of any reply against the splitter's units."""

from tiny_reader import WORDS

from pgchat.text.units import CODE, HEADER, HEADING, ITEM, ROW, split_units

ODD = [
    "naïve",
    "İstanbul",
    "東京",
    "🇳🇴",
    "👩‍🔧",
    "e\u0301",
    "a\u200bb",
    "\u202eabc",
    "x\ud800y",
    "[SEP]",
    "</S>",
    "10⁶",
]
# A longer unit is quoted in fragments.
MAX_UNIT = 1200
# What a reply may show as a space.
_UNSEEN = str.maketrans(dict.fromkeys("\u200b\u202e\ud800\x00", " "))


def random_document(rng):
    def words(count):
        return " ".join(rng.choice(ODD if rng.random() < 0.03 else WORDS) for _ in range(count))

    def sentence(end="."):
        return f"The {words(rng.choice([2, 4, 9, 22]))} lamp{end}"

    def paragraph():
        return rng.choice([" ", " ", " ", "\f"]).join(sentence() for _ in range(rng.choice([1, 1, 2, 4])))

    def items(depth=0):
        is_numbered, lines = rng.random() < 0.5, []
        for number in range(1, rng.choice([2, 3, 4, 12] if depth == 0 else [2, 3, 4])):
            text = rng.choice([words(2), paragraph(), paragraph(), f"How is {words(3)}? {paragraph()}"])
            lines.append("   " * depth + (f"{number}. " if is_numbered else "- ") + text)
            if depth < 2 and rng.random() < 0.2:
                lines.append(items(depth + 1))
        return "\n".join(lines)

    def table():
        rows = [f"| {words(1)} | {words(rng.choice([1, 14]))} |" for _ in range(rng.choice([1, 2, 4, 25]))]
        return "\n".join([rows[0], "| --- | --- |", *rows[1:]])

    def code():
        return f"```\n{words(2)}:\n    {words(3)}\n```"

    def introduced():
        return f"{sentence(rng.choice(':::.?'))}\n\n{rng.choice([items, items, table, code])()}"

    blocks = {
        paragraph: 5,
        items: 2,
        table: 1,
        code: 1,
        introduced: 4,
        lambda: f"{'#' * rng.randint(1, 3)} {words(2).title()}": 4,
        lambda: f"Q: How is {words(3)}?\n\n{paragraph()}": 1,
        lambda: f"{rng.choice(['', '**']).join(['', f'How is {words(3)}?', ''])} {paragraph()}": 1,
        lambda: (
            f"{sentence(':')}\n\n1. {paragraph()}\n\n{rng.choice([paragraph, code])()}\n\n2. {words(3)}"
        ): 1,
        lambda: rng.choice([words(400), "x" * 1500, "", "\x00", "---", "…", rng.choice(ODD)]): 1,
    }
    return "\n\n".join(
        block() for block in rng.choices([*blocks], blocks.values(), k=rng.choice([0, 1, 3, 8]))
    )


def has_plain_sentence(text):
    return any(unit.kind == "sentence" and text[unit.end - 1] == "." for unit in split_units(text))


def check_quote(spans, parts, units_of=split_units):
    """Fails unless `spans` are whole units of one part, word for word, each behind what it needs."""
    copied = [span for span in spans if span["source"] == "document"]
    own = "".join(span["text"] for span in spans if span["source"] == "generated")
    assert {span["source"] for span in spans} <= {"document", "generated"}
    assert set(own) <= set(" \n|-…")
    (part,) = {span.get("index", 0) for span in copied}
    text, quoted, is_cut, position = parts[part], [], False, 0
    units = units_of(text)
    for span in copied:
        start, end = span["start"], span["end"]
        assert position <= start < end
        assert span["text"].split() == text[start:end].translate(_UNSEEN).split()
        inside = [index for index, unit in enumerate(units) if unit.start < end and start < unit.end]
        first, last, at = units[inside[0]], units[inside[-1]], spans.index(span)
        assert first.start <= start and end <= last.end
        if start > first.start:
            assert first.end - first.start > MAX_UNIT and at and "…" in spans[at - 1]["text"]
        if end < last.end:
            assert last.end - last.start > MAX_UNIT and "…" in spans[at + 1]["text"]
            is_cut = True
        quoted, position = quoted + inside, end

    assert len({units[index].headings for index in quoted if units[index].kind != HEADING}) == 1
    assert all(units[index].lead in (None, *quoted) for index in quoted)
    final, rest = units[quoted[-1]], units[quoted[-1] + 1 :]
    assert final.kind != HEADING
    if is_cut or not rest or rest[0].kind == HEADING:
        return
    assert final.kind != HEADER
    if text[final.start : final.end].rstrip("*").endswith((":", "?")) and final.kind != CODE:
        # Only a list of questions may end on one.
        assert final.kind == ITEM and rest[0].block != final.block and rest[0].lead != quoted[-1]
    siblings = {units[index].block for index in quoted if units[index].lead == final.lead}
    if final.kind in (ITEM, ROW) and final.lead is not None and len(siblings) > 1:
        assert rest[0].block != final.block, "the last of several items is cut"
        assert (rest[0].kind, rest[0].lead) != (final.kind, final.lead) or spans[-1]["text"].endswith("…")
