"""What the page and the service share: a socket, and Uvicorn on it."""

import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from mkframe.errors import MkframeError


def listen(host: str, port: int, *, or_any: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        if or_any:
            return listen(host, 0)
        raise MkframeError(f"Cannot listen on {host}, port {port}: {error}") from error


def address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listening: socket.socket) -> None:
    """Answer until Ctrl-C."""
    # Nagle's algorithm would hold each answer's body back for 40 ms.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listening])
