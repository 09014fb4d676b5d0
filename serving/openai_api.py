"""OpenAI's chat completions, so that standard clients and chat front ends can connect."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ..files.validation import validated
from ..processing_pgchat import DECLINING_REPLY
from ..text.citations import citations
from ..text.turns import message_text, read_turns
from .admission import Admission
from .api_schema import documented
from .desk import HelpDesk
from .reply_requests import checked_parameters
from .responses import json_response
from .workers import Job

MODEL_NAME = "pgchat"
_SOURCE_LINE = re.compile(r"\n\r?\nSource: [^\n]*\Z")
# Front ends also ask for titles and tags, in a prompt that holds the chat and any files of the visitor's.
# Open WebUI's prompts have this opening. Others are known by the reply of ours that they quote.
_FRONT_END_PROMPT = re.compile(rf"\A\s*### Task:|\n\r?\nSource: |{re.escape(DECLINING_REPLY)}")
_OWN_FIELDS = ("grounded", "confidence", "answer", "sources")


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other fields, such as `model`, `temperature` and `max_tokens`, are accepted and ignored."""

    messages: list[dict[str, Any]] = Field(examples=[[{"role": "user", "content": "When does it open?"}]])
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    document: Any = Field(None, description="answer from this, and not from the server's documents")
    min_confidence: float | None = Field(None, description="decline under this confidence")


def openai_routes(desk: HelpDesk, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])
    model = {"id": MODEL_NAME, "object": "model", "created": int(time.time()), "owned_by": MODEL_NAME}

    @router.get("/models")
    async def list_models() -> Response:
        return json_response({"object": "list", "data": [model]})

    @router.get(f"/models/{MODEL_NAME}")
    async def describe_model() -> Response:
        return json_response(model)

    @router.post("/chat/completions", openapi_extra=documented(CompletionRequest))
    async def complete(request: Request) -> Response:
        """The reply's text ends with a line that names its source. `pgchat` holds the other results."""
        return await admission.run_json(request, lambda job, data: _complete(desk, job, data))

    return router


def with_source(result: Mapping[str, Any]) -> str:
    lines = citations(result["sources"])
    return f"{result['reply']}\n\nSource: {'; '.join(lines)}" if lines else result["reply"]


def without_source(message: dict[str, Any]) -> dict[str, Any]:
    if message.get("role") != "assistant" or not message.get("content"):
        return message
    return message | {"content": _SOURCE_LINE.sub("", message_text(message).rstrip()).rstrip()}


def _complete(desk: HelpDesk, job: Job, data: Any) -> Response:
    if isinstance(data, dict) and "messages" not in data:
        raise ValueError("the request has no `messages`")
    request = validated(CompletionRequest, data, "the request")
    history = [without_source(message) for message in request.messages]
    turns = read_turns(history)
    if not (questions := [turn.text for turn in turns if turn.is_user]):
        raise ValueError("`messages` has no text from the user")
    settings = checked_parameters({"min_confidence": request.min_confidence})
    sample = {"history": history, "document": request.document}
    result = desk.reply(job, sample, is_recorded=not _FRONT_END_PROMPT.search(questions[-1]), **settings)
    text = with_source(result)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": MODEL_NAME}
    own = {"pgchat": {name: result[name] for name in _OWN_FIELDS}}
    asked, written = sum(len(turn.text.split()) for turn in turns), len(text.split())
    usage = {"prompt_tokens": asked, "completion_tokens": written, "total_tokens": asked + written}
    if not request.stream:
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage} | own)
    chunks = list(_chunks(text, own))
    if request.stream_options and request.stream_options.include_usage:
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    # The search has no first word before it has the last, so the whole stream is ready at once.
    return Response(
        "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), media_type="text/event-stream"
    )


def _chunks(text: str, own: dict[str, Any]) -> Iterator[dict[str, Any]]:
    lines = [{"content": line} for line in text.splitlines(keepends=True)]
    for delta in [{"role": "assistant", "content": ""}, *lines]:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]} | own
