"""JSON responses, and errors in the shape that each route's clients expect."""

import json
from typing import Any

from fastapi import Request, Response

_OPENAI_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    500: "server_error",
    503: "server_error",
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def json_response(content: Any, status: int = 200) -> Response:
    """As ASCII, since a field that passes through may hold a lone surrogate, which UTF-8 cannot."""
    return Response(json.dumps(content), status, _ADVICE.get(status), "application/json")


def error_response(request: Request, status: int, message: str) -> Response:
    if not request.scope["path"].startswith("/v1/"):
        return json_response({"error": message}, status)
    kind = _OPENAI_TYPES.get(status, "invalid_request_error")
    code = "invalid_api_key" if status == 401 else None
    return json_response({"error": {"message": message, "type": kind, "param": None, "code": code}}, status)
