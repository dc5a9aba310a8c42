"""Feature channels from frozen networks: DINOv2 and ResNet-18."""

from mkframe.api import Channel, hookimpl
from mkframe_dinov2.channels import Dinov2, ResnetLayer1, ResnetLayer2


@hookimpl
def mkframe_channels() -> list[type[Channel]]:
    return [Dinov2, ResnetLayer1, ResnetLayer2]
