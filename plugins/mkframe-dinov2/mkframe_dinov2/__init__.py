"""DINOv2's patch tokens as a feature channel."""

from mkframe.api import Channel, hookimpl
from mkframe_dinov2.channel import Dinov2


@hookimpl
def mkframe_channels() -> list[type[Channel]]:
    return [Dinov2]
