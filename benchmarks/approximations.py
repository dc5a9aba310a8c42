"""What the approximations cost in AP on VOC2008 val. Both benchmarks are slow."""

import csv
import functools
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import MKFRAME, Result, usage
from mkframe.evaluation.matching import by_class
from mkframe.evaluation.precision_recall import METRICS, average_precision, pr_curve, score
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.splits import read_splits
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import start_workers
from mkframe.training.images import TrainingImage
from mkframe.training.runner import Fold
from mkframe.training.train import train_cascade
from mkframe.training.training_set import CachedTrainingSet

ALLOWED = 0.3
ONE_IN = 20
_METRICS = ("11-point", "area")
UNROUNDED_FEATURES = [
    *(f"channels.{name}.dimensions=null" for name in ("sparse-words", "phow-gray", "phow-color")),
    "channels.ssim.thin=false",
    "stages.*.round_histograms=false",
]


def shortcuts(bench):
    """One model as it is; without narrowing and the rejection threshold; and also with its last
    stage fitted again to the same regions, with all of its support vectors.

    A class is scored on all images that hold it, and on one in twenty of the others, which
    count twenty times.
    """
    recipe = load_recipe("voc2008", (), Registry())
    train, test = read_splits(recipe.data.train, recipe.data.test)
    cache = Cache(bench.cache)
    with start_workers(None, 64) as workers, cache.scratch("shortcuts") as scratch:
        trained = train_cascade(recipe, train, cache, workers)
        runner, whole = trained.runner, _with_all_vectors(trained, scratch)
        groups = runner.batches([TrainingImage(record, recipe.scaling) for record in test.records])
        tasks = [functools.partial(_versions, batch, whole) for batch in groups]
        images = [image for part in workers.stream("", tasks) for image in part]
    classes, aps = runner.cascade.classes, []
    for version in zip(*images, strict=True):
        matches = score(by_class(version, classes), test.records, test.metric).matches
        curves = [
            pr_curve(own, np.array([_weight(x, label) for x in test.records]))
            for label, own in matches.items()
        ]
        aps.append({x: [100 * average_precision(*y, x) for y in curves] for x in _METRICS})
    for metric in _METRICS:
        fast, thorough, exact = (np.array(own[metric]) for own in aps)
        for work, less, more in (
            ("narrowing and the rejection threshold", fast, thorough),
            ("the reduced set", thorough, exact),
        ):
            error = (more - less).std(ddof=1) / len(classes) ** 0.5
            title = f"{METRICS[metric]} with {work} (standard error {error:.2f})"
            yield _cost(title, less.mean(), more.mean())


def features(bench):
    """The first stage, trained again on descriptors and histograms that are not approximated."""
    for metric in _METRICS:
        with tempfile.TemporaryDirectory() as folder:
            recipe = Path(folder, "features.yaml")
            variants = {"fast": [], "exact": UNROUNDED_FEATURES}
            recipe.write_text(
                json.dumps({"extends": "voc2008", "metric": metric, "variants": variants})
            )
            usage(
                [*MKFRAME, "ablate", recipe, "--set", "stages=1", "--out", folder],
                bench.environment,
            )
            with Path(folder, "ablation.csv").open(encoding="utf-8-sig") as file:
                fast, exact = (row for row in csv.DictReader(file) if row["class"] == "(mean)")
        low, high = (100 * float(exact[end]) for end in ("low", "high"))
        work = (
            f"Stage 1 {METRICS[metric]} with approximate features (cost: {low:+.1f} to {high:+.1f})"
        )
        yield _cost(work, 100 * float(fast["ap"]), 100 * float(exact["ap"]))


def _cost(work, fast, exact):
    met = bool(exact - fast <= ALLOWED)
    return Result(work, f"{fast:.2f}", f"without: {exact:.2f}", target=f"−{ALLOWED}", met=met)


def _weight(record, label):
    if any(item.label == label for item in record.objects):
        return 1
    return ONE_IN * ((int(record.digest, 16) + sum(label.encode())) % ONE_IN == 0)


def _with_all_vectors(trained, scratch):
    """The state of the last stage, by cross-fitting with one fold that holds nothing out."""
    runner, images = trained.runner, trained.images
    stage, folds = runner.cascade.steps[2], [Fold(runner, [])]
    training = CachedTrainingSet("", runner, images, folds, len(images), trained.options, scratch)
    classifier, entry = stage.component.model_copy(update={"landmarks": None}), scratch.entry()
    entry.write(*classifier.cross_fit(training, stage.state.shared))
    return entry


def _versions(batch, whole):
    proposer, first, last, suppression = batch.cascade.steps
    thorough = first.component.model_copy(update={"narrow": False})
    nothing, images = dict.fromkeys(batch.cascade.classes, NOTHING), []
    for image, fast in zip(batch.images, batch.detections(), strict=True):
        view = batch.view(image, labelled=False)
        found = proposer.apply(view, {x: NOTHING for x in nothing if _weight(image.record, x)})
        found = thorough.apply(view, found, first.state.shared)
        others = (
            last.component.apply(view, found, state.shared | {"rejection_thresholds": {}})
            for state in (last.state, whole)
        )
        images.append([fast, *(nothing | suppression.apply(view, x) for x in others)])
    return images
