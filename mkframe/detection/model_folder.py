"""A saved model: `model.json`, and the states that it names in `arrays/`. There is no pickle.

A state's file is named for its content and `model.json` is replaced last, so saving over a model
leaves the old one whole until the new one is.
"""

import json
import re
import shutil
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationError

from mkframe.detection.cascade import (
    Cascade,
    TrainedChannel,
    TrainedClassifier,
    TrainedProposer,
    TrainedRescorer,
    TrainedStep,
)
from mkframe.errors import DamagedFileError, MkframeError, some
from mkframe.plugin.channels import Channel
from mkframe.plugin.component import Options
from mkframe.plugin.registry import Registry
from mkframe.plugin.steps import Classifier, Proposer, Rescorer, Step
from mkframe.recipe.schema import ImageSize, explain
from mkframe.work.statefile import content_name, replacing
from mkframe.work.store import Entry

FORMAT_VERSION = 1
MANIFEST = "model.json"
_STATE_NAME = r"^[0-9a-f]{32}\.safetensors$"  # and so it cannot lead out of the folder
StateName = Annotated[str, StringConstraints(pattern=_STATE_NAME)]


class SavedChannel(Options):
    component: Channel
    state: StateName
    folds: StateName | None = None


class SavedStep(Options):
    component: Step
    state: StateName | dict[str, StateName]
    floors: dict[str, float] = Field(default_factory=dict)


class Manifest(Options):
    format: int
    classes: tuple[str, ...]
    image_size: ImageSize
    channels: tuple[SavedChannel, ...]
    steps: tuple[SavedStep, ...]
    training_images: tuple[str, ...]
    """Digests of the images that it learned from."""


def save_model(cascade: Cascade, training_images: tuple[str, ...], folder: Path) -> None:
    names = set()

    def copied(entry: Entry) -> str:
        target = Entry(folder / "arrays" / content_name(entry.path))
        if not target.is_whole():
            with replacing(target.path) as partial:
                shutil.copyfile(entry.path, partial)
        names.add(target.path.name)
        return target.path.name

    def saved(step: TrainedStep) -> SavedStep:
        if not isinstance(step, TrainedClassifier):
            return SavedStep(component=step.component, state=copied(step.state))
        states = {label: copied(entry) for label, entry in step.states.items()}
        return SavedStep(component=step.component, state=states, floors=dict(step.floors))

    manifest = Manifest(
        format=FORMAT_VERSION,
        classes=cascade.classes,
        image_size=cascade.image_size,
        channels=tuple(
            SavedChannel(
                component=channel.component,
                state=copied(channel.state),
                folds=copied(channel.folds) if channel.folds else None,
            )
            for channel in cascade.channels.values()
        ),
        steps=tuple(map(saved, cascade.steps)),
        training_images=training_images,
    )
    with replacing(folder / MANIFEST) as partial:
        partial.write_text(manifest.model_dump_json(indent=1), "utf-8")
    for path in (folder / "arrays").iterdir():
        if re.match(_STATE_NAME, path.name) and path.name not in names:
            path.unlink()


def load_model(folder: Path, registry: Registry) -> tuple[Cascade, tuple[str, ...]]:
    """The cascade, and the digests of its training images."""
    manifest = _read_manifest(folder, registry)

    def entry(name: str) -> Entry:
        path = folder.resolve() / "arrays" / name
        if path.resolve() != path:
            raise DamagedFileError(f"{path} is a link. A model holds its own files.")
        found = Entry(path)
        _ = found.shared  # so that damage shows now, and not in the middle of a folder of images
        return found

    def trained(step: SavedStep) -> TrainedStep:
        match step.component, step.state:
            case Proposer() as proposer, str(name):
                return TrainedProposer(proposer, entry(name))
            case Rescorer() as rescorer, str(name):
                return TrainedRescorer(rescorer, entry(name))
            case Classifier() as classifier, dict(names) if set(manifest.classes) <= set(names):
                states = {label: entry(name) for label, name in names.items()}
                return TrainedClassifier(classifier, states, step.floors)
        raise DamagedFileError(f"{folder / MANIFEST} lacks the state of {step.component.name}.")

    channels = {
        saved.component.name: TrainedChannel(
            saved.component, entry(saved.state), entry(saved.folds) if saved.folds else None
        )
        for saved in manifest.channels
    }
    used = {name for step in manifest.steps for name in step.component.channels or ()}
    if lacking := used - channels.keys():
        raise DamagedFileError(f"{folder / MANIFEST} lacks the channel {some(sorted(lacking))}.")
    steps = tuple(map(trained, manifest.steps))
    return Cascade(manifest.classes, manifest.image_size, channels, steps), manifest.training_images


def _read_manifest(folder: Path, registry: Registry) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise MkframeError(
            f"{folder} is not a model: it has no {MANIFEST}. `mkframe run` makes one."
        )
    try:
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
