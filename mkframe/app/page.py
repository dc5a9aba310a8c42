"""The labelling page, and the requests that it makes."""

import mimetypes
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, FiniteFloat, StringConstraints

from mkframe.app import pictures
from mkframe.data.annotations import Object, Record
from mkframe.errors import MkframeError
from mkframe.labelling.folder import Edit, LabelledFolder, state_of
from mkframe.labelling.suggestions import as_object
from mkframe.runtime.cache import key_of
from mkframe.workflows.label import Session

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Box(BaseModel):
    label: ClassName
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    difficult: bool = False
    truncated: bool = False
    crowd: bool = False


class Change(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """A page that did not hear the answer sends the change again."""
    folder: str | None = None
    image: str
    add: list[Box] = []
    remove: list[Box] = []
    complete: bool | None = None


class Renaming(BaseModel):
    old: ClassName
    new: ClassName


def page_app(opened: Session) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_own_page_only)
    for kind in (MkframeError, OSError):
        app.add_exception_handler(kind, lambda _, error: JSONResponse({"detail": str(error)}, 409))
    for router in (_labels(opened), _pictures(opened.folder), _model(opened)):
        app.include_router(router, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


async def _own_page_only(
    request: Request, answer: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Any site can make a browser call loopback, and can point a name of its own there."""
    headers, host = request.headers, request.headers.get("host", "")
    opens_page = request.url.path == "/" and request.method == "GET"
    if (
        host.partition(":")[0] not in _HOSTS
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or not (headers.get("sec-fetch-site", "none") in ("none", "same-origin") or opens_page)
    ):
        return JSONResponse({"detail": "Only mkframe's own page is answered."}, 403)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response


def _labels(opened: Session) -> APIRouter:
    router, folder = APIRouter(), opened.folder
    identity, run, applied = key_of(str(folder.root)), uuid.uuid4().hex, set()

    @router.get("/status")
    def status(since: int = -1) -> JSONResponse:
        """It lists the images that have changed `since` a revision, or else all."""
        revision, changed, learned = folder.revision, dict(folder.changed), opened.learned
        names = folder.records if since < 0 else [x for x in changed if changed[x] > since]
        return JSONResponse(
            {
                "folder": {"id": identity, "name": folder.root.name},
                "run": run,
                "revision": revision,
                "images": [
                    [x.id, state_of(x), len(x.objects or ())]
                    for x in map(folder.records.get, names)
                    if x
                ],
                "counts": list((+folder.counts.copy()).items()),
                "upcoming": opened.upcoming(8),
                "counted": opened.counted,
                "model": {
                    "number": opened.models,
                    "learning": opened.is_learning,
                    "problem": opened.problem,
                    "images": learned.images if learned else 0,
                    "ap": list(learned.ap.items()) if learned else [],
                    "curve": opened.curve,
                },
            }
        )

    @router.get("/labels")
    def labels(image: str) -> JSONResponse:
        return _shown(folder.read(image))

    @router.post("/edit")
    def edit(change: Change) -> JSONResponse:
        if change.folder not in (None, identity):
            raise MkframeError("This page shows another folder than the one that is open now.")
        if change.id in applied:
            return labels(change.image)
        add, remove = ([Object(**dict(x)) for x in own] for own in (change.add, change.remove))
        record = folder.edit(change.image, Edit(add, remove, change.complete))
        applied.add(change.id)
        return _shown(record)

    @router.post("/rename")
    def rename(names: Renaming) -> None:
        folder.rename(names.old, names.new)

    return router


def _pictures(folder: LabelledFolder) -> APIRouter:
    router, tiles = APIRouter(), pictures.Tiles()

    @router.get("/picture")
    def picture(image: str, side: Annotated[int, Query(ge=1, le=4096)]) -> Response:
        return Response(pictures.overview(folder.path(image), side), media_type="image/jpeg")

    @router.get("/tile")
    def tile(
        image: str,
        level: Annotated[int, Query(ge=0, le=30)],
        column: Annotated[int, Query(ge=0)],
        row: Annotated[int, Query(ge=0)],
    ) -> Response:
        content = tiles.read(folder.path(image), level, column, row)
        return Response(content, 200 if content else 204, media_type="image/jpeg")

    return router


def _model(opened: Session) -> APIRouter:
    router = APIRouter()

    @router.get("/suggestions")
    def suggestions(image: str) -> JSONResponse:
        return JSONResponse(
            [
                {"label": x.label, "box": as_object(x).box, "confidence": round(x.score, 4)}
                for x in opened.suggestions(image)
            ]
        )

    @router.post("/model")
    def save_model() -> dict[str, Any]:
        return {"folder": str(opened.save_model())}

    @router.post("/counts")
    def counts() -> Response:
        return Response(opened.counts(), media_type="text/csv")

    return router


def _shown(record: Record) -> JSONResponse:
    boxes = [item._asdict() for item in record.objects or ()]
    return JSONResponse({"size": record.size, "state": state_of(record), "boxes": boxes})
