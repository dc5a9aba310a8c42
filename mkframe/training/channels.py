"""Trains the channels: their vocabularies first, then each class's groups of their words."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.ops.arrays import Array, Floats, Ints
from mkframe.ops.boxes import contains
from mkframe.pipeline.cascade import TrainedChannel
from mkframe.pipeline.contracts.channels import Channel
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry, key_of, seeded_rng
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import Task, batches
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage, labelled_key
from mkframe.training.runner import Runner

_COUNTING_BATCH = 16


def train_channels(
    runner: Runner, channels: Mapping[str, Channel], images: Sequence[TrainingImage]
) -> Runner:
    trained = {
        name: TrainedChannel(channel, entry)
        for (name, channel), entry in zip(
            channels.items(), _learn_all(runner, list(channels.values()), images), strict=True
        )
    }
    runner = runner.with_cascade(channels=trained)
    grouped = {
        name: dataclasses.replace(channel, word_groups=_learn_word_groups(runner, channel, images))
        for name, channel in trained.items()
        if channel.component.folds_words()
    }
    return runner.with_cascade(channels=trained | grouped)


def _learn_all(
    runner: Runner, channels: list[Channel], images: Sequence[TrainingImage]
) -> list[Entry]:
    sampled = [images[: channel.images_to_sample()] for channel in channels]
    entries = [
        runner.cache.entry(runner.base_key, channel.identity(), labelled_key(own))
        for channel, own in zip(channels, sampled, strict=True)
    ]
    with runner.cache.scratch(key_of([entry.path.stem for entry in entries])) as scratch:
        sampling: dict[Entry, Task[list[State]]] = {}
        learning = {}
        for channel, own, entry in zip(channels, sampled, entries, strict=True):
            if not entry.is_whole():
                tasks = {
                    scratch.entry(entry.path.stem, number): functools.partial(
                        _sample, channel, group, len(own), runner.seed
                    )
                    for number, group in enumerate(batches(own))
                }
                sampling |= tasks
                learning[entry] = functools.partial(_learn, channel, list(tasks), runner.seed)
        runner.workers.fill("Sampling descriptors", sampling)
        runner.workers.fill("Learning vocabularies", learning, sizes=dict.fromkeys(learning, 1))
    return entries


def _sample(
    channel: Channel, images: Sequence[TrainingImage], total: int, seed: int
) -> list[State]:
    samples = []
    for image in images:
        pixels, rng = image.pixels(), seeded_rng(seed, channel.name, image.key)
        with attributed_to(channel.name, str(image.record.path)):
            samples.append(channel.sample(pixels, image.objects, total, rng))
    return samples


def _learn(channel: Channel, sampled: Sequence[Entry], seed: int) -> State:
    samples = [sample for entry in sampled for sample in entry.read()]
    with attributed_to(channel.name, "the training images"):
        return channel.learn(samples, seeded_rng(seed, channel.name))


def _learn_word_groups(
    runner: Runner, channel: TrainedChannel, images: Sequence[TrainingImage]
) -> Entry:
    name, classes = channel.component.name, runner.cascade.classes

    def learn() -> dict[str, Ints]:
        tasks = [
            functools.partial(_count_words, Batch(group, runner.cascade, runner.cache), name)
            for group in batches(images, _COUNTING_BATCH)
        ]
        counts = np.sum(list(runner.workers.stream(f"Counting {name}", tasks)), axis=0)
        folding = [
            functools.partial(_fold, channel.component, inside, counts[-1] - inside)
            for inside in counts[:-1]
        ]
        return dict(zip(classes, runner.workers.stream(f"Merging {name}", folding), strict=True))

    entry = runner.cache.entry(channel.state.path.stem, classes, labelled_key(images))
    entry.read_or(learn)
    return entry


def _fold(channel: Channel, inside: Floats, outside: Floats) -> Ints:
    with attributed_to(channel.name, "the training images"):
        return np.asarray(channel.fold(inside, outside), np.uint16)


def _count_words(batch: Batch, channel: str) -> Ints:
    """(classes + 1, words): the counts in each class's boxes and, last, in the whole images."""
    total: Array = np.zeros((1, 1), np.int64)
    for view in batch.views():
        words = view.words(channel)
        chosen = [
            words.words[contains(boxes_of(view.objects, label), words.points).any(axis=0)]
            for label in batch.cascade.classes
        ]
        size = words.vocabulary_size
        total = total + [np.bincount(part, minlength=size) for part in (*chosen, words.words)]
    return total
