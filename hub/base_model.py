"""What a fine-tuned model owes to the model that it started from: its name, its licence and its credits.

They are copied into the run's folder when training starts, since the base may be gone by the time of export.
"""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers.utils import cached_file, has_file

from ..files.reading import located
from ..files.writing import staged
from ..inference.loading import BUNDLED_MODEL

CARD_NAME = "README.md"
RECORD_NAME = "base_model.json"
_BUNDLED_CARD = BUNDLED_MODEL.parent / "model_card.md"
_LICENSE_FIELDS = ("license", "license_name", "license_link")
_CREDIT_HEADING = re.compile(r"licen[cs]|credit|attribut|acknowledg|citation|\bdata(sets?)?\b", re.I)
_OWN_HEADING = "## Base model and credits"


def existing_card(source: str) -> ModelCard | None:
    """The card of a folder or a Hub id, if it has one."""
    if Path(source).resolve() == BUNDLED_MODEL.resolve() and _BUNDLED_CARD.is_file():
        return ModelCard.load(_BUNDLED_CARD)
    try:
        return ModelCard.load(cached_file(source, CARD_NAME)) if has_file(source, CARD_NAME) else None
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"the {CARD_NAME} of {source}: {' '.join(str(error).split())}") from error


def record_base_model(base: str, run: Path) -> None:
    """Write the record into the folder of a run that starts from `base`. A resumed run keeps its record."""
    if (run / RECORD_NAME).exists():
        return
    card = existing_card(base) or ModelCard("---\n{}\n---\n")
    credit_base_model(card, Path(base))  # The base may be a fine-tuning run itself.
    data = card.data.to_dict()
    metadata = {name: data[name] for name in (*_LICENSE_FIELDS, "datasets", "base_model") if name in data}
    # The Hub takes only its own ids as `base_model`, so a folder passes on the id that its card names.
    if is_hub_id := not Path(base).is_dir():
        metadata["base_model"] = base
    sections = _sections(card.text)
    title = next((heading for level, heading, _ in sections if level == 1), None)
    record = {
        "name": base if is_hub_id else title,
        "metadata": metadata,
        "credits": _credits(sections),
    }
    with staged(run / RECORD_NAME) as file:
        file.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")


def credit_base_model(card: ModelCard, run: Path) -> None:
    """Add the record in `run`, if there is one, to `card`. Metadata that the card has already is kept."""
    if not (run / RECORD_NAME).is_file():
        return
    with located(f"{run / RECORD_NAME} is damaged"):
        record: dict[str, Any] = json.loads((run / RECORD_NAME).read_bytes())
    has_license = bool(card.data.get("license"))
    for name, value in record["metadata"].items():
        if not card.data.get(name) and not (has_license and name in _LICENSE_FIELDS):
            card.data[name] = value
    if _OWN_HEADING not in card.text:
        origin = f'"{record["name"]}"' if record["name"] else "another pgchat model"
        license_id = record["metadata"].get("license")
        terms = f"whose licence is `{license_id}`" if license_id else "which states no licence"
        parts = [card.text.rstrip(), _OWN_HEADING, f"This model was fine-tuned from {origin}, {terms}."]
        if record["credits"]:
            # Quoted, since "this model" in that text means the base.
            quoted = "\n".join(f"> {line}".rstrip() for line in record["credits"].splitlines())
            parts += ["That model's card says:", quoted]
        card.text = "\n\n".join(parts) + "\n"


def _sections(markdown: str) -> list[tuple[int, str, str]]:
    """Each heading's level, its text, and the source from there to the next heading."""
    tokens, lines = MarkdownIt().parse(markdown), markdown.split("\n")
    headings = [
        (int(token.tag[1]), inline.content, token.map[0])
        for token, inline in pairwise(tokens)
        if token.type == "heading_open" and token.map and token.level == 0
    ]
    return [
        (level, heading, "\n".join(lines[start:end]))
        for (level, heading, start), (_, _, end) in pairwise([*headings, (0, "", len(lines))])
    ]


def _credits(sections: list[tuple[int, str, str]]) -> str:
    """The sections about data, licences or credit, with their subsections."""
    kept: list[str] = []
    open_level = None
    for level, heading, source in sections:
        if open_level is None or level <= open_level:
            open_level = level if level > 1 and _CREDIT_HEADING.search(heading) else None
        if open_level is not None:
            kept.append(source)
    return "\n".join(kept).strip()
