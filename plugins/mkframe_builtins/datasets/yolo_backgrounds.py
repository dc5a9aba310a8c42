"""In YOLO a background has no label file. Nor has an image that nobody has labelled yet.

To leave a background out costs little. To learn that unlabelled objects are none costs much.
"""

import re
from collections import Counter
from collections.abc import Sequence

from mkframe.data import is_aside
from mkframe_builtins.datasets.per_image import Item
from mkframe_builtins.datasets.tree import Tree, folder_of, name_of, split_of

MOST_BACKGROUNDS = 0.2
"""Of a folder with labels. Ultralytics advises up to a tenth."""

_BACKGROUND = re.compile(
    r"(?i)(?<![a-z])(backgrounds?|bg|empty|neg|negatives?|no_?objects?)(?![a-z])"
)
_UNFINISHED = re.compile(r"(?i)un_?(label|annot)|to_?(do|label)|(?<![a-z])(new|raw|rest)(?![a-z])")


def outlying_images(tree: Tree) -> list[str]:
    """Images that may be backgrounds although no label is near: by their folder's name or place."""
    return [
        file
        for file in sorted(tree.image_paths)
        if re.search(r"(?i)(^|/)images/[^/]+/", file) or _BACKGROUND.search(folder_of(file))
        if not is_aside(file)
    ]


def backgrounds(items: Sequence[Item]) -> set[str]:
    """Those of a split's images without a label file that are taken to hold no object."""
    labelled = [x.image for x in items if x.annotation and x.image]
    bare = [x.image for x in items if x.image and not x.annotation]
    with_labels, without = Counter(map(folder_of, labelled)), Counter(map(folder_of, bare))
    renamed = any(x.image is None for x in items)  # a label has lost its image to another name
    series, splits = set(map(_series, with_labels)), set(map(split_of, with_labels))
    named = not any(map(_BACKGROUND.search, labelled))
    apart = sum(count for folder, count in without.items() if folder not in with_labels)

    def is_background(image: str) -> bool:
        folder = folder_of(image)
        if split_of(folder) not in (None, *splits) or not labelled:
            return False
        if named and _BACKGROUND.search(image):
            return True
        if folder in with_labels:
            most = MOST_BACKGROUNDS * (with_labels[folder] + without[folder])
            return not renamed and without[folder] <= max(1, most)
        unfinished = _series(folder) in series or _UNFINISHED.search(name_of(folder[:-1]))
        return not unfinished and apart < len(labelled)

    return set(filter(is_background, bare))


def _series(folder: str) -> str:
    """What `batch1` and `batch2` share."""
    return re.sub(r"\d+", "", folder)
