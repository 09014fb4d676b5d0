"""One HTTP server for the web page and for JSON requests."""

import json
import socket
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from .demo import CSS, THEME, build_demo
from .handler import Handler

# Room for a document of 10 million characters even where JSON spells each as an escape.
MOST_BYTES = 64 * 2**20


def build_app(chat: Any, first_document: str = "") -> FastAPI:
    handler = Handler(chat)
    # FastAPI's documentation pages load scripts from another site.
    app = FastAPI(openapi_url=None)

    @app.post("/reply")
    async def reply(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                return _json({"error": f"a request may be at most {MOST_BYTES // 2**20} MB"}, 413)
        try:
            data = json.loads(body)
        except (ValueError, RecursionError) as error:
            return _json({"error": f"the request is not JSON: {error}"}, 400)
        try:
            return _json(await run_in_threadpool(handler, data), 200)
        except ValueError as error:
            return _json({"error": str(error)}, 400)

    return gr.mount_gradio_app(
        app,
        build_demo(handler, first_document),
        "/",
        theme=THEME,
        css=CSS,
        max_file_size=MOST_BYTES,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
    )


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error}") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: FastAPI) -> uvicorn.Server:
    """Start it with `run([listener])`. An open page never hangs up, so stopping does not wait for that."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))


def _json(content: Any, status: int) -> Response:
    """As ASCII, since a field that passes through may hold a lone surrogate, which UTF-8 cannot."""
    return Response(json.dumps(content), status, media_type="application/json")
