"""Labelling while a model learns, the writers, and `serve`, on public sets under MKFRAME_DATA."""

import functools
import itertools
import json
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from scipy.optimize import linear_sum_assignment

import mkframe
from benchmarks.bench import MKFRAME, Result, at_most, seconds, usage, with_cache
from benchmarks.public_sets import splits_of, trained
from mkframe.api import boxes_of
from mkframe.data.writers.layouts import LAYOUTS
from mkframe.evaluation import by_class
from mkframe.evaluation.precision_recall import score
from mkframe.labelling.folder import Edit
from mkframe.labelling.suggestions import SURE, as_object
from mkframe.ops import box_iou
from mkframe.workflows.label import session
from mkframe_builtins.datasets.voc_download import data_folder
from tests.app.servers import eventually, started
from tests.formats import read
from tests.outside_reader import read_outside

RETRAINED_AFTER = (*range(1, 10), *range(10, 40, 2), *range(40, 101, 5))
"""The page retrains after each image. This takes a third of the time."""
SCORED_AFTER = (4, 10, 20, 45, 100)
GOOD_BOX, WORTH_CORRECTING = 0.7, 0.3
CLIENTS = 16


@contextmanager
def _unlabelled(name):
    """A folder of a set's training images, their true records by name, and an empty cache."""
    train, test = splits_of(name)
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, MKFRAME_CACHE=cache),
    ):
        yield folder, {Path(shutil.copy(x.path, folder)).name: x for x in train}, test


def _percent(share):
    return f"{share:.0%}"


def corrected(suggested, truth):
    """The boxes after a user has put the suggestions right, and the number of edits.

    A suggestion of the right class with an IoU of 0.7 is accepted as it is. To correct one, to
    delete one and to draw a box are one edit each.
    """
    overlaps = box_iou(boxes_of(suggested), boxes_of(truth))
    same = np.array([[a.label == b.label for b in truth] for a in suggested], bool)
    good = (overlaps >= GOOD_BOX) & same.reshape(overlaps.shape)
    saved = (overlaps >= WORTH_CORRECTING) * 1 + good
    rows, columns = linear_sum_assignment(saved, maximize=True)
    kept = {b: suggested[a] for a, b in zip(rows, columns, strict=True) if good[a, b]}
    edits = len(suggested) + len(truth) - saved[rows, columns].sum()
    return [kept.get(place, item) for place, item in enumerate(truth)], edits


def simulate(name, recipe, ours, workers=None):
    """Each image's suggestions and true objects, and the test AP50 by the number of images."""
    seen, curve = [], {}
    with (
        _unlabelled(name) as (folder, truth, test),
        session(folder, recipe=recipe, workers=workers) as opened,
    ):
        at_random = iter(np.random.default_rng(0).permutation(sorted(truth)))
        opened.learn()
        for count in range(1, RETRAINED_AFTER[-1] + 1):
            image = opened.upcoming(1)[0] if ours else str(next(at_random))
            seen.append((opened.suggestions(image), truth[image].objects))
            shown = [as_object(x) for x in seen[-1][0] if x.score >= SURE]
            objects, _ = corrected(shown, truth[image].objects)
            opened.folder.edit(image, Edit(objects, complete=True))
            if count in RETRAINED_AFTER:
                opened.learn()
            if count in SCORED_AFTER:
                curve[count] = _ap(opened.learned.model, test, workers) if opened.learned else 0
    return seen, curve


def share_edited(seen, least=SURE):
    edits = (corrected([as_object(x) for x in a if x.score >= least], b)[1] for a, b in seen)
    return sum(edits) / sum(len(truth) for _, truth in seen)


def _ap(model, test, workers):
    """A class that the model has not met yet counts as 0."""
    found = [own.found for _, own in model.scan([x.path for x in test], workers, "auto")]
    ap = score(by_class(found, model.classes), test, "area").ap
    return sum(ap.values()) / len({item.label for x in test for item in x.objects})


def _simulated_user(name, recipe, bench):
    seen, curve = simulate(name, recipe, ours=True)
    random_seen, random_curve = simulate(name, recipe, ours=False)
    edited = at_most(f"{name}: boxes edited in 100 images", share_edited(seen), 0.4, _percent)
    yield edited._replace(peer=f"random order: {share_edited(random_seen):.0%}")
    for count, ap in curve.items():
        other = f"random order: {random_curve[count]:.3f}"
        yield Result(f"{name}: AP50 after {count} images", f"{ap:.3f}", other)


class _Clocks:
    """Of the wall, and of the cores that a server and its workers use."""

    def __init__(self, server):
        self._process = psutil.Process(server.process.pid)
        self._start = self._now()

    def _now(self):
        family = [self._process, *self._process.children(recursive=True)]
        return np.array([time.perf_counter(), sum(sum(x.cpu_times()[:2]) for x in family)])

    def read(self):
        return self._now() - self._start


def _complete(server, name, record):
    boxes = [{"label": x.label, "box": x.box} for x in record.objects]
    assert server.ask("/api/edit", {"image": name, "add": boxes, "complete": True}).status == 200


def _until_learned(server, images):
    def learned():
        time.sleep(0.1)
        return server.ask("/api/status", since=0).json["model"]["images"] == images

    eventually(learned, 900)


def waiting(bench):
    """As the page's user meets it, on bccd."""
    with _unlabelled("bccd") as (folder, truth, _):
        with started("label", folder, "--recipe", "default") as server:
            time.sleep(10)  # the first image is being labelled
            first, second = server.ask("/api/status").json["upcoming"][:2]
            clocks = _Clocks(server)
            _complete(server, first, truth[first])
            _until_learned(server, 1)
            found = server.ask("/api/suggestions", image=second).json
            assert any(x["confidence"] >= SURE for x in found)
            wall, cores = clocks.read()
        yield at_most("the first suggestions", wall, 15)._replace(peer=f"{seconds(cores)} of cores")

        others = [name for name in truth if name != first]
        with session(folder, recipe="default", workers=1) as opened:
            for name in others[:59]:
                opened.folder.edit(name, Edit(truth[name].objects, complete=True))
        with started("label", folder, "--recipe", "default") as server:
            clocks = _Clocks(server)
            _until_learned(server, 60)
            anew = clocks.read()
            time.sleep(5)
            clocks = _Clocks(server)
            for name in others[59:69]:
                _complete(server, name, truth[name])
            _until_learned(server, 70)
            more = clocks.read()
    for clock, own, whole in zip(("wall", "core"), more, anew, strict=True):
        result = at_most(f"ten images more than 60, {clock} time", own, whole / 4)
        yield result._replace(peer=f"the 60 anew: {seconds(whole)}", ratio=whole / own)


def formats(bench):
    for name, form in itertools.product(("bccd", "chess", "aquarium"), LAYOUTS):
        given = read(data_folder() / name, "test").records
        with tempfile.TemporaryDirectory() as out:
            mkframe.convert(data_folder() / name, out, output_format=form)
            ours = {
                x.path.stem: ([item.label for item in x.objects], boxes_of(x.objects))
                for x in read(out, "test").records
            }
            readers = ours, read_outside(form, Path(out), "test")
        same = [sum(_is_same(x, *own[x.path.stem]) for x in given) for own in readers]
        work, wanted = f"{name} as {form}: test images with the same boxes", len(given)
        yield Result(
            work, str(same[0]), f"globox: {same[1]}", target=str(wanted), met=same == [wanted] * 2
        )


def _is_same(record, labels, boxes):
    same_labels = labels == [item.label for item in record.objects]
    return same_labels and np.allclose(boxes, boxes_of(record.objects), rtol=0, atol=0.011)


def serving(bench, duration=60):
    """The clients share the machine with the server."""
    model = bench.run.with_name("bccd-default")
    if not model.is_dir():
        trained(bench, model.name, "train", data_folder() / "bccd", "--recipe", "default")
    images = sorted((data_folder() / "bccd/JPEGImages").iterdir())
    with tempfile.TemporaryDirectory() as cache:
        line, start = [*MKFRAME, "detect", model], sum(os.times()[2:4])
        # The difference leaves out the time that the command takes to start.
        few = usage([*line, *images[:24]], with_cache(cache))
        middle = sum(os.times()[2:4])
        every = usage([*line, *images], with_cache(cache))
    detect = np.array([every.wall - few.wall, sum(os.times()[2:4]) - 2 * middle + start])
    wanted = {str(path): [] for path in images}
    for item in map(json.loads, every.output.splitlines()):
        wanted[item["image"]].append(item | {"image": "image"})

    def client(end, number):
        answers = []
        for path in itertools.cycle(images[number::CLIENTS]):
            answers.append((path, server.ask("/detect", path.read_bytes())))
            if time.perf_counter() > end:
                break
        return answers

    with started("serve", model) as server, ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(functools.partial(client, 0), range(CLIENTS)))
        clocks, end = _Clocks(server), time.perf_counter() + duration
        answers = list(itertools.chain(*pool.map(functools.partial(client, end), range(CLIENTS))))
        serve = clocks.read()
    wrong = sum(x.status != 200 or x.json != wanted[str(path)] for path, x in answers)
    yield at_most(f"serve: of {len(answers)} answers, those unlike detect's", wrong, 0, str)
    rates = len(answers) / serve, (len(images) - 24) / detect
    for unit, own, peer in zip(("second", "core-second"), *rates, strict=True):
        work, ratio = f"serve: images a {unit}", own / peer
        yield Result(work, f"{own:.1f}", f"detect: {peer:.1f}", ratio, None, "0.9×", ratio >= 0.9)


ROWS = {"waiting": waiting, "formats": formats, "serve": serving} | {
    f"label-{name}-{recipe}": functools.partial(_simulated_user, name, recipe)
    for name, recipe in itertools.product(("bccd", "chess", "cards"), ("default", "dinov2"))
}
