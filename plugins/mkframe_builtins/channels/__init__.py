"""The built-in channels."""

from mkframe.api import Channel, hookimpl
from mkframe_builtins.channels.color_names import ColorNames
from mkframe_builtins.channels.hog import Hog
from mkframe_builtins.channels.patch_filters import PatchFilters
from mkframe_builtins.channels.phog import Phog180, Phog360
from mkframe_builtins.channels.phow import PhowColor, PhowGray
from mkframe_builtins.channels.self_similarity import SelfSimilarity
from mkframe_builtins.channels.sparse_words import SparseWords
from mkframe_builtins.channels.surf import SurfWords
from mkframe_builtins.channels.vlad import Vlad


@hookimpl
def mkframe_channels() -> list[type[Channel]]:
    return [
        ColorNames,
        Hog,
        PatchFilters,
        Phog180,
        Phog360,
        PhowColor,
        PhowGray,
        SelfSimilarity,
        SparseWords,
        SurfWords,
        Vlad,
    ]
