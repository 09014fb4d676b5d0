"""The web page and the routes that it calls. A visitor's chat and uploads live in their browser."""

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from ..files.validation import validated
from ..replies.spans import DOCUMENT
from ..text.citations import citation
from .access import PAGE
from .admission import MAX_BYTES, Admission
from .comparison import compare_searches
from .desk import HelpDesk
from .reply_requests import MAX_BEAMS
from .reports import text_and_reports
from .responses import json_response
from .workers import Job

_MAX_OTHER_PASSAGES = 3
# A PDF of this size may take a second to read.
_LARGE_UPLOAD_BYTES = 200_000
# Python takes these from the system's settings, which on Windows are often wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    history: list[str] = Field(min_length=1)
    uploads: dict[str, str] = {}
    only_uploads: bool = False


class Comparison(Question):
    beams: int = Field(ge=2, le=MAX_BEAMS)
    clusters: int = Field(ge=2, le=MAX_BEAMS)


def page_routes(desk: HelpDesk, admission: Admission) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = {path.name: path for path in PAGE.iterdir() if path.suffix in _MEDIA_TYPES}

    @router.get("/")
    def page() -> Response:
        return page_file("index.html")

    @router.get("/static/{name}")
    def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "Not Found")
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES[files[name].suffix])

    @router.get("/page/about")
    def about() -> Response:
        settings = desk.chat.settings()
        beams = min(max(settings["num_beams"], 2), MAX_BEAMS)
        search = {"beams": beams, "clusters": min(max(settings["num_clusters"], 2), beams)}
        limits = {"max_beams": MAX_BEAMS, "max_bytes": MAX_BYTES}
        served = {"documents": list(desk.library.documents), "records_questions": bool(desk.unanswered)}
        return json_response(served | search | limits)

    @router.get("/page/document")
    def document(name: str = "") -> Response:
        """`name` is only ever a key of the documents in memory, and never a path."""
        if (text := desk.library.documents.get(name)) is None:
            raise HTTPException(404, "there is no such document")
        return json_response({"text": text, "version": _version(text)})

    @router.post("/page/read")
    async def read(request: Request, name: str = "") -> Response:
        return json_response(await admission.run(request, partial(_read, name)))

    @router.post("/page/ask")
    async def ask(request: Request) -> Response:
        return json_response(await admission.run_json(request, partial(_ask, desk)))

    @router.post("/page/compare")
    async def compare(request: Request) -> Response:
        return json_response(await admission.run_json(request, partial(_compare, desk)))

    return router


def _read(name: str, job: Job, content: bytes) -> dict[str, Any]:
    read = partial(text_and_reports, content, name)
    text, warnings = job.run_apart(read) if len(content) > _LARGE_UPLOAD_BYTES else read()
    return {"text": text, "version": _version(text), "warnings": warnings}


def _ask(desk: HelpDesk, job: Job, data: Any) -> dict[str, Any]:
    question = validated(Question, data, "the request")
    sample, uploads = _sample(desk, question)
    result = desk.reply(job, sample, with_candidates=True)
    shown = partial(_shown, documents=result["document"], uploads=uploads)
    others = [other for other in result["candidates"] if other.get("sources") and not other["chosen"]]
    return shown(result) | {
        "grounded": result["grounded"],
        "answer": result["answer"],
        "others": [shown(other) for other in others[:_MAX_OTHER_PASSAGES]],
    }


def _compare(desk: HelpDesk, job: Job, data: Any) -> dict[str, Any]:
    asked = validated(Comparison, data, "the request")
    return compare_searches(desk, job, _sample(desk, asked)[0], asked.beams, asked.clusters)


def _sample(desk: HelpDesk, question: Question) -> tuple[dict[str, Any], dict[str, str]]:
    """The sample, and each upload's own name by the name that it has there."""
    if not question.uploads:
        return {"history": question.history}, {}
    documents, uploads = {} if question.only_uploads else dict(desk.library.documents), {}
    for name, text in question.uploads.items():
        distinct = name
        while distinct in documents:
            distinct = f"yours/{distinct}"
        documents[distinct], uploads[distinct] = text, name
    return {"history": question.history, "document": documents}, uploads


def _shown(
    result: Mapping[str, Any], documents: Mapping[str, str], uploads: Mapping[str, str]
) -> dict[str, Any]:
    """A reply or a candidate. Each section that it quotes is one source, with the stretches quoted."""
    names, sections = list(documents), dict[tuple[str, str], dict[str, Any]]()
    copied = [span for span in result["spans"] if span["source"] == DOCUMENT]
    for source in result["sources"]:
        name = source["name"]
        section = sections.setdefault(
            (name, citation(source)),
            source
            | {"name": uploads.get(name, name), "is_upload": name in uploads, "marks": []}
            | {"version": _version(documents[name])},
        )
        section["marks"] += [
            [span["start"], span["end"]]
            for span in copied
            if names[span["index"]] == name and source["start"] <= span["start"] < source["end"]
        ]
    spans = [{"text": span["text"], "source": span["source"]} for span in result["spans"]]
    return {
        "reply": result["reply"],
        "confidence": result["confidence"],
        "spans": spans,
        "sources": list(sections.values()),
    }


def _version(text: str) -> str:
    """Tells the page whether a document is still the text that an earlier reply quoted."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
