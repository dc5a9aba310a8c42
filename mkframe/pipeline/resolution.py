"""The scale at which a model has learned its objects, and the tiles that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from mkframe.data.annotations import Record
from mkframe.data.images import Scaling
from mkframe.ops.arrays import Floats
from mkframe.pipeline.contracts.component import Options

_Length = Annotated[float, Field(gt=0, le=1e5)]


class Resolution(Options):
    """A zoom is the number of working pixels for each pixel of an image."""

    zoom: float = Field(gt=0, le=2000)
    """That of a typical training image."""
    side: PositiveInt
    """The long side of that image."""
    largest_side: PositiveInt
    """Only one training image in twenty is longer."""
    common_sides: tuple[int, ...] = ()
    """The long sides that several training images have, as from a second camera."""
    tiled: bool = False
    """Whether all training images had that zoom, and were cut into tiles."""
    reach: _Length
    """In working pixels, a length that holds nine objects in ten of every class."""
    sizes: dict[str, tuple[_Length, _Length]] = Field(default_factory=dict)
    """By class, the range of the root of its boxes' area, in working pixels."""

    @classmethod
    def of(
        cls, records: Sequence[Record], classes: Collection[str], scaling: Scaling | float
    ) -> Resolution:
        """`scaling` is the one of whole images, or the zoom of tiles."""

        def zoom(side: int) -> float:
            if isinstance(scaling, Scaling):
                return scaling.working_size((side, 1))[0] / side
            return scaling

        boxes = defaultdict(list)
        for record in records:
            own = zoom(max(record.size or (1, 1)))
            for label, (x1, y1, x2, y2), difficult, *_ in record.objects or ():
                if label in classes and not difficult:
                    boxes[label].append((own * (x2 - x1), own * (y2 - y1)))
        lengths = [max(record.size or (1, 1)) for record in records]
        side, largest = np.quantile(lengths, [0.5, 0.95], method="higher").tolist()
        return cls(
            zoom=zoom(side),
            side=side,
            largest_side=largest,
            common_sides=tuple(x for x, count in Counter(lengths).most_common(20) if count > 1),
            tiled=not isinstance(scaling, Scaling),
            reach=max((np.quantile(np.max(x, axis=1), 0.9) for x in boxes.values()), default=1),
            sizes={label: _size_range(np.array(sides)) for label, sides in boxes.items()},
        )

    @classmethod
    def unknown(cls, scaling: Scaling) -> Resolution:
        """For a model that was saved without one: its pixels are taken for the image's."""
        side = scaling.long_side
        return cls(zoom=1, side=side, largest_side=max(side, 1800), reach=side / 3)


def _size_range(sides: Floats) -> tuple[float, float]:
    low, high = np.quantile(np.sqrt(sides.prod(axis=1)), [0.1, 0.95]).tolist()
    return low, high
