"""Small seeded models and inputs."""

import json
import random
from contextlib import contextmanager
from itertools import starmap

import pytest
import torch
from reference_matching import toy_cues

from pgchat import PGChatConfig, PGChatModel
from pgchat.retrieval.context import Collection, Conversation
from pgchat.retrieval.sentence_retrievers import SENTENCE_RETRIEVERS
from pgchat.text.turns import read_turns

VOCAB = 24


def toy_model(seed=0, scale=3.0, dtype=torch.float64, **config):
    """`scale` sharpens the random weights, which would otherwise find every word equally likely."""
    torch.manual_seed(seed)
    sizes = {"vocab_size": VOCAB, "embedding_size": 6, "hidden_size": 5, "attention_size": 7}
    model = PGChatModel(PGChatConfig(**sizes | config)).to(dtype).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(scale)
    return model


def toy_sources(seed, rows, vocab=VOCAB):
    """Histories and facts of unequal lengths, some empty, with repeated and copy-only words."""
    rng = random.Random(seed)
    return [
        tuple([rng.randrange(4, vocab + 8) for _ in range(rng.randrange(longest))] for longest in (7, 12))
        for _ in range(rows)
    ]


def padded(rows, fill=0):
    width = max(map(len, rows))
    return torch.tensor([row + [fill] * (width - len(row)) for row in rows], dtype=torch.long)


def as_inputs(sources, model=None):
    """With a `model` that has match features, the cues too."""
    histories, facts = zip(*sources, strict=True)
    inputs = {"input_ids": padded(histories), "fact_ids": padded(facts)}
    if model and model.config.match_features:
        for name, rows in zip(
            ("history_cues", "fact_cues"), zip(*starmap(toy_cues, sources), strict=True), strict=True
        ):
            table = [
                [token[:5] for token in row] + [(0,) * 5] * (1 + max(map(len, rows)) - len(row))
                for row in rows
            ]
            inputs[name] = torch.tensor(table)
    return inputs


def replies_of(n_best, sample=0):
    rows = n_best.sequences[n_best.sample_indices == sample, 1:].tolist()
    return [[token for token in row if token] for row in rows]


def made_up_word(rng):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4))


def copy_task(seed, rows):
    """Greet a visitor named in the history and send them to a place named in the facts."""
    rng = random.Random(seed)
    for number in range(rows):
        name, place, owner = (made_up_word(rng).title() for _ in range(3))
        facts = [f"The key is in {place}.", f"It belongs to {owner}.", "Nobody locks the door."]
        rng.shuffle(facts)
        yield {
            "id": number,
            "history": [rng.choice(["I am {} and need the key", "Hello, I am {}."]).format(name)],
            "document": " ".join(facts[: rng.choice([3, 3, 9])]),
            "response": f"Welcome {name}, look in {place}" + rng.choice([".", ".", " today."]),
        }


def pdf_file(*pages):
    """Each page is a list of (height on the page, type size, text)."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        stream = "\n".join(f"BT /F {size} Tf 50 {y} Td ({text}) Tj ET" for y, size, text in lines)
        page = (
            f"/Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}/Contents {len(objects) + 2} 0 R"
        )
        objects += [f"<<{page}>>", f"<</Length {len(stream)}>>stream\n{stream}\nendstream"]
    content, places = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, start=1):
        places += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(content)}\n%%EOF\n"
    return f"{content}xref\n0 {size}\n0000000000 65535 f \n{places}{ending}".encode("cp1252")


@contextmanager
def file_size_limit(size):
    """Writes past `size` bytes of a file fail, as they would on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def context_of(turns, parts, idf, history_tokens, fact_tokens, retrieval="paper"):
    conversation = Conversation.of(read_turns(turns), history_tokens)
    return SENTENCE_RETRIEVERS[retrieval](idf).retrieve(conversation, Collection(tuple(parts)), fact_tokens)
