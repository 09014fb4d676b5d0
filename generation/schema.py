"""The one table of decoding settings, for calls, recipes, flags and requests. It imports no torch."""

from numbers import Integral, Real
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


def _setting(description: str, **bounds: Any) -> Any:
    return Field(None, description=description, **bounds)


class DecodingSettings(BaseModel):
    """What `generate` takes. None keeps the checkpoint's value; other names are left to transformers."""

    model_config = ConfigDict(frozen=True, strict=True, extra="ignore")

    num_beams: int | None = _setting("beam size; 1 is greedy search", ge=1)
    num_clusters: int | None = _setting("K-means clusters; 1 is plain beam search", ge=1)
    num_return_sequences: int | None = _setting("size of the n-best that a reply is chosen from", ge=1)
    candidate_pool: Literal["per_beam", "global"] | None = _setting("which candidates are clustered")
    diversity: float | None = _setting(
        "nats that a repeated bigram costs; 0 is Algorithm 1", ge=0, allow_inf_nan=False
    )
    warm_start: bool | None = _setting("with no diversity, start K-means from the last step's clusters")
    beam_margin: float | None = _setting("drop candidates this many nats behind the best; 0 drops none", ge=0)
    min_new_tokens: int | None = _setting("fewest tokens before the end mark", ge=0)
    max_new_tokens: int | None = _setting("most tokens, the end mark included", ge=1)
    no_repeat_ngram_size: int | None = _setting("n-grams of this size may not repeat; 0 allows all", ge=0)
    length_penalty: float | None = _setting("scores are divided by length to this power", allow_inf_nan=False)
    early_stopping: Literal[True, False, "never"] | None = _setting("stop once num_beams replies have ended")
    do_sample: bool | None = _setting("sample instead of searching")
    top_k: int | None = _setting("sample from this many words", ge=0)
    top_p: float | None = _setting("sample from the words that hold this much probability", gt=0, le=1)
    temperature: float | None = _setting("above 1 flattens sampling, and below 1 sharpens it", gt=0)
    projection: Literal["auto", "float32", "int8"] | None = _setting("how beam search scores rare words")

    @field_validator("*", mode="before")
    @classmethod
    def _accept_numpy_numbers(cls, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, Real):
            return value
        return int(value) if isinstance(value, Integral) else float(value)


class ReplySettings(DecodingSettings):
    """What the pipeline takes: the settings of `generate`, and those that pick a reply from its n-best."""

    model_config = ConfigDict(extra="forbid")

    dull_filter: Literal["off", "threshold", "rerank"] | None = _setting("the dull-reply filter's rule")
    min_confidence: float | None = _setting("decline under this confidence; 0 never does", ge=0, le=1)
    quoting: bool | None = _setting("reply only in whole units of the document")
