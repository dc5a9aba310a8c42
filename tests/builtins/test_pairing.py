"""Each annotation reaches its own image, each split its own files, and no file is passed over."""

import json
import shutil

import pytest
from PIL import Image

import mkframe
from mkframe.api import MkframeError
from tests.formats import read, voc_xml, write, write_data

ROW = "0 .5 .5 .5 .5"


def images(root, *names):
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 40), 37 * number % 256).save(root / name)


def labels(root, split="all"):
    return {
        record.path.relative_to(root if root.is_dir() else root.parents[1]).as_posix(): [
            item.label for item in record.objects
        ]
        for record in read(root, split).records
    }


def table(*names):
    return "image,class,x1,y1,x2,y2\n" + "".join(f"{x},{x},1,1,9,9\n" for x in names)


@pytest.mark.parametrize(
    ("image", "annotation"),
    [
        ("images/{}/1.jpg", "labels/{}/1.xml"),
        ("{}/img/1.jpg", "{}/voc/xml/1.xml"),
        ("{}_photos/1.jpg", "{}_boxes/1.xml"),
        ("images/{}/1.jpg", "boxes_v1/{}/1.xml"),
    ],
)
def test_namesakes_keep_their_own_annotations(tmp_path, image, annotation):
    sites = ["cam1/day2", "cam2/day1", "cam1/day1", "cam2/day2", "cam3/day1", "cam3/day2"]
    images(tmp_path, *map(image.format, sites))
    for site in sites:
        write(tmp_path / annotation.format(site), voc_xml([(site, (0, 0, 5, 5))]))
    assert labels(tmp_path) == {image.format(site): [site] for site in sites}


def test_boxes_never_go_to_a_namesake(tmp_path):
    images(tmp_path, "a/1.jpg", "a/2.jpg", "b/2.jpg", "b/3.jpg")
    write(tmp_path / "boxes.csv", table("a/2.jpg", "C:\\x\\b\\2.jpg", "b/1.jpg", "b/3.jpg"))
    assert labels(tmp_path) == {
        "a/2.jpg": ["a/2.jpg"],
        "b/2.jpg": ["C:\\x\\b\\2.jpg"],
        "b/3.jpg": ["b/3.jpg"],
    }


def test_a_table_whose_images_are_gone_does_not_take_another_tables(tmp_path):
    images(tmp_path, *(f"monday/{n}.jpg" for n in range(5)))
    write(tmp_path / "monday/boxes.csv", table(*(f"{n}.jpg" for n in range(5))))
    write(tmp_path / "tuesday/boxes.csv", table("1.jpg").replace(",1.jpg", ",other"))
    assert read(tmp_path).classes == [f"{n}.jpg" for n in range(5)]


def test_namesakes_that_nothing_tells_apart_are_refused(tmp_path):
    images(tmp_path, "a/1.jpg", "b/1.jpg")
    write(tmp_path / "boxes.csv", table("1.jpg"))
    with pytest.raises(MkframeError, match=r"nothing tells.*a/1\.jpg, b/1\.jpg"):
        read(tmp_path)
    shutil.copy(tmp_path / "a/1.jpg", tmp_path / "b/1.jpg")
    assert labels(tmp_path) == {"a/1.jpg": ["1.jpg"]}


def test_a_listed_image_without_labels_is_not_replaced_by_its_namesake(tmp_path):
    images(tmp_path, *(f"images/{x}/{n}.jpg" for x in ("train", "val") for n in (1, 2)))
    for name in ("train/1", "train/2", "val/2"):
        write(tmp_path / f"labels/{name}.txt", ROW)
    for key, split in (("Train", "train"), ("Validation", "val")):
        write(tmp_path / f"{key}.txt", f"data/images/{split}/1.jpg\ndata/images/{split}/2.jpg")
    write(tmp_path / "obj.names", "cat")
    assert labels(tmp_path, "val") == {"images/val/1.jpg": [], "images/val/2.jpg": ["cat"]}


@pytest.mark.parametrize("path", ["../sets/cats", "{}/sets/cats", "/content/sets/cats"])
def test_the_path_in_data_yaml_is_followed_and_no_neighbour_is_read(tmp_path, path):
    for kind in ("cars", "cats"):
        images(tmp_path, f"sets/{kind}/images/train/1.jpg", f"sets/{kind}/images/val/1.jpg")
        for split in ("train", "val"):
            write(tmp_path / f"sets/{kind}/labels/{split}/1.txt", ROW)
    file = tmp_path / ("sets/cats.yaml" if "content" in path else "configs/cats.yaml")
    rest = "train: images/train\nvalidation: images/val\nnc: 1"
    write(file, f"path: {path.format(tmp_path)}\n{rest}")
    assert labels(file) == {f"sets/cats/images/{x}/1.jpg": ["0"] for x in ("train", "val")}
    assert labels(file, "val") == {"sets/cats/images/val/1.jpg": ["0"]}
    write(tmp_path / "sets/dogs.yaml", f"path: /content/dogs\n{rest}")
    with pytest.raises(MkframeError, match="Correct `path`"):
        read(tmp_path / "sets/dogs.yaml")


def test_each_batch_has_its_own_list_of_classes(tmp_path):
    for batch, names in (("a", "cat\ndog"), ("b", "dog\ncat")):
        images(tmp_path, f"{batch}/images/1.jpg")
        write(tmp_path / batch / "labels/1.txt", ROW)
        write(tmp_path / batch / "classes.txt", names)
    assert labels(tmp_path) == {"a/images/1.jpg": ["cat"], "b/images/1.jpg": ["dog"]}


@pytest.mark.parametrize(
    ("bare", "count", "kept"),
    [
        ("batch1/x{}", 2, True),
        ("batch1/x{}", 8, False),
        ("batch1/background_{}", 8, True),
        ("streets/{}", 4, True),
        ("negatives/{}", 12, True),
        ("batch2/{}", 4, False),
    ],
)
def test_backgrounds_are_negatives_and_an_unlabelled_half_is_left_out(tmp_path, bare, count, kept):
    names = [f"batch1/{n}" for n in range(10)]
    images(tmp_path, *(f"images/{x}.jpg" for x in names + list(map(bare.format, range(count)))))
    for name in names:
        write(tmp_path / f"labels/{name}.txt", ROW)
    write(tmp_path / "classes.txt", "cat")
    assert list(labels(tmp_path).values()).count([]) == count * kept
    assert list(map(len, read(tmp_path).repairs.values())) == [count]


def test_check_data_accounts_for_every_file(tmp_path):
    data = write_data("voc", tmp_path, train=8, test=2)
    write(data / "ImageSets/Main/test.txt", "test0")
    images(data, "spare/1.jpg", "masks/train0.png")
    write(data / "notes.md", "")
    found = mkframe.check_data(data)
    assert sorted(map(sorted, found["unused"].values())) == [
        ["Annotations/test1.xml"],
        ["JPEGImages/test1.png", "spare/1.jpg"],
        ["masks/train0.png"],
        ["notes.md"],
    ]
    assert not found["refusals"]


@pytest.mark.parametrize("count", [1, 6])
def test_check_data_fails_where_train_would_refuse(tmp_path, command, count):
    images(tmp_path, *(f"{n}.jpg" for n in range(count)))
    write(tmp_path / "boxes.csv", table(*(f"{n}.jpg" for n in range(count))))
    found = json.loads(command("check-data", tmp_path, "--json", status=1).stdout)
    assert "No class has 2" in found["refusals"][0]


def test_what_is_no_data_set_is_described(tmp_path):
    images(tmp_path, "1.jpg", "2.jpg")
    write(tmp_path / "boxes.mat", "")
    with pytest.raises(MkframeError, match=r"labelme.*It holds 2 \.jpg, 1 \.mat files"):
        read(tmp_path)
    write(tmp_path / "export.zip", "")
    with pytest.raises(MkframeError, match=r"unpack export\.zip"):
        read(tmp_path / "export.zip")
