"""The OpenAPI schema of routes that read their own bodies, which they do to bound them and word errors."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    "400": "The request is wrong, and `error` says how",
    "401": "The key is missing or wrong",
    "413": "The request is too large",
    "503": "The queue is full, or the server is stopping",
}


class Source(BaseModel):
    name: str | None
    section: list[str] = Field(description="its headings, outermost first")
    page: int | None
    start: int
    end: int


class Result(BaseModel):
    """A list of samples gets a list of these. A sample's other fields come back with it."""

    reply: str
    grounded: bool
    confidence: float | None
    answer: str | None = Field(description="the few words of the reply that answer")
    sources: list[Source]
    facts: list[str]
    spans: list[dict[str, Any]]


def documented(request: type[BaseModel], response: type[BaseModel] | None = None) -> dict[str, Any]:
    """A route's `openapi_extra`. `publish_schema` must be given the same models."""
    responses = {status: {"description": meaning} for status, meaning in _ERRORS.items()}
    return {
        "requestBody": {"required": True, **_content(request)},
        "responses": responses | ({"200": _content(response)} if response else {}),
    }


def publish_schema(app: FastAPI, *models: type[BaseModel]) -> None:
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    schema = app.openapi()  # FastAPI keeps this object, and serves it
    components = schema.setdefault("components", {})
    components.setdefault("schemas", {}).update(schemas["$defs"])
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}, {}]


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}}
