"""Loading a checkpoint with the installed code, so that none of a repo's own code runs."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoProcessor, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY
from transformers.tokenization_utils_base import TOKENIZER_CONFIG_FILE
from transformers.utils import CONFIG_NAME, GENERATION_CONFIG_NAME, PROCESSOR_NAME, cached_file

from ..configuration_pgchat import PGChatConfig
from ..files.reading import located
from ..layers.pretrained import load_quietly
from ..modeling_pgchat import PGChatModel
from ..pipeline_pgchat import TASK, GroundedChatPipeline
from ..processing_pgchat import PGChatProcessor
from ..tokenization_pgchat import PGChatTokenizer

BUNDLED_MODEL = Path(__file__).parents[1] / "pretrained"
_JSON_FILES = (CONFIG_NAME, GENERATION_CONFIG_NAME, PROCESSOR_NAME, TOKENIZER_CONFIG_FILE)
_HUB_OPTIONS = ("token", "cache_dir", "local_files_only", "force_download", "subfolder")
_DAMAGE = (SafetensorError, StrictDataclassError, UnicodeError, json.JSONDecodeError, KeyError, TypeError)
# Unfinished runs store a fingerprint, so these names and their order are frozen.
_FINGERPRINTED_CONFIG = """vocab_size embedding_table_size embedding_size hidden_size attention_size
    random_vector_std match_features span_continuation pad_token_id unk_token_id
    bos_token_id eos_token_id is_encoder_decoder format_version"""
_FINGERPRINTED_PROCESSOR = """processor_class auto_map format_version max_history_tokens max_fact_tokens
    retrieval with_cues candidates dull_filter"""

AutoConfig.register(PGChatConfig.model_type, PGChatConfig, exist_ok=True)
AutoModel.register(PGChatConfig, PGChatModel, exist_ok=True)
AutoModelForSeq2SeqLM.register(PGChatConfig, PGChatModel, exist_ok=True)
AutoTokenizer.register(PGChatConfig, PGChatTokenizer, exist_ok=True)
AutoProcessor.register(PGChatConfig, PGChatProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(
    TASK, pipeline_class=GroundedChatPipeline, pt_model=AutoModel, type="text"
)


def load_pipeline(
    model: str | Path | None = None, revision: str | None = None, dtype: Any = None, **kwargs: Any
) -> GroundedChatPipeline:
    """`model` is a folder or a Hub id; by default, the bundled checkpoint.

    `token`, `cache_dir`, `local_files_only`, `force_download` and `subfolder` work as in transformers.
    Other arguments go to the pipeline: `device`, `precision`, `batch_size`, and any setting of a call.
    """
    source = str(BUNDLED_MODEL if model is None else model)
    _check_source(model or BUNDLED_MODEL)
    given = {name: kwargs.pop(name, None) for name in _HUB_OPTIONS} | {"revision": revision}
    hub_options = {name: value for name, value in given.items() if value is not None}
    _check_files(source, hub_options)
    try:
        processor = PGChatProcessor.from_pretrained(source, **hub_options)
        network = _load_model(source, hub_options, dtype)
    except _DAMAGE as error:
        raise ValueError(f"the checkpoint {source} is damaged or not pgchat's: {error}") from error
    sizes = processor.tokenizer.generated_size, len(processor.tokenizer.words)
    if sizes != (network.config.vocab_size, network.config.embedding_table_size):
        raise ValueError(f"the checkpoint {source} is damaged: its vocabulary does not match its weights")
    pieces = processor.hybrid and processor.hybrid.embedder.transformer.config.vocab_size
    if pieces != (network.config.reader or {}).get("vocab_size"):
        raise ValueError(f"the checkpoint {source} is damaged: its processor does not match its encoder")
    return GroundedChatPipeline(network, processor=processor, task=TASK, **kwargs)


def fingerprint(model: PGChatModel, processor: PGChatProcessor) -> str:
    """A digest of a checkpoint's content, except for its decoding settings."""
    digest = hashlib.sha256(processor.dull_filter.arpa if processor.dull_filter else b"")
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    config = {name: getattr(model.config, name) for name in PGChatConfig.__annotations__}
    config_defaults = {name: getattr(PGChatConfig, name, None) for name in config}
    processor_defaults = {
        name: parameter.default for name, parameter in inspect.signature(PGChatProcessor).parameters.items()
    }
    settings = [
        _fingerprinted(config, _FINGERPRINTED_CONFIG, config_defaults),
        _fingerprinted(processor.to_dict(), _FINGERPRINTED_PROCESSOR, processor_defaults),
    ]
    tables = [processor.tokenizer.words, processor.idf.sentences, processor.idf.sentences_with_word]
    if processor.hybrid:
        tables.append(processor.hybrid.embedder.fingerprint)
    digest.update(json.dumps([*settings, tables]).encode())
    return digest.hexdigest()


def _fingerprinted(values: Mapping[str, Any], always: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Any other setting counts only where it is not the default, so adding one changes no fingerprint."""
    changed = {name: value for name, value in values.items() if value != defaults.get(name)}
    return {name: values[name] for name in always.split()} | changed | {"format_version": 1}


def _check_files(source: str, hub_options: Mapping[str, Any]) -> None:
    """Refuse a missing or unreadable settings file, which transformers would replace with defaults."""
    for name in (*_JSON_FILES, *PGChatTokenizer.vocab_files_names.values()):
        path = cached_file(source, name, _raise_exceptions_for_missing_entries=False, **hub_options)
        if path is None:
            raise FileNotFoundError(f"{source} is not a whole checkpoint: it has no {name}")
        if name in _JSON_FILES:
            with located(f"the checkpoint {source} is damaged: {name}"):
                json.loads(Path(path).read_bytes())


def _load_model(source: str, hub_options: Mapping[str, Any], dtype: Any) -> PGChatModel:
    """Refuse weights that do not match the config, which transformers would reinitialise."""
    model, absent, unused = load_quietly(
        PGChatModel, source, dtype=dtype, use_safetensors=True, **hub_options
    )
    if unfit := absent + unused:
        raise ValueError(f"the checkpoint {source} is damaged: its config and weights differ on {min(unfit)}")
    return model


def _check_source(model: str | Path) -> None:
    """Only "owner/name" can be a Hub id, so a mistyped folder is not sent to the Hub as one."""
    path = Path(model)
    could_be_hub_id = isinstance(model, str) and len(path.parts) == 2 and model[0] not in "./~"
    if not path.is_dir() and not (could_be_hub_id and not path.parent.is_dir()):
        raise FileNotFoundError(f"{model} is neither a folder nor a Hub id such as owner/name")
