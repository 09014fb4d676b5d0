"""The model that a run starts from."""

import torch
from huggingface_hub.errors import StrictDataclassError

from ..configuration_pgchat import PGChatConfig
from ..data_scripts.preparation.prepared import PreparedData
from ..generation.settings import combine
from ..inference.loading import load_pipeline
from ..layers.reader import Reader
from ..modeling_pgchat import PGChatModel
from ..processing_pgchat import PGChatProcessor
from ..recipes.recipe import Recipe
from .new_words import with_new_words
from .reader_start import PretrainedReader

MODEL_SETTINGS = (
    "embedding_size",
    "hidden_size",
    "attention_size",
    "match_features",
    "span_continuation",
    "reader",
    "int8_storage",
)


def starting_point(
    recipe: Recipe, data: PreparedData, init_from: str | None
) -> tuple[PGChatModel, PGChatProcessor]:
    for name in recipe.model:
        if name not in MODEL_SETTINGS:
            raise ValueError(
                f"the recipe's `model` has no setting {name!r}; it takes {', '.join(MODEL_SETTINGS)}"
            )
    torch.manual_seed(recipe.training.seed)
    return _new_model(recipe, data) if init_from is None else _trained_model(recipe, data, init_from)


def _new_model(recipe: Recipe, data: PreparedData) -> tuple[PGChatModel, PGChatProcessor]:
    processor, table = data.processor(), data.vectors()
    sizes = {
        "vocab_size": processor.tokenizer.generated_size,
        "embedding_table_size": len(processor.tokenizer.words),
    }
    if table is not None:
        width = table["vectors"].shape[1]
        if recipe.model.get("embedding_size", width) != width:
            raise ValueError(
                f"the recipe's embedding_size is {recipe.model['embedding_size']}, "
                f"but the vectors in {data.folder} have {width} numbers"
            )
        sizes |= {"embedding_size": width, "random_vector_std": round(float(table["vectors"].std()), 4)}
    if ("reader" in recipe.model) != data.is_for_reader:
        raise ValueError("a recipe has a `reader` exactly if its data was prepared with `retrieval: hybrid`")
    reader = processor.hybrid and PretrainedReader(
        recipe.model["reader"], processor.hybrid.embedder.transformer.config.vocab_size
    )
    try:
        model = PGChatModel(
            PGChatConfig(**recipe.model | sizes | ({"reader": reader.settings} if reader else {}))
        )
    except StrictDataclassError as error:
        raise ValueError(f"the recipe's `model`: {' '.join(str(error).split())}") from error
    if reader:
        assert isinstance(model.reader, Reader)
        reader.copy_to(model.reader)
    processor.with_cues = model.config.match_features
    for name, value in recipe.choice:
        setattr(processor, name, value)
    if table is not None:
        model.embeddings.weight[torch.from_numpy(table["rows"])] = torch.from_numpy(table["vectors"])
    model.store_decoding_settings(recipe.generation)
    return model, processor


def _trained_model(recipe: Recipe, data: PreparedData, source: str) -> tuple[PGChatModel, PGChatProcessor]:
    """Prepared rows are text, so the checkpoint's own vocabulary can encode them."""
    chat = load_pipeline(source, device="cpu")
    for name, value in recipe.model.items():
        # `reader` names a new model's first weights, and here the checkpoint gives those.
        if name != "reader" and getattr(chat.model.config, name) != value:
            raise ValueError(
                f"the recipe's {name} is {value}, but {source} has {getattr(chat.model.config, name)}"
            )
    if bool(chat.processor.hybrid) != data.is_for_reader:
        raise ValueError(
            f"{data.folder} is for another kind of model; give `pgchat prepare` the same --init-from"
        )
    model = chat.model
    if not data.is_for_reader:
        model, chat.processor.tokenizer = with_new_words(model, chat.processor.tokenizer, data)
    for name, value in recipe.choice.given().items():
        setattr(chat.processor, name, value)
    if recipe.generation:
        # `combine` drops unknown names. They are added back so that storing refuses them.
        model.store_decoding_settings(
            combine(model.generation_config, **recipe.generation) | recipe.generation
        )
    return model, chat.processor
