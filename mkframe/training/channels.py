"""Trains the channels: their vocabularies first, then each class's fold of the words."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.ops.arrays import Array, Ints
from mkframe.ops.boxes import contains
from mkframe.pipeline.cascade import TrainedChannel
from mkframe.pipeline.contracts.channels import Channel
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry, key_of, seeded_rng
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import Task, batches
from mkframe.training.batch import Batch, TrainingImage, labelled_key
from mkframe.training.workshop import Workshop

_COUNTING_BATCH = 64


def train_channels(
    shop: Workshop, channels: Mapping[str, Channel], pictures: Sequence[TrainingImage]
) -> Workshop:
    trained = {
        name: TrainedChannel(channel, entry)
        for (name, channel), entry in zip(
            channels.items(), _learn_all(shop, list(channels.values()), pictures), strict=True
        )
    }
    shop = shop.with_cascade(channels=trained)
    folded = {
        name: dataclasses.replace(channel, folds=_learn_folds(shop, channel, pictures))
        for name, channel in trained.items()
        if channel.component.folds_words()
    }
    return shop.with_cascade(channels=trained | folded)


def _learn_all(
    shop: Workshop, channels: list[Channel], pictures: Sequence[TrainingImage]
) -> list[Entry]:
    sampled = [pictures[: channel.images_to_sample()] for channel in channels]
    entries = [
        shop.store.entry(shop.base_key, channel.identity(), labelled_key(images))
        for channel, images in zip(channels, sampled, strict=True)
    ]
    with shop.store.scratch(key_of([entry.path.stem for entry in entries])) as scratch:
        sampling: dict[Entry, Task[list[State]]] = {}
        learning = {}
        for channel, images, entry in zip(channels, sampled, entries, strict=True):
            if not entry.is_whole():
                tasks = {
                    scratch.entry(entry.path.stem, number): functools.partial(
                        _sample, channel, group, len(images), shop.seed
                    )
                    for number, group in enumerate(batches(images))
                }
                sampling |= tasks
                learning[entry] = functools.partial(_learn, channel, list(tasks), shop.seed)
        shop.workers.fill("Sampling descriptors", sampling)
        shop.workers.fill("Learning vocabularies", learning)
    return entries


def _sample(
    channel: Channel, pictures: Sequence[TrainingImage], images: int, seed: int
) -> list[State]:
    samples = []
    for picture in pictures:
        pixels, rng = picture.pixels(), seeded_rng(seed, channel.name, picture.key)
        with attributed_to(channel.name, str(picture.record.path)):
            samples.append(channel.sample(pixels, picture.objects, images, rng))
    return samples


def _learn(channel: Channel, sampled: Sequence[Entry], seed: int) -> State:
    samples = [sample for entry in sampled for sample in entry.read()]
    with attributed_to(channel.name, "the training images"):
        return channel.learn(samples, seeded_rng(seed, channel.name))


def _learn_folds(
    shop: Workshop, channel: TrainedChannel, pictures: Sequence[TrainingImage]
) -> Entry:
    name, classes = channel.component.name, shop.cascade.classes

    def learn() -> dict[str, Ints]:
        tasks = [
            functools.partial(_count_words, Batch(group, shop.cascade, shop.store), name)
            for group in batches(pictures, _COUNTING_BATCH)
        ]
        counts = np.sum(list(shop.workers.stream(f"Counting {name}", tasks)), axis=0)
        with attributed_to(name, "the training images"):
            return {
                label: np.asarray(channel.component.fold(inside, counts[-1] - inside), np.uint16)
                for label, inside in zip(classes, counts, strict=False)
            }

    entry = shop.store.entry(channel.state.path.stem, classes, labelled_key(pictures))
    entry.read_or(learn)
    return entry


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
