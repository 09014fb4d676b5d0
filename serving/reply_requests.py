"""The requests that /reply and an exported repo's handler take."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..files.validation import validated
from ..generation.schema import ReplySettings

MAX_SAMPLES = 64
MAX_BEAMS = 100
_MAX_TOKENS = 200
# These keep one request from taking the machine, or overflowing a number.
_MAX_SIZES = {
    **dict.fromkeys(["num_beams", "num_clusters", "num_return_sequences"], MAX_BEAMS),
    **dict.fromkeys(["min_new_tokens", "max_new_tokens", "no_repeat_ngram_size"], _MAX_TOKENS),
    "length_penalty": 10,
    "temperature": 100,
    "top_k": 1_000_000,
}


class Parameters(ReplySettings):
    """The pipeline's settings. Those that are left out keep the server's values."""

    with_candidates: bool | None = Field(None, description="add all that the reply was chosen from")

    @model_validator(mode="after")
    def _limit_sizes(self) -> "Parameters":
        for name, limit in _MAX_SIZES.items():
            if abs(value := getattr(self, name) or 0) > limit:
                raise ValueError(f"the size of {name} may be at most {limit} here, not {value!r:.80}")
        return self


class ReplyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: Any = Field(
        description=f"a sample with `history` and, if wanted, `document`; or a list of up to {MAX_SAMPLES}",
        examples=[{"history": ["When does the tower open?"]}],
    )
    parameters: Parameters | None = None


def answer_request(chat: Callable[..., dict[str, Any]], data: Any) -> Any:
    """A result for one sample, or a list of results for a list. A bad request is a ValueError."""
    form = "a request is an object with `inputs` and, if wanted, `parameters`"
    if isinstance(data, dict) and (unknown := data.keys() - ReplyRequest.model_fields.keys()):
        raise ValueError(f"{form}, but this one has {min(unknown)!r:.80}")
    if not isinstance(data, dict) or "inputs" not in data:
        raise ValueError(form)
    is_list = isinstance(data["inputs"], list)
    samples = data["inputs"] if is_list else [data["inputs"]]
    if len(samples) > MAX_SAMPLES:
        raise ValueError(f"a request takes at most {MAX_SAMPLES} samples, not {len(samples)}")
    for sample in samples:
        if not isinstance(sample, dict) or "history" not in sample:
            raise ValueError(f"a sample is a mapping with `history` and `document`, not {sample!r:.80}")
    settings = checked_parameters(data.get("parameters") or {})
    # The caller has these two fields, and a document may be megabytes long.
    results = [
        {
            name: value
            for name, value in chat(sample, **settings).items()
            if name not in ("history", "document")
        }
        for sample in samples
    ]
    return results if is_list else results[0]


def checked_parameters(parameters: Any) -> dict[str, Any]:
    return validated(Parameters, parameters, "`parameters`").model_dump(exclude_none=True)
