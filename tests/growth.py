"""Inputs of any size in awkward shapes, and what a reply to each costs.

`python tests/growth.py [SMALL_BYTES] [MODEL]` prints CPU time and memory at that size and at ten times it.
"""

import io
import multiprocessing
import random
import re
import resource
import sys
import textwrap
import time
from functools import partial
from pathlib import Path

import docx
import torch
from toys import made_up_word, pdf_file

from pgchat import load_pipeline
from pgchat.retrieval.documents.reading import extract_text

LICENSE = Path(__file__).parents[1] / "LICENSE"


def words(size):
    """Zipf's law over 50,000 words, so that a longer text keeps bringing new ones."""
    rng = random.Random(0)
    lexicon = [made_up_word(rng)[: rng.randint(3, 7)] for _ in range(min(size, 50_000))]
    return rng.choices(lexicon, [1 / rank for rank in range(1, len(lexicon) + 1)], k=size // 6)


def english(size):
    """Sentences of real words, as common as they are in the text of the licence."""
    rng, lexicon = random.Random(0), re.findall("[a-z]+", LICENSE.read_text(encoding="utf-8").lower())
    sentences = [
        " ".join(group).capitalize() + "." for group in groups(rng.choices(lexicon, k=size // 5), 15)
    ]
    return "\n\n".join(" ".join(group) for group in groups(sentences, 4))[:size]


def groups(items, count):
    return [items[start : start + count] for start in range(0, len(items), count)]


def paragraphs(size):
    sentences = [" ".join(group).capitalize() + "." for group in groups(words(size), 15)]
    return [" ".join(group) for group in groups(sentences, 4)]


def wrapped(size):
    return "\n\n".join(textwrap.fill(paragraph, 80) for paragraph in paragraphs(size))


def page(size):
    """The whole text in one table cell, as in old web pages."""
    return "<table><tr><td>" + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs(size))


def word_file(size):
    document = docx.Document()
    last = document.add_paragraph()
    for paragraph in paragraphs(size):
        last.insert_paragraph_before(paragraph)
    document.save(file := io.BytesIO())
    return file.getvalue()


def pdf(size):
    pages = groups(wrapped(size).split("\n"), 50)
    return pdf_file(*([(750 - 14 * row, 11, line) for row, line in enumerate(lines)] for lines in pages))


DOCUMENTS = {
    "prose.txt": lambda size: wrapped(size).encode(),
    "endless-line.txt": lambda size: " ".join(words(size)).encode(),
    "endless-word.txt": lambda size: "".join(words(size)).encode(),
    "word-list.txt": lambda size: "\n".join(words(size)).encode(),
    "prose.md": lambda size: wrapped(size).encode(),
    "prose.html": lambda size: page(size).encode(),
    "prose.docx": word_file,
    "prose.pdf": pdf,
}
# A turn is 100 bytes of the size, so 1 MB is 10,000 turns.
HISTORIES = {
    "many turns": lambda size: [" ".join(group) for group in groups(words(size), 17)],
    "one endless turn": lambda size: [" ".join(words(size))],
}
SHAPES = DOCUMENTS | HISTORIES


def sample(shape, content):
    if shape in HISTORIES:
        return {"history": content, "document": "The key is in Tavirush."}
    return {"history": "Where is the key?", "document": extract_text(content, shape)}


def reply(chat, shape, content):
    return chat(sample(shape, content))


def cost(work):
    """CPU seconds and peak megabytes of `work`, in a process of its own so that no cache is warm."""

    def measure():
        start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        sender.send((time.process_time() - start, (peak - before) / 1000))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    multiprocessing.get_context("fork").Process(target=measure).start()
    sender.close()
    return receiver.recv()


def main(size=10**6, model=None):
    torch.set_num_threads(1)  # OpenMP hangs in a process forked after it has started threads
    chat = load_pipeline(model, device="cpu")
    chat({"history": "Hello?", "document": "A first reply loads what every reply needs."})
    for shape, build in SHAPES.items():
        costs = [cost(partial(reply, chat, shape, build(int(size) * times))) for times in (1, 10)]
        print(
            "|", shape, *(f"| {seconds:.2f} s, {memory:.0f} MB" for seconds, memory in costs), "|", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
