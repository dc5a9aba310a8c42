"""The service: POST an image, and get its detections."""

import shutil
import tempfile
from pathlib import Path, PureWindowsPath
from typing import IO, Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from mkframe.data.images import IMAGE_SUFFIXES
from mkframe.errors import ImageError
from mkframe.workflows.serve import Service

_IN_MEMORY = 1 << 20
_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"image": _FILE}, "required": ["image"]}
        },
        "application/octet-stream": {"schema": _FILE},
    },
}
_ERRORS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The request holds no image, or several."},
    413: {"description": "The request is larger than the limit."},
    422: {"description": "The file is no image that can be read, or a parameter is wrong."},
}


class Found(BaseModel):
    image: str = Field(description="The uploaded file's name.")
    label: str
    score: float
    box: tuple[float, float, float, float] = Field(description="x1, y1, x2, y2 in pixels, from 0.")


def service_app(detector: Service, max_megabytes: float) -> FastAPI:
    app = FastAPIOffline(title="mkframe", summary="Finds objects in images.", redoc_url=None)

    @app.get("/", include_in_schema=False)
    async def start() -> RedirectResponse:
        return RedirectResponse("docs")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The model's classes, and each one's default threshold."""
        model = detector.model
        return {"status": "ok", "classes": model.classes, "thresholds": model.thresholds}

    @app.post(
        "/detect",
        response_model=list[Found],
        responses=_ERRORS,
        openapi_extra={"requestBody": _BODY},
    )
    async def detect(
        request: Request,
        min_score: Annotated[
            float | None,
            Query(allow_inf_nan=False, description="By default, each class's threshold."),
        ] = None,
    ) -> JSONResponse:
        """The objects in one image, the highest score first."""
        request = _limited(request, max_megabytes)
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            async with request.form() as form:
                files = [x for _, x in form.multi_items() if isinstance(x, UploadFile)]
                if len(files) != 1:
                    raise HTTPException(400, f"Send one image as a file, not {len(files)}.")
                name = PureWindowsPath(files[0].filename or "").name or "image"
                return await run_in_threadpool(answer, files[0].file, name, min_score)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as body:
            async for chunk in request.stream():
                body.write(chunk)
            if not body.tell():
                raise HTTPException(400, "The request is empty. Send an image as its body.")
            body.seek(0)
            return await run_in_threadpool(answer, body, "image", min_score)

    def answer(content: IO[bytes], name: str, min_score: float | None) -> JSONResponse:
        suffix = Path(name).suffix.lower()
        with tempfile.TemporaryDirectory() as folder:
            # By this suffix a TIFF's pages are found. Any other format is told by its content.
            path = Path(folder, "upload" + (suffix if suffix in IMAGE_SUFFIXES else ".tif"))
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            try:
                return JSONResponse(detector.detect(path, name, min_score))
            except ImageError as error:
                raise HTTPException(422, str(error)) from error

    app.add_exception_handler(ClientDisconnect, lambda *_: JSONResponse(None, 400))
    return app


def _limited(request: Request, megabytes: float) -> Request:
    """A body that states no length is counted as it comes."""
    too_large = HTTPException(413, f"The request is larger than {megabytes:g} MB, the limit.")
    if int(request.headers.get("content-length", 0)) > megabytes * 1e6:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > megabytes * 1e6:
            raise too_large
        return message

    return Request(request.scope, receive)
