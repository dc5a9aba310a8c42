"""What the approximations cost in AP on VOC2008 val. Both benchmarks are slow."""

import csv
import functools
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import MKFRAME, Result, usage
from mkframe.api import Fit
from mkframe.evaluation.matching import by_class
from mkframe.evaluation.precision_recall import METRICS, average_precision, pr_curve, score
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.splits import read_splits
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import start_workers
from mkframe.training.images import TrainingImage
from mkframe.training.train import train_cascade
from mkframe_builtins.classifiers import MklSvm

ALLOWED = 0.3
ONE_IN = 20
_METRICS = ("11-point", "area")
UNROUNDED_FEATURES = [
    *(f"channels.{name}.dimensions=null" for name in ("sparse-words", "phow-gray", "phow-color")),
    "channels.ssim.thin=false",
    "stages.*.round_histograms=false",
]


def shortcuts(bench):
    """One model as it is; without narrowing and the rejection threshold; and also with all the
    support vectors of its last stage.

    A class is scored on all images that hold it, and on one in twenty of the others, which
    count twenty times.
    """
    *_, last, suppression = load_recipe("voc2008", (), Registry()).steps
    recipe = load_recipe("voc2008", ["stages=1", "rescorers=[]"], Registry())
    train, test = read_splits(recipe.data.train, recipe.data.test)
    with start_workers(None, 64) as workers:
        trained = train_cascade(recipe, train, Cache(bench.cache), workers)
        for step in (_BothForms.model_construct(**vars(last)), suppression):
            trained = trained.with_step(step, (), cross_fit=False)
        runner = trained.runner
        groups = runner.batches([TrainingImage(record, recipe.scaling) for record in test.records])
        tasks = [functools.partial(_versions, batch) for batch in groups]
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


class _BothForms(MklSvm):
    """Its state holds that of the same fit with all support vectors, as `whole`."""

    def fit(self, regions, previous):
        fit = super().fit(regions, previous)
        whole = MklSvm.fit(self.model_copy(update={"landmarks": None}), regions, previous)
        return Fit(fit.state | {"whole": whole.state}, fit.support)


def _versions(batch):
    proposer, first, last, suppression = batch.cascade.steps
    thorough = first.component.model_copy(update={"narrow": False})
    reduced = last.state.shared["classes"]
    whole = {label: state["whole"] for label, state in reduced.items()}
    nothing, images = dict.fromkeys(batch.cascade.classes, NOTHING), []
    for image, fast in zip(batch.images, batch.detections(), strict=True):
        view = batch.view(image, labelled=False)
        found = proposer.apply(view, {x: NOTHING for x in nothing if _weight(image.record, x)})
        found = thorough.apply(view, found, first.state.shared)
        others = (
            last.component.apply(view, found, {"classes": states, "rejection_thresholds": {}})
            for states in (reduced, whole)
        )
        images.append([fast, *(nothing | suppression.apply(view, x) for x in others)])
    return images
