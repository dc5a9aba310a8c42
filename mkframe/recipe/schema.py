"""What a recipe holds, checked in full before any work starts."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mkframe.data.census import SMALL_BOX, Census
from mkframe.data.images import Scaling
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import Component, ImageSize, Options, explain
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.registry import Registry
from mkframe.pipeline.contracts.steps import Head, Proposer, Pyramid, Rescorer, Stage, Step
from mkframe.pipeline.contracts.training import Training
from mkframe.recipe.files import extended, read_recipe
from mkframe.recipe.overrides import with_setting

type RecipeLike = str | os.PathLike[str] | dict[str, Any]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


type ListOf[T] = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list, for which one item may stand alone."""


class Data(Options):
    train: DataSet
    test: DataSet | None = None
    """Without it, each training image is scored by the steps that have not learned from it."""


class Recipe(Options):
    data: Data | None = None
    classes: Annotated[ListOf[str], Field(min_length=1)] = ("all",)
    """The classes to learn, or `all`."""
    rename: dict[str, str | None] = Field(default_factory=dict)
    """New names for classes. Those with one new name merge, and one with none is ignored."""
    partial: bool = False
    """Not every object in the training images has a box."""
    image_size: ImageSize = 500
    """Larger images are scaled down to this long side."""
    enlarge: bool = False
    """Scale smaller images up to it, too."""
    suit_data: bool = False
    """Take the size, mirroring, the mining limits and the components' options from the training
    boxes, wherever the recipe does not state them."""
    small_box: int = Field(default=SMALL_BOX, ge=8, le=256)
    """With `suit_data`, nine boxes in ten get this side in pixels, or more."""
    tile_zoom: float | None = Field(default=None, ge=0.01, le=8)
    """Scale every image by this, and train on tiles of `image_size`. With `suit_data`, the boxes
    decide unless this is stated."""
    channels: Annotated[ListOf[Channel], Field(min_length=1)]
    optional_channels: ListOf[str] = ()
    """Costly channels that are left out where a short trial on training images shows no gain."""
    pyramid: Annotated[Pyramid, BeforeValidator(_listed)] = (1, 2, 4)
    proposer: Proposer | None
    """None in a recipe that rescores another detector's boxes."""
    stages: ListOf[Stage] = ()
    rescorers: ListOf[Stage] = ()
    """What closes the cascade, such as NMS."""
    training: Training = Training()
    metric: Literal["11-point", "area"] | None = None
    """The kind of AP, if not the data set's own."""
    exact: bool = False
    """Switch off every approximation that is there for speed."""
    seed: int = 0
    published: dict[str, dict[str, float]] = Field(default_factory=dict)
    """APs in percent to show beside ours, by title and class."""
    variants: dict[str, ListOf[str]] = Field(default_factory=dict)
    """For `mkframe ablate`: each variant's name and its settings."""

    _channels: dict[str, Channel]
    _steps: tuple[Step, ...]

    @property
    def steps(self) -> tuple[Step, ...]:
        """Proposer, stages and rescorers in order, each with its channels and pyramid filled in."""
        return self._steps

    @property
    def used_channels(self) -> dict[str, Channel]:
        """The channels that a step names. One that `channels` lacks has its default options."""
        return self._channels

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.image_size, self.enlarge)

    def suited(self, census: Census) -> Self:
        """The recipe with the options that follow from the training boxes, if it asks for them."""
        if not self.suit_data:
            return self
        sized = self.filled({"image_size": census.image_size})
        census = dataclasses.replace(
            census, images=census.images * (1 + self.training.flip), image_size=sized.image_size
        )

        def suit[C: Component](component: C) -> C:
            return component.filled(component.suited(census))

        negatives = self.training.negatives.filled({"per_image": 3 + census.objects_of_class})
        recipe = sized.model_copy(
            update={
                "channels": tuple(map(suit, self.channels)),
                "proposer": self.proposer and suit(self.proposer),
                "stages": tuple(map(suit, self.stages)),
                "rescorers": tuple(map(suit, self.rescorers)),
                "training": self.training.model_copy(update={"negatives": negatives}),
            }
        )
        recipe._channels = {name: suit(channel) for name, channel in self._channels.items()}
        recipe._steps = tuple(map(suit, self._steps))
        return recipe

    def without(self, names: Collection[str]) -> Self:
        """The recipe with these channels taken from every step, and none left optional."""

        def reduced[S: Step](step: S) -> S:
            kept = step.channels and tuple(x for x in step.channels if x not in names)
            return step.model_copy(update={"channels": kept})

        recipe = self.model_copy(
            update={
                "channels": tuple(x for x in self.channels if x.name not in names),
                "optional_channels": (),
                "proposer": self.proposer and reduced(self.proposer),
                "stages": tuple(map(reduced, self.stages)),
                "rescorers": tuple(map(reduced, self.rescorers)),
            }
        )
        recipe._channels = {name: x for name, x in self._channels.items() if name not in names}
        recipe._steps = tuple(map(reduced, self._steps))
        return recipe

    def as_yaml(self) -> str:
        """The recipe with every option stated. It can be run again as it is."""
        plain = self.model_dump(mode="json", exclude={"variants"})
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None)

    @model_validator(mode="after")
    def _connect(self, info: ValidationInfo) -> Self:
        listed = {channel.name: channel for channel in self.channels}
        if len(listed) < len(self.channels) or len(set(self.pyramid)) < len(self.pyramid):
            raise ValueError("A channel or a pyramid level is listed twice. Remove one.")
        for closing in self.rescorers:
            if not isinstance(closing, Rescorer | Head):
                raise ValueError(f"{closing.name} is no rescorer. List it under `stages`.")
        self._channels, self._steps = {}, ()
        for given in filter(None, (self.proposer, *self.stages, *self.rescorers)):
            filled = {
                "channels": tuple(listed) if given.channels is None else given.channels,
                "pyramid": given.pyramid or self.pyramid,
            }
            step = self._exactly(given.model_copy(update=filled))
            try:
                channels = {
                    name: self._exactly(listed.get(name) or _default_channel(name, info.context))
                    for name in step.channels or ()
                }
                step.check(channels)
            except (ValueError, MkframeError) as error:
                raise ValueError(f"{step.name}: {error}") from error
            self._channels |= channels
            self._steps += (step,)
        return self

    def _exactly[C: Component](self, component: C) -> C:
        return component.model_copy(update=component.exact_options) if self.exact else component


def _default_channel(name: str, registry: Any) -> Channel:
    return registry.find(Channel, name).model_validate({}, context=registry)


def load_recipe(source: RecipeLike, settings: Iterable[str], registry: Registry) -> Recipe:
    """Read a recipe, apply `KEY=VALUE` settings, and check the result."""
    plain = extended(source, Path(), ()) if isinstance(source, dict) else read_recipe(source)
    for setting in settings:
        plain = with_setting(plain, setting)
    try:
        return Recipe.model_validate(plain, context=registry)
    except ValidationError as error:
        title = "The recipe" if isinstance(source, dict) else f"The recipe {source}"
        raise MkframeError(f"{title} cannot be used:\n{explain(error)}") from error
