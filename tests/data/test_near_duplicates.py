import cv2
import numpy as np
import pytest
from PIL import Image

import mkframe
from mkframe.data import near_duplicates
from mkframe.data.annotations import Object, Record
from mkframe.data.results.found import Found
from mkframe.data.subsets import group_numbers, grouped, stratified_parts
from mkframe.evaluation.precision_recall import score
from mkframe.evaluation.summary import summarise
from mkframe.recipe.sources import relocated
from mkframe.recipe.splits import read_splits
from mkframe.runtime import seeded_rng
from mkframe_builtins.datasets.shapes import HEIGHT, WIDTH, draw_scene
from tests.conftest import TINY
from tests.formats import voc_xml, write


def save(path, image, objects):
    write(path.with_suffix(".xml"), voc_xml([(item.label, item.box) for item in objects]))
    Image.fromarray(image).save(path.with_suffix(".jpg"))


def warped(image, objects, matrix):
    moved = cv2.warpAffine(image, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    corners = (np.reshape(x.box, (2, 2)) @ matrix[:, :2].T + matrix[:, 2] for x in objects)
    boxes = (tuple(np.sort(x, axis=0).ravel().tolist()) for x in corners)
    return moved, [item._replace(box=box) for item, box in zip(objects, boxes, strict=True)]


def shifted(image, objects, rng):
    return warped(image, objects, np.column_stack([np.eye(2), rng.integers(-5, 6, 2)]))


def flipped_and_recoloured(image, objects, rng):
    image = (255 * (image / 255) ** rng.uniform(0.6, 1.4, 3)).astype(np.uint8)
    mirror = np.array([[-1.0, 0, WIDTH], [0, 1, 0]])
    return warped(image, objects, mirror) if rng.random() < 0.5 else (image, objects)


def turned_and_cropped(image, objects, rng):
    centre = (WIDTH / 2, HEIGHT / 2)
    return warped(image, objects, cv2.getRotationMatrix2D(centre, rng.uniform(-6, 6), 1.1))


def versions(folder, change, pictures=20, each=6):
    for number in range(pictures):
        scene = draw_scene(rng := seeded_rng("picture", number))
        for version in range(each):
            save(folder / f"{number}-{version}", *change(*scene, rng))
    return folder


def splits(folder, registry):
    data = relocated(None, folder, registry)
    return read_splits(data.train, data.test)


def pictures(records):
    return {record.id.partition("-")[0] for record in records}


@pytest.mark.parametrize("change", [shifted, flipped_and_recoloured, turned_and_cropped])
def test_versions_of_a_picture_stay_together_in_splits_and_folds(tmp_path, registry, change):
    train, test = splits(versions(tmp_path, change, each=4), registry)
    assert (len(pictures(train.records)), len(pictures(test.records)), test.leaked) == (16, 4, ())
    folds = stratified_parts(train.records, [1, 1])
    halves = [[x for x, f in zip(train.records, folds, strict=True) if f == n] for n in (0, 1)]
    assert [len(pictures(half)) for half in halves] == [8, 8]


def test_the_trees_find_what_comparing_all_pairs_finds(tmp_path, registry, monkeypatch):
    monkeypatch.setattr(near_duplicates, "LEAF", 16)
    train, test = splits(versions(tmp_path, shifted, pictures=30, each=3), registry)
    assert len({record.group for record in train.records + test.records}) == 30


@pytest.mark.parametrize(("board", "count"), [(True, 1), (True, 6), (False, 1), (False, 4)])
def test_one_scene_with_other_objects_is_another_picture(tmp_path, registry, rng, board, count):
    squares = np.kron(np.indices((8, 8)).sum(axis=0) % 2, np.ones((16, 16))) * board
    for number in range(40):
        image, objects = (60 + 150 * squares).astype(np.uint8), []
        for x, y in rng.integers(10, 118, (count, 2)).tolist():
            cv2.circle(image, (x, y), 8, 140, -1)
            objects.append(Object("disc", (x - 8, y - 8, x + 8, y + 8)))
        save(tmp_path / str(number), image, objects)
    train, test = splits(tmp_path, registry)
    assert len({record.group for record in train.records + test.records}) >= 34


def test_near_duplicates_that_cross_a_given_split_are_named(tmp_path, registry, rng):
    versions(tmp_path / "train", shifted, pictures=6, each=1)
    save(tmp_path / "test/seen", *shifted(*draw_scene(seeded_rng("picture", 3)), rng))
    save(tmp_path / "test/new", *draw_scene(rng))
    assert splits(tmp_path, registry)[1].leaked == ("seen",)
    assert mkframe.check_data(tmp_path)["in_both"] == ["3-0"]


def test_one_long_video_is_cut_where_its_frames_differ_most():
    records = [Record(str(n), None, (), digest=f"{n:02}") for n in range(50)]
    links = [(0.8 if n % 10 == 0 else 0.9, f"{n - 1:02}", f"{n:02}") for n in range(1, 50)]
    assert group_numbers(grouped(records, links)).tolist() == [n // 10 for n in range(50)]


def test_two_groups_fill_both_parts():
    records = [Record(str(n), None, (), group="ab"[n % 2]) for n in range(10)]
    assert stratified_parts(records, [0.8, 0.2]) == [0, 1] * 5


def interval_of(hits, frames=1):
    box, count = (0, 0, 9, 9), len(hits) * frames
    records = [Record("", None, (Object("a", box),), group=str(n // frames)) for n in range(count)]
    images = np.flatnonzero(np.repeat(hits, frames))
    found = Found(images, np.ones(len(images)), np.tile(np.array(box, float), (len(images), 1)))
    return summarise(score({"a": found}, records, "area"), {}, records)["a"].interval


def test_more_frames_of_the_same_pictures_do_not_narrow_an_interval():
    hits = [True, False, True] * 4
    assert interval_of(hits, frames=6) == pytest.approx(interval_of(hits))


def test_few_pictures_give_no_interval_and_perfect_ones_no_certainty():
    assert interval_of([True] * 4, frames=6) is None
    assert interval_of([True] * 10) == pytest.approx((0.7225, 1), abs=1e-3)  # Wilson's, of 10 in 10


def test_the_reported_interval_holds_the_ap_on_new_pictures(tmp_path):
    def one_class(image, objects, rng):
        return shifted(image, [item._replace(label="thing") for item in objects], rng)

    data = versions(tmp_path / "frames", one_class, pictures=25, each=3)
    for number in range(30):
        rng = seeded_rng("new", number)
        save(tmp_path / f"new/{number}", *one_class(*draw_scene(rng), rng))
    run = mkframe.train(
        data, tmp_path / "model", recipe=TINY, settings=["classes=[all]"], workers=1
    )
    low, high = run.summary["thing"].interval
    # The interval is for the folds' models, which have a fifth fewer pictures than the final one.
    assert low <= mkframe.evaluate(tmp_path / "new", run.model, workers=1).map <= high + 0.05
    assert not pictures(run.outcome.test.records) & {
        path.stem.partition("-")[0]
        for path in data.glob("*.jpg")
        if path.stem not in {record.id for record in run.outcome.test.records}
    }
