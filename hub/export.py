"""The three kinds of Hub repo, as folders: a model, a Space, and the search for any model.

Each is written from the loaded model, so nothing else in a run's folder can end up in one.
"""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData, SpaceCard, SpaceCardData
from transformers.utils import CONFIG_NAME

from ..flattening_pgchat import flatten, write_sources
from ..inference.loading import BUNDLED_MODEL, load_pipeline
from ..pipeline_pgchat import TASK, GroundedChatPipeline
from ..processing_pgchat import DULL_MODEL_NAME
from ..serving import handler
from .base_model import CARD_NAME
from .card import HUB_TASK, TEMPLATES, CardOptions, model_card
from .requirements import SEARCH_REQUIREMENTS, model_requirements, write_requirements


def write_model(
    folder: Path, repo: str, chat: GroundedChatPipeline, source: str | Path | None, options: CardOptions
) -> None:
    """`chat` was loaded from `source`, and the card's example will load it from `repo`."""
    chat.save_pretrained(folder)
    shutil.copyfile(handler.__file__, folder / "handler.py")
    write_sources(flatten("serving.reply_requests"), folder)
    _register_hub_task(folder)
    # Loaded back, so that the requirements and the card describe what was saved.
    saved = load_pipeline(folder, device=chat.device)
    write_requirements(folder, model_requirements(folder, saved.processor.dull_filter is not None))
    model_card(saved, source, repo, options).save(folder / CARD_NAME)


def write_space(
    folder: Path, repo: str, chat: GroundedChatPipeline, source: str | Path | None, options: CardOptions
) -> None:
    """pgchat is not on PyPI, so a Space carries the server's code beside the model's."""
    model = folder / "model"
    write_model(model, model.name, chat, source, options)
    write_sources(flatten("serving.server") | flatten("inference.loading"), model)
    write_requirements(folder, model_requirements(model, (model / DULL_MODEL_NAME).exists()))
    shutil.copyfile(TEMPLATES / "space_app.txt", folder / "app.py")
    shutil.copytree(Path(handler.__file__).with_name("page"), model / "page")
    shutil.copytree(BUNDLED_MODEL.with_name("examples"), folder / "documents")
    dockerfile = (TEMPLATES / "space_dockerfile.txt").read_text(encoding="utf-8")
    (folder / "Dockerfile").write_text(dockerfile.format(*sys.version_info), encoding="utf-8")
    data = SpaceCardData(
        title=Path(repo).name,
        sdk="docker",
        app_port=7860,
        license=ModelCard.load(model / CARD_NAME).data.get("license"),
    )
    SpaceCard.from_template(data, str(TEMPLATES / "space.md")).save(folder / CARD_NAME)


def write_custom_generate(folder: Path, repo: str) -> None:
    code, sources = folder / "custom_generate", flatten("hub.custom_generate")
    sources["generate.py"] = sources.pop("hub_custom_generate.py")
    write_sources(sources, code)
    write_requirements(code, SEARCH_REQUIREMENTS)
    data = ModelCardData(library_name="transformers", tags=["custom_generate"], license="apache-2.0")
    ModelCard.from_template(data, str(TEMPLATES / "custom_generate.md"), repo=repo).save(folder / CARD_NAME)


def _register_hub_task(folder: Path) -> None:
    """The Hub's "Use this model" snippet calls `pipeline` with the card's task, which must give ours."""
    config = json.loads((folder / CONFIG_NAME).read_bytes())
    config["custom_pipelines"][HUB_TASK] = config["custom_pipelines"][TASK]
    (folder / CONFIG_NAME).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
