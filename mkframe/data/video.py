"""Video files, through PyAV."""

import functools
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mkframe.data.images import MAX_PIXELS, decoding
from mkframe.errors import ImageError, import_extra
from mkframe.ops.arrays import Pixels

_LOST_SECONDS = 0.25
"""A file whose frames end this much before its header says, and three frames more, is cut short."""
_TICKS = 90_000


class Frame(NamedTuple):
    pixels: Pixels
    time: float
    """In seconds from the first frame."""


def library() -> Any:
    return import_extra("av", "video", "Video")


def video_frames(path: str | os.PathLike[str]) -> Iterator[Pixels]:
    """A video's RGB frames. If it is damaged, an error follows the last one that is whole."""
    return (frame.pixels for frame in read_video(Path(path)))


def read_video(path: Path) -> Generator[Frame]:
    """The frames as they are displayed, up to any damage."""
    av, count, start, end = library(), 0, None, 0.0
    try:
        with _opened(path) as stream:
            interval = 1 / _rate(stream)
            for frame in _decoded(stream):
                stamp = frame.dts if _is_avi(stream) else frame.pts  # AVI has no other
                time = end if stamp is None else float(stamp * stream.time_base)
                start = time if start is None else start
                end = time + float((frame.duration or 0) * stream.time_base or interval)
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield Frame(np.ascontiguousarray(pixels), round(float(time - start), 6))
                count += 1
            if start is None or _stated_seconds(stream) - end > _LOST_SECONDS + 3 * interval:
                raise EOFError
    except (av.FFmpegError, EOFError) as error:
        raise ImageError(
            f"{path} is cut short or damaged after {count:,} frames, which are kept."
            if count
            else f"{path} cannot be decoded as a video. Replace or remove it."
        ) from error


def frame_count(path: Path) -> int:
    """About how many frames it has, or 0 if its header does not say."""
    try:
        with _opened(path) as stream:
            return stream.frames or round(_stated_seconds(stream) * _rate(stream))
    except library().FFmpegError, EOFError, ImageError:
        return 0


def comment_of(path: Path) -> str | None:
    try:
        with _opened(path) as stream:
            return stream.container.metadata.get("comment")
    except library().FFmpegError, EOFError, ImageError:
        return None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with decoding(path):
        file = path.open("rb")
    # A playlist under a video's name would have FFmpeg open other files and addresses.
    with file, library().open(file, options={"protocol_whitelist": "none"}) as container:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise EOFError
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise ImageError(f"{path} has over {MAX_PIXELS:,} pixels in a frame. Scale it down.")
        yield stream


def _decoded(stream: Any) -> Iterator[Any]:
    try:
        for packet in stream.container.demux(stream):
            if packet.is_corrupt:
                raise EOFError
            yield from packet.decode()
    except library().FFmpegError, EOFError:
        yield from stream.decode()  # the whole frames that the decoder still holds
        raise


def _is_avi(stream: Any) -> bool:
    return stream.container.format.name == "avi"


def _rate(stream: Any) -> Fraction:
    return stream.guessed_rate or stream.average_rate or Fraction(25)


def _stated_seconds(stream: Any) -> float:
    """The picture's own length, since the sound may go on for longer."""
    if _is_avi(stream):  # whose duration is guessed from the file's size
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if clock := stream.metadata.get("DURATION"):  # Matroska
        return functools.reduce(lambda total, x: 60 * total + float(x), clock.split(":"), 0.0)
    alone = len(stream.container.streams) == 1
    return (stream.container.duration or 0) / 1e6 * alone


@contextmanager
def video_writer(path: Path, like: Path, comment: str) -> Iterator[Callable[[Frame], None]]:
    """Gives a function that adds a frame to an MP4 file, which has the frame rate of another."""
    av = library()
    with _opened(like) as source:
        rate = _rate(source)
    with av.open(str(path), "w", "mp4", options={"movflags": "faststart"}) as container:
        container.metadata["comment"] = comment
        stream, last = container.add_stream("h264", rate, {"preset": "veryfast"}), -1
        codec = stream.codec_context
        codec.time_base = Fraction(1, _TICKS)

        def add(frame: Frame) -> None:
            nonlocal last
            if last < 0:  # H.264 needs even sides
                codec.height, codec.width = (x + x % 2 for x in frame.pixels.shape[:2])
            picture = av.VideoFrame.from_ndarray(frame.pixels, "rgb24")
            picture.pts = last = max(round(frame.time * _TICKS), last + 1)
            picture.time_base = Fraction(1, _TICKS)
            container.mux(stream.encode(picture))

        yield add
        container.mux(stream.encode())
