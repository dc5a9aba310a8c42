"""The built-in channels."""

from mkframe.api import Channel, hookimpl
from mkframe_builtins.channels.phog import Phog180, Phog360
from mkframe_builtins.channels.phow import PhowColor, PhowGray
from mkframe_builtins.channels.self_similarity import SelfSimilarity
from mkframe_builtins.channels.sparse_words import SparseWords


@hookimpl
def mkframe_channels() -> list[type[Channel]]:
    return [Phog180, Phog360, PhowColor, PhowGray, SelfSimilarity, SparseWords]
