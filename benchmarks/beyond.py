"""The rows of what goes beyond the papers: the shared proposer and DINOv2."""

import functools

import numpy as np

from benchmarks.bench import Result, at_most, core_seconds, megabytes, versus
from benchmarks.public_sets import trained
from mkframe.api import boxes_of
from mkframe.ops import box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.splits import read_split
from mkframe.runtime.accounting import new_account
from mkframe.training.images import TrainingImage
from mkframe.training.train import train_cascade
from mkframe.workflows.run import cache_and_workers


def shared_proposer(bench):
    """Over all objects of VOC2007 test, the difficult ones too, as Selective Search is scored."""
    recipe = load_recipe("shared-proposer", (), Registry())
    train, test = (read_split(x, need_images=True) for x in (recipe.data.train, recipe.data.test))
    with cache_and_workers(None, [recipe]) as (cache, workers):
        runner = train_cascade(recipe, train, cache, workers).runner
        groups = runner.batches([TrainingImage(record, recipe.scaling) for record in test.records])
        with new_account() as account:
            tasks = [functools.partial(_best_ious, batch) for batch in groups]
            best = np.concatenate(list(workers.stream("Proposing", tasks)))
    for least in (0.5, 0.7, 0.8):
        recall, target = 100 * np.mean(best >= least), 64 if least == 0.7 else None
        title = f"anchor-boxes: recall of 1000 boxes at IoU {least}"
        yield Result(
            title, f"{recall:.1f}", target=str(target or ""), met=target and recall >= target
        )
    spent = sum(account.seconds.values()) / len(test.records)
    yield Result("Its time for an image, from the JPEG", f"{1000 * spent:.0f} ms")


def _best_ious(batch):
    proposer, best = batch.cascade.steps[0], []
    for view in batch.views():
        boxes = proposer.apply(view, {"any": NOTHING})["any"].boxes
        best.append(box_iou(boxes_of(view.objects), boxes).max(axis=1))
    return np.concatenate(best)


def whole_run(recipe, least, bench):
    done = trained(bench, recipe, "run", recipe)
    found = 100 * done.metrics["map"]
    yield Result(f"{recipe}: mAP", f"{found:.1f}", target=str(least), met=found >= least)
    yield at_most("Its core time", done.core_seconds / 60, 300, "{:.1f} min".format)
    yield at_most("Its memory", done.memory, 8e9, megabytes)


def dinov2_runtime(bench):
    """The tokens of 34 × 26 patches on one core, beside Transformers on PyTorch."""
    import torch
    from mkframe_dinov2 import gpu, vit
    from mkframe_dinov2.weights import DINOV2

    torch.set_num_threads(1)
    image = np.random.default_rng(0).integers(256, size=(364, 476, 3), dtype=np.uint8)
    for title, half, least in (("float32", False, 2), ("bfloat16", True, 1.4)):
        arguments = image, DINOV2.weights().file, (12,)
        ours = core_seconds(functools.partial(vit.patch_tokens, *arguments, half=half), 6)
        theirs = core_seconds(
            functools.partial(gpu.patch_tokens, *arguments, half=half, device="cpu")
        )
        yield versus(f"DINOv2 in {title}", ours, "PyTorch", theirs, least)


ROWS = {
    "best": functools.partial(whole_run, "voc2007-best", 40),
    "dinov2": functools.partial(whole_run, "dinov2", 80),
    "dinov2-runtime": dinov2_runtime,
    "shared": shared_proposer,
}
