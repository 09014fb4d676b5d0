"""One HTTP server for the web page and for programs."""

import os
import socket
import sys
import threading
from functools import partial
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.cors import CORSMiddleware

from .access import Access, Guard
from .admission import Admission
from .api_schema import Result, documented, publish_schema
from .desk import HelpDesk
from .openai_api import CompletionRequest, openai_routes
from .page_api import page_routes
from .reply_requests import ReplyRequest, answer_request
from .responses import error_response, json_response

MAX_QUEUE = 32
_SECONDS_TO_STOP = 2
# The model gives up the interpreter's lock for each tensor operation. While a long text is being split, it
# waits this long to get it back, and Python's 5 ms would add up to seconds for each reply.
_SWITCH_SECONDS = 0.0001


def build_app(desk: HelpDesk, access: Access, max_queue: int = MAX_QUEUE) -> FastAPI:
    admission = Admission(desk.workers, max_queue)
    # FastAPI's documentation pages load scripts from another site.
    app = FastAPI(title="pgchat", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> Response:
        """Needs no key, so it says nothing about the documents."""
        return json_response({"status": "ok"})

    @app.post("/reply", openapi_extra=documented(ReplyRequest, Result))
    async def reply(request: Request) -> Response:
        """The pipeline's results. A sample with no `document` gets the server's."""
        results = await admission.run_json(
            request, lambda job, data: answer_request(partial(desk.reply, job), data)
        )
        return json_response(results)

    async def refuse(request: Request, error: Any) -> Response:
        return error_response(request, error.status_code, error.detail)

    app.include_router(openai_routes(desk, admission))
    app.include_router(page_routes(desk, admission))
    for kind in (HTTPException, 404, 405):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guard, access=access)
    if access.origins:
        # Outside the guard, since a browser's preflight request carries no key.
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["GET", "POST"], allow_headers=["*"]
        )
    publish_schema(app, ReplyRequest, Result, CompletionRequest)
    return app


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error}") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    """Start it with `run([listener])`. It logs no requests, as a path may name a document."""

    def __init__(self, desk: HelpDesk, access: Access, max_queue: int = MAX_QUEUE) -> None:
        options: dict[str, Any] = {
            "log_level": "warning",
            "access_log": False,
            "ws": "none",
            "lifespan": "off",
        }
        app = build_app(desk, access, max_queue)
        super().__init__(uvicorn.Config(app, timeout_graceful_shutdown=_SECONDS_TO_STOP, **options))
        self.desk = desk

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.desk.workers.stopping.set()
        super().handle_exit(sig, frame)


def serve(desk: HelpDesk, listener: socket.socket, access: Access, max_queue: int = MAX_QUEUE) -> None:
    """Print the address, and serve until the process is interrupted."""
    server = Server(desk, access, max_queue)
    sys.setswitchinterval(_SWITCH_SECONDS)
    threading.Thread(target=desk.watch, name="pgchat-watch", daemon=True).start()
    print(address_of(listener), flush=True)
    try:
        server.run([listener])
    except KeyboardInterrupt:
        # Python would wait for a step that cannot be interrupted, such as reading a long PDF. No thread has
        # anything to save.
        os._exit(130)
    finally:
        desk.workers.stopping.set()
