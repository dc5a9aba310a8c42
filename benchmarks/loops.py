"""The benchmarks that are timed inside this process, on one core."""

import dataclasses
import tempfile

import numpy as np
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.bench import Result, at_most, core_seconds, seconds, versus
from benchmarks.peers import VlFeat, run_peer
from mkframe.api import Block, Packed, boxes_of
from mkframe.learning import SvmProblem, learn_kernel_weights
from mkframe.runtime.accounting import new_account
from mkframe_builtins.channels import PhowGray, sift
from mkframe_builtins.kernels import RbfChi2
from mkframe_builtins.proposers import SlidingWindow
from mkframe_builtins.proposers.score_maps import linear_scores
from mkframe_builtins.proposers.window_shapes import cluster_shapes

PAPER_SECONDS = 67
MEMO_STEPS = (1, 5)
"""By default MKLpy's MEMO takes up to 1000 steps, so these understate its time."""


def detection(bench):
    paths = [record.path for record in bench.records[:100]]

    def cost(model):
        return core_seconds(lambda: [model.detect(path) for path in paths], 1) / len(paths)

    classes = len(bench.model.classes)
    with new_account() as account:
        every = cost(bench.model)
    result = versus(
        f"Detection, {classes} classes", every, "the paper", classes * PAPER_SECONDS, 1000
    )
    yield result._replace(target="1.3 s", met=every <= 1.3)
    for component, spent in sorted(account.seconds.items(), key=lambda item: -item[1]):
        yield Result(f"  {component}", seconds(spent / len(paths)))
    cars = dataclasses.replace(bench.model.cascade, classes=("car",))
    one = cost(dataclasses.replace(bench.model, cascade=cars))
    yield versus("Detection, one class", one, "the paper", PAPER_SECONDS, 1)._replace(
        target="600 ms", met=one <= 0.6
    )


def dense_sift(bench):
    images, channel, vlfeat = bench.images(20), PhowGray(), VlFeat()

    def theirs():
        for plane in map(sift.gray, images):
            for size in channel.sizes:
                vlfeat.describe(sift.smoothed(plane, size / 6), size, channel.step)

    def ours():
        return sum(part.values.nbytes for image in images for part in channel.describe(image))

    # The least traffic: eight orientation planes written and read, and the descriptors written.
    traffic = ours() + sum(2 * 8 * 4 * image.size // 3 * len(channel.sizes) for image in images)
    spent = core_seconds(ours)
    share = traffic / bench.bytes_per_second / spent
    yield versus("Dense SIFT, 4 sizes", spent / 20, "VLFeat", core_seconds(theirs) / 20, 2, share)


def chi2_gram(bench):
    blocks = [block[:600] for block in bench.regions[0]]
    gram, kernel = np.empty((600, 600), np.float32), RbfChi2()
    ours = core_seconds(lambda: [kernel.gram(Packed.of(b, rounded=False), gram) for b in blocks])
    theirs = core_seconds(lambda: [additive_chi2_kernel(block) for block in blocks], 1)
    # Half of the pairs; for four filled bins, 7 additions, 5 products and a division.
    operations = sum(np.count_nonzero(block) for block in blocks) * 600 / 2 * 13 / 4
    share = operations / bench.operations_per_second / ours
    yield versus("χ² Gram matrices, 18 × 600²", ours, "scikit-learn", theirs, 25, share)


def mkl(bench):
    (blocks, positive), kernel = bench.regions, RbfChi2()
    grams, validation = (
        np.empty((18, 4000, 4000), np.float32),
        np.empty((18, 1000, 4000), np.float32),
    )
    for block, gram, rows in zip(blocks, grams, validation, strict=True):
        training = Packed.of(block[:4000])
        rows[:] = kernel.matrix(block[4000:], training.tiled(), kernel.gram(training, gram))
    machines = []
    ours = core_seconds(
        lambda: machines.append(learn_kernel_weights(SvmProblem(grams, positive[:4000], 10))), 2
    )
    weights = machines[0].weights
    our_ap = average_precision_score(
        positive[4000:], weights @ (validation @ machines[0].coefficients)
    )
    yield Result(
        "MKL, 18 kernels, 4,000 samples",
        f"{seconds(ours)}; AP {our_ap:.3f}; {np.count_nonzero(weights)} kernels",
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (
            ("grams", grams),
            ("validation", validation),
            ("labels", 2 * positive[:4000] - 1),
        ):
            np.save(f"{folder}/{name}.npy", array)
        for steps in MEMO_STEPS:
            theirs = run_peer("mklpy_learner", folder, steps)
            ap = average_precision_score(positive[4000:], theirs["scores"])
            used = np.count_nonzero(
                np.abs(theirs["weights"]) > 1e-4 * np.abs(theirs["weights"]).sum()
            )
            result = versus(
                f"  against MEMO, cut to {steps} step(s)",
                ours,
                f"AP {ap:.3f}; {used} kernels",
                theirs["seconds"],
                2,
            )
            yield result._replace(met=bool(result.met and our_ap >= ap))


def proposals(bench):
    proposer, views = bench.model.cascade.steps[0], list(map(bench.view, bench.images(10)))
    ours = core_seconds(
        lambda: [proposer.apply(view, dict.fromkeys(bench.model.classes)) for view in views]
    )
    theirs = run_peer("selective_search", *(record.path for record in bench.records[:10]))
    yield versus("2000 proposals for each class", ours / 10, "Selective Search", theirs, 5)


def sliding_window(bench):
    cars = np.concatenate([boxes_of(record.objects, "car") for record in bench.records])
    shapes = cluster_shapes(cars[:, 2:] - cars[:, :2], SlidingWindow().shapes)
    views = [bench.view(image).for_class("car") for image in bench.images(10)]
    windows = [SlidingWindow().windows(shapes, view.size) for view in views]
    every = bench.model.cascade.steps[1].component.blocks
    for title, blocks, most in (
        ("one block", [Block("phow-gray", 4)], 0.02),
        ("18 blocks", every, 0.1),
    ):
        rng = np.random.default_rng(0)
        weights = {b: rng.normal(size=views[0].integral(b.channel).bins(b.level)) for b in blocks}
        spent = core_seconds(
            lambda w=weights: [
                linear_scores(*pair, w, True) for pair in zip(views, windows, strict=True)
            ]
        )
        yield at_most(
            f"200,000 sliding windows, {title}", spent / sum(map(len, windows)) * 200_000, most
        )
