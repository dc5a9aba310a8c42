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
from mkframe.recipe.splits import read_split
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import start_workers
from mkframe.training.images import TrainingImage
from mkframe.training.train import train_cascade

ALLOWED = 0.3
ONE_IN = 20
UNROUNDED_FEATURES = [
    *(f"channels.{name}.dimensions=null" for name in ("sparse-words", "phow-gray", "phow-color")),
    "channels.ssim.thin=false",
    "stages.*.round_histograms=false",
]


def shortcuts(bench):
    """One model, with and without narrowing and the rejection threshold.

    A class is scored on all images that hold it, and on one in twenty of the others, which
    count twenty times.
    """
    recipe = load_recipe("voc2008", (), Registry())
    train, test = (
        read_split(part, need_images=True) for part in (recipe.data.train, recipe.data.test)
    )
    with start_workers(None, 64) as workers:
        runner = train_cascade(recipe, train, Cache(bench.cache), workers).runner
        groups = runner.batches([TrainingImage(record, recipe.scaling) for record in test.records])
        tasks = [functools.partial(_with_and_without, batch) for batch in groups]
        images = [image for part in workers.stream("", tasks) for image in part]
    classes, means = runner.cascade.classes, []
    for version in (0, 1):
        found = by_class([image[version] for image in images], classes)
        aps = [
            average_precision(
                *pr_curve(matches, np.array([_weight(r, label) for r in test.records])), test.metric
            )
            for label, matches in score(found, test.records, test.metric).matches.items()
        ]
        means.append(100 * np.mean(aps))
    yield _cost("mAP with narrowing and the rejection threshold", *means)


def features(bench):
    """The first stage, trained again on descriptors and histograms that are not approximated."""
    for metric in ("11-point", "area"):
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


def _with_and_without(batch):
    steps = [
        (
            step.component.model_copy(update={"narrow": False}),
            step.state.shared | {"rejection_thresholds": {}},
        )
        for step in batch.cascade.steps
    ]
    nothing, images = dict.fromkeys(batch.cascade.classes, NOTHING), []
    for image, fast in zip(batch.images, batch.detections(), strict=True):
        view = batch.view(image, labelled=False)
        exact = {label: NOTHING for label in nothing if _weight(image.record, label)}
        for step, state in steps:
            exact = step.apply(view, exact, state)
        images.append((fast, nothing | exact))
    return images
