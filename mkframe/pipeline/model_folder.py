"""A saved model: `model.json`, and the states that it names in `arrays/`. There is no pickle.

A state's file is named for its content and `model.json` is replaced last, so saving over a model
leaves the old one whole until the new one is.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

from pydantic import Field, StringConstraints, ValidationError

from mkframe.data.images import Scaling
from mkframe.data.repairs import Renaming
from mkframe.errors import DamagedFileError, MkframeError, abridged
from mkframe.pipeline.cascade import Cascade, TrainedChannel, TrainedStep
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import ImageSize, Options, explain
from mkframe.pipeline.contracts.registry import Registry
from mkframe.pipeline.contracts.steps import Step
from mkframe.pipeline.resolution import Resolution
from mkframe.runtime import statefile
from mkframe.runtime.cache import Entry
from mkframe.runtime.folders import OutputFolder, durable_write
from mkframe.runtime.held_entries import HeldEntry

FORMAT_VERSION = 2
MANIFEST = "model.json"
MAX_MANIFEST_BYTES = 100_000_000
_STATE_NAME = r"^[0-9a-f]{32}\.safetensors$"  # and so it cannot lead out of the folder
StateName = Annotated[str, StringConstraints(pattern=_STATE_NAME)]


class SavedChannel(Options):
    component: Channel
    state: StateName
    folds: StateName | None = None
    """Its word groups."""


class SavedStep(Options):
    component: Step
    state: StateName | dict[str, StateName]
    """Format 1 gives a per-class classifier one file for each class."""
    floors: dict[str, float] = Field(default_factory=dict, exclude=True)
    """In format 1, such a classifier's rejection thresholds."""


@dataclass(frozen=True)
class _StateByClass:
    """Stands for the entry of a per-class classifier, whose state format 1 has in several files."""

    classes: Mapping[str, Entry]
    rejection_thresholds: Mapping[str, float]

    @property
    def shared(self) -> Any:
        classes = {label: entry.shared for label, entry in self.classes.items()}
        return {"classes": classes, "rejection_thresholds": dict(self.rejection_thresholds)}


class Manifest(Options):
    format: int
    classes: tuple[str, ...] = Field(min_length=1)
    image_size: ImageSize
    channels: tuple[SavedChannel, ...]
    steps: tuple[SavedStep, ...] = Field(min_length=1)
    training_images: tuple[str, ...]
    """Digests of the images that it learned from."""
    enlarge: bool = False
    resolution: Resolution | None = None
    rename: dict[str, str | None] = Field(default_factory=dict)


class Contents(NamedTuple):
    cascade: Cascade
    training_images: tuple[str, ...]
    rename: Renaming


def save_model(contents: Contents, folder: Path) -> None:
    cascade, sources = contents.cascade, {}

    def named(entry: Entry) -> str:
        name = f"{statefile.digest(entry.shared)}.safetensors"
        sources[f"arrays/{name}"] = entry.shared
        return name

    manifest = Manifest(
        format=FORMAT_VERSION,
        classes=cascade.classes,
        image_size=cascade.scaling.long_side,
        enlarge=cascade.scaling.enlarge,
        resolution=cascade.resolution,
        channels=tuple(
            SavedChannel(
                component=channel.component,
                state=named(channel.state),
                folds=named(channel.word_groups) if channel.word_groups else None,
            )
            for channel in cascade.channels.values()
        ),
        steps=tuple(SavedStep(component=x.component, state=named(x.state)) for x in cascade.steps),
        training_images=contents.training_images,
        rename=dict(contents.rename),
    )
    with OutputFolder.opened(folder) as out:
        missing = [name for name in sources if not Entry(folder / name).is_whole()]
        out.claim([MANIFEST, *missing])
        for name in missing:
            with durable_write(folder / name) as partial:
                statefile.save(partial, sources[name])
        out.write({MANIFEST: manifest.model_dump_json(indent=1)})
        out.remove(["arrays/*"], keep=sources)


def load_model(folder: Path, registry: Registry) -> Contents:
    manifest = _read_manifest(folder, registry)

    def entry(name: str) -> Entry:
        path = folder.resolve() / "arrays" / name
        if path.resolve() != path:
            raise DamagedFileError(f"{path} is a link. A model holds its own files.")
        # Read now, so that damage does not show in the middle of a folder of images.
        if not path.is_file() or not isinstance((found := HeldEntry.of(path)).shared, dict):
            raise DamagedFileError(f"{path} is missing or damaged.")
        return found

    def trained(step: SavedStep) -> TrainedStep:
        if isinstance(step.state, str):
            return TrainedStep(step.component, entry(step.state))
        if not set(manifest.classes) <= set(step.state):
            raise DamagedFileError(f"{folder / MANIFEST} lacks the state of {step.component.name}.")
        states = {label: entry(name) for label, name in step.state.items()}
        return TrainedStep(step.component, cast(Entry, _StateByClass(states, step.floors)))

    channels = {
        saved.component.name: TrainedChannel(
            saved.component, entry(saved.state), entry(saved.folds) if saved.folds else None
        )
        for saved in manifest.channels
    }
    used = {name for step in manifest.steps for name in step.component.channels or ()}
    if lacking := used - channels.keys():
        raise DamagedFileError(
            f"{folder / MANIFEST} lacks the channel {abridged(sorted(lacking))}."
        )
    steps = tuple(map(trained, manifest.steps))
    scaling = Scaling(manifest.image_size, manifest.enlarge)
    cascade = Cascade(manifest.classes, scaling, channels, steps, manifest.resolution)
    return Contents(cascade, manifest.training_images, manifest.rename)


def _read_manifest(folder: Path, registry: Registry) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise MkframeError(
            f"{folder} is not a model: it has no {MANIFEST}. `mkframe train` makes one."
        )
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise ValueError(f"it is larger than {MAX_MANIFEST_BYTES:,} bytes")
        plain: Any = json.loads(path.read_bytes())
        if plain["format"] > FORMAT_VERSION:
            raise MkframeError(
                f"{folder} has model format {plain['format']}, and this mkframe reads up to "
                f"{FORMAT_VERSION}. Upgrade mkframe."
            )
        return Manifest.model_validate(plain, context=registry)
    except ValidationError as error:
        raise MkframeError(f"The model {folder} cannot be used:\n{explain(error)}") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise DamagedFileError(f"{path} is damaged ({error}). Copy or train it again.") from error
