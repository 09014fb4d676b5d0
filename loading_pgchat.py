"""Loading a checkpoint with the installed code, so that none of a repo's own code runs."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoProcessor, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration_pgchat import PGChatConfig
from .modeling_pgchat import PGChatModel
from .pipeline_pgchat import TASK, GroundedChatPipeline
from .processing_pgchat import PGChatProcessor
from .tokenization_pgchat import PGChatTokenizer

BUNDLED_MODEL = Path(__file__).parent / "pretrained"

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

    Other arguments go to the pipeline: `device`, `batch_size`, `dull_filter` and any decoding setting.
    """
    source = str(BUNDLED_MODEL if model is None else model)
    _check_source(model or BUNDLED_MODEL)
    try:
        processor = PGChatProcessor.from_pretrained(source, revision=revision)
        network, report = PGChatModel.from_pretrained(
            source, revision=revision, dtype=dtype, use_safetensors=True, output_loading_info=True
        )
    except (SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(f"the checkpoint {source} is damaged: {error}") from error
    if report["missing_keys"]:
        raise ValueError(
            f"the checkpoint {source} lacks the weights {', '.join(sorted(report['missing_keys']))}"
        )
    if len(processor.tokenizer.words) != network.config.embedding_table_size:
        raise ValueError(f"the checkpoint {source} is damaged: its vocab.txt does not match its weights")
    return GroundedChatPipeline(network, processor=processor, task=TASK, **kwargs)


def _check_source(model: str | Path) -> None:
    """Only "owner/name" can be a Hub id, so a mistyped folder is not sent to the Hub as one."""
    path = Path(model)
    could_be_hub_id = isinstance(model, str) and len(path.parts) == 2 and model[0] not in "./~"
    if not path.is_dir() and not (could_be_hub_id and not path.parent.is_dir()):
        raise FileNotFoundError(f"{model} is neither a folder nor a Hub id such as owner/name")
