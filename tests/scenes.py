"""Large images and videos of generated scenes, and a detector that makes no mistakes."""

import av
import cv2
import numpy as np
import tifffile

from mkframe.api import Channel, DenseMap, Proposer, ScoredBoxes
from mkframe.data.images import Scaling
from mkframe.pipeline.cascade import Cascade, TrainedChannel, TrainedStep
from mkframe.pipeline.model import Model
from mkframe.pipeline.resolution import Resolution
from mkframe.runtime import seeded_rng
from mkframe.runtime.cache import Cache
from mkframe_builtins.datasets.shapes import HEIGHT, WIDTH, draw_scene

ORIGIN, METRES = (541_000.0, 4_977_000.0), 0.25


def mosaic(columns, rows, name="mosaic"):
    """The pixels, and each object's class and box."""
    pixels, objects = np.empty((rows * HEIGHT, columns * WIDTH, 3), np.uint8), []
    for row, column in np.ndindex(rows, columns):
        x, y = column * WIDTH, row * HEIGHT
        pixels[y : y + HEIGHT, x : x + WIDTH], own = draw_scene(seeded_rng(name, row, column))
        objects += [(item.label, np.add(item.box, (x, y, x, y)).tolist()) for item in own]
    return pixels, objects


def write_geotiff(path, pixels, epsg=32612, **options):
    keys = [1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, epsg]
    tags = [
        (33550, "d", 3, (METRES, METRES, 0)),
        (33922, "d", 6, (0, 0, 0, *ORIGIN, 0)),
        (34735, "H", len(keys), keys),
    ]
    options = {"tile": (128, 128), "compression": "zlib", "photometric": "rgb"} | options
    tifffile.imwrite(path, pixels, extratags=tags, **options)
    return path


def moving_frames(pixels, count, step=4):
    return [np.roll(pixels, step * number, axis=1) for number in range(count)]


def write_video(path, frames, rate=10, codec="h264", **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def squares(width, height, step=37):
    """White squares of 12 to 28 pixels on black, which meet the seams at every offset."""
    rng, pixels, boxes = np.random.default_rng(0), np.zeros((height, width, 3), np.uint8), []
    for y in range(2, height - step, step):
        for x in range(2, width - step, step):
            side = int(rng.integers(12, 29))
            pixels[y : y + side, x : x + side] = 255
            boxes.append((x, y, x + side, y + side))
    return pixels, boxes


class Brightness(Channel):
    name = "brightness"

    def extract(self, image, state):
        return DenseMap(image[..., :1], 1)


class Blobs(Proposer):
    name = "blobs"

    keep: int | None = None

    def propose(self, view, classes, keep, state):
        bright = (view.map("brightness").values[..., 0] > 127).astype(np.uint8)
        x, y, width, height, _ = cv2.connectedComponentsWithStats(bright)[2][1:].T
        boxes = np.column_stack([x, y, x + width, y + height])
        return {"square": ScoredBoxes(boxes, np.full(len(boxes), 0.99))}

    def thresholds(self, state):
        return {"square": 0.5}


def blob_model():
    """As if it had learned `squares` in images of 200 pixels."""
    state = Cache.default().entry("blobs")
    state.write({"learned": True})
    learned = Resolution(zoom=1, side=200, largest_side=200, reach=28, sizes={"square": (13, 28)})
    channels = {"brightness": TrainedChannel(Brightness(), state)}
    steps = (TrainedStep(Blobs(), state),)
    return Model(Cascade(("square",), Scaling(200), channels, steps, learned), (), {})
