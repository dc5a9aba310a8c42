"""Starts the page or the service. The web framework is an extra, and so is imported only then."""

import logging
import os
import socket
import threading
import webbrowser
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mkframe.errors import MkframeError, import_extra
from mkframe.pipeline.contracts.registry import PluginFiles
from mkframe.pipeline.model import Model
from mkframe.pipeline.scales import Scale
from mkframe.recipe.schema import RecipeLike

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8765


def label(
    folder: str | os.PathLike[str],
    *,
    recipe: RecipeLike | None = None,
    settings: Iterable[str] = (),
    port: int | None = None,
    out: str | os.PathLike[str] | None = None,
    browser: bool = True,
    data_format: str | None = None,
    workers: int | None = None,
    plugins: PluginFiles = (),
) -> None:
    """Serve the page for labelling a folder, until Ctrl-C.

    Its button saves the model to `out`, by default `runs/<folder>-label`.
    """
    _check_extra("`label`")
    from mkframe.app.page import page_app
    from mkframe.workflows.label import session

    with (
        _listen(LOOPBACK, USUAL_PORT if port is None else port, or_any=port is None) as own,
        session(
            folder,
            recipe=recipe,
            settings=settings,
            out=out,
            data_format=data_format,
            workers=workers,
            plugins=plugins,
        ) as opened,
    ):
        print(f"Label at {_address(own)}/ and end with Ctrl-C.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[_address(own)], daemon=True).start()
        log = logging.getLogger("mkframe")
        level = log.level
        log.setLevel(logging.ERROR)  # each retraining would say the same again
        try:
            with opened.learning():
                _run(page_app(opened), own)
        finally:
            log.setLevel(level)


def serve(
    model: str | os.PathLike[str] | Model,
    *,
    host: str = LOOPBACK,
    port: int = 8000,
    max_megabytes: float = 100,
    scale: Scale = "auto",
    workers: int | None = None,
    plugins: PluginFiles = (),
) -> None:
    """Answer `POST /detect` with an image's detections, until Ctrl-C."""
    _check_extra("`serve`")
    from mkframe.app.service import service_app
    from mkframe.workflows.serve import service

    with _listen(host, port) as own, service(model, scale, workers, plugins) as detector:
        address = _address(own)
        print(f"POST images to {address}/detect, or try it at {address}/docs", flush=True)
        _run(service_app(detector, max_megabytes), own)


def _check_extra(user: str) -> None:
    for module in ("uvicorn", "fastapi", "fastapi_offline", "python_multipart"):
        import_extra(module, "app", user)


def _listen(host: str, port: int, *, or_any: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        if or_any:
            return _listen(host, 0)
        raise MkframeError(f"Cannot listen on {host}, port {port}: {error}") from error


def _address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _run(app: Any, listening: socket.socket) -> None:
    import uvicorn

    # Nagle's algorithm would hold each answer's body back for 40 ms.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listening])
