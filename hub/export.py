"""The three kinds of Hub repo, as folders: a model, a Space, and the search for any model.

Each is written afresh from what is in memory, so nothing else in a run's folder can end up in one.
"""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData, SpaceCard, SpaceCardData

from ..flattening_pgchat import flatten, write_sources
from ..inference.loading import load_pipeline
from ..pipeline_pgchat import GroundedChatPipeline
from ..serving import handler
from .card import CARD_NAME, EXAMPLE_DOCUMENT, TEMPLATES, CardOptions, model_card
from .requirements import write_requirements


def write_model(
    folder: Path, repo: str, chat: GroundedChatPipeline, source: str | Path | None, options: CardOptions
) -> None:
    """`chat` was loaded from `source`, and the card's example will load it from `repo`."""
    chat.save_pretrained(folder)
    shutil.copyfile(handler.__file__, folder / "handler.py")
    write_requirements(folder, folder)
    # Loaded back, so that the card describes what was saved.
    model_card(load_pipeline(folder, device=chat.device), source, repo, options).save(folder / CARD_NAME)


def write_space(
    folder: Path, repo: str, chat: GroundedChatPipeline, source: str | Path | None, options: CardOptions
) -> None:
    """pgchat is not on PyPI, so a Space carries the server's code beside the model's."""
    model = folder / "model"
    write_model(model, model.name, chat, source, options)
    write_sources(flatten("serving.server") | flatten("inference.loading"), model)
    write_requirements(folder, model)
    shutil.copyfile(TEMPLATES / "space_app.txt", folder / "app.py")
    shutil.copyfile(EXAMPLE_DOCUMENT, folder / "example.txt")
    data = SpaceCardData(
        title=Path(repo).name,
        sdk="gradio",
        sdk_version=version("gradio"),
        python_version="{}.{}".format(*sys.version_info),
        app_file="app.py",
        license=options.license,
    )
    SpaceCard.from_template(data, str(TEMPLATES / "space.md")).save(folder / CARD_NAME)


def write_custom_generate(folder: Path, repo: str) -> None:
    code, sources = folder / "custom_generate", flatten("hub.custom_generate")
    sources["generate.py"] = sources.pop("hub_custom_generate.py")
    write_sources(sources, code)
    # transformers enforces this file, so exact versions would lock most users out.
    write_requirements(code, code, ">=")
    data = ModelCardData(library_name="transformers", tags=["custom_generate"], license="apache-2.0")
    ModelCard.from_template(data, str(TEMPLATES / "custom_generate.md"), repo=repo).save(folder / CARD_NAME)
