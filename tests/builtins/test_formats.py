import json
import re
import shutil

import pytest
from PIL import Image

import mkframe
from mkframe.api import MkframeError, Object
from mkframe.recipe.sources import recognise, relocated
from mkframe.recipe.splits import read_split
from mkframe.testing import check
from mkframe_builtins.datasets import PascalText, Shapes, pascal_text
from tests.formats import AWKWARD, WRITERS, read, voc_xml, write, write_data


def objects(split):
    return {record.id: record.objects for record in split.records}


@pytest.fixture
def folder(tmp_path):
    """One image of 200 × 100 pixels, under a path with a space and an accent."""
    folder = tmp_path / "mes données"
    folder.mkdir()
    Image.new("RGB", (200, 100)).save(folder / "a.JPG")
    return folder


CAR = {"a": (Object("car", (20, 10, 120, 60)),)}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_same_objects_and_splits(form, tmp_path, registry):
    data = write_data(form, tmp_path / "a", AWKWARD, train=4, val=2, test=3)
    for junk in ("readme.txt", ".DS_Store", "._train0.xml", "labels.cache", "train0_mask.png"):
        for place in [data, *(path for path in data.rglob("*") if path.is_dir())]:
            if place.name not in ("Main", "ImageSets", "images", "labels"):
                (place / junk).write_bytes(b"\0\5 junk")
    source, expected = recognise(data, registry), write_data("voc", tmp_path / "b", AWKWARD, test=3)
    assert (source.dataset.name, sorted(source.splits)) == (
        form.split()[-1],
        ["test", "train", "val"],
    )
    assert objects(read(data, "test")) == objects(read(expected, "test"))
    assert (len(read(data, "train+valid").records), read(data).repairs) == (6, {})
    check(type(source.dataset), path=data)


def test_the_generated_scenes_keep_the_contract():
    check(Shapes, images=2)


@pytest.mark.parametrize(
    ("name", "split", "images", "classes"),
    [
        ("coco-chess", "test", 29, 12),
        ("coco-chess/test/_annotations.coco.json", "test", 29, 12),
        ("csv-raccoon", "test", 40, 1),
        ("csv-raccoon/test_labels.csv", "test", 40, 1),
        ("yolo-aquarium/data.yaml", "val", 4, None),
        ("yolo-aquarium", "all", 21, 6),
    ],
)
def test_public_sets_are_read_as_they_come(real_data, name, split, images, classes):
    found = read(real_data / "formats" / name, split)
    assert len(found.records) == images
    assert classes in (None, len(found.classes))


def test_the_text_annotations_of_voc2006_are_read(real_data):
    split = read_split(PascalText(path=real_data / "formats/voc2006-text"), need_images=False)
    assert len(split.records) == 30
    assert objects(split)["000002"] == (Object("car", (3, 20, 579, 473), truncated=True),)
    assert all(label.islower() for label in split.classes)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("PAScarLeftTruncDifficult", [("car", True, True)]),
        ("PASpersonWalking", [("person", False, False)]),
        ("PASWBCTrunc", [("WBC", False, True)]),
        ("PASnull_annotated", []),
    ],
)
def test_a_pascal_label_is_split_into_class_and_flags(tmp_path, word, expected):
    line = f'Bounding box for object 1 "{word}" (Xmin, Ymin) - (Xmax, Ymax) : (1,2.5) - ( 9 , 9)'
    (tmp_path / "a.txt").write_bytes(
        f"# Rhône\r\nImage size (X x Y x C) : 20 x 10 x 3\r\n{line}".encode("latin-1")
    )
    found, size = pascal_text.read_annotation(tmp_path / "a.txt")
    assert ([(x.label, x.difficult, x.truncated) for x in found], size) == (expected, (20, 10))


def test_an_annotation_takes_the_photo_and_not_its_mask_or_thumbnail(tmp_path):
    for name, size in (("pictures/A.jpeg", 200), ("masks/a.png", 200), ("small/a.jpg", 20)):
        (tmp_path / name).parent.mkdir()
        Image.new("RGB", (size, size)).save(tmp_path / name)
    Image.new("RGB", (9, 9)).save(tmp_path / "pictures/unlabelled.jpg")
    stale = "<annotation><filename>b.png</filename>"
    write(
        tmp_path / "xml/a.xml", voc_xml([("car", CAR["a"][0].box)]).replace("<annotation>", stale)
    )
    split = read(tmp_path)
    assert [record.path for record in split.records] == [tmp_path / "pictures/A.jpeg"]
    assert split.repairs == {"images without an annotation left out": ["unlabelled"]}


def test_images_of_one_name_in_two_folders_keep_their_own_annotations(tmp_path):
    for day in ("monday", "tuesday", "wednesday"):
        write(tmp_path / day / "xml/1.xml", voc_xml([(day, (0, 0, 5, 5))]))
        if day != "wednesday":
            Image.new("RGB", (9, 9)).save(tmp_path / day / "1.png")
    found = {name: own[0].label for name, own in objects(read(tmp_path)).items()}
    assert found == {"monday/1": "monday", "tuesday/1": "tuesday"}


@pytest.mark.parametrize(
    "text",
    [
        "filename,class,xmin,ymin,xmax,ymax\na.JPG,car,21,11,120,60",
        "\ufeffYMax;Label;X Min;YMIN;xmax;File Name\r\n60,0; car ;21;11,0;1,2e2;a.jpg\r\n;;;;;\r\n",
        "Our cars\n\nimage\tclass\tx1\ty1\tx2\ty2\tnote\n\nC:\\old\\a.png\tcar\t20\t10\t120\t60\n",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncar,20,10,100,50,a",
        'image,class,xmin,ymin,xmax,ymax\n"a.jpg","car",0.1,0.1,0.6,0.6',
        "image,class,xmin,ymin,xmax,ymax\ra.jpg,car,21,11,120,60\rimage,class,xmin,ymin,xmax,ymax",
    ],
)
def test_csv_as_people_save_it(folder, text):
    (folder / "boxes.csv").write_bytes(text.encode())
    assert objects(read(folder)) == objects(read(folder / "boxes.csv")) == CAR


def test_csv_gives_negative_images_and_splits_in_a_column(folder):
    shutil.copy(folder / "a.JPG", folder / "b.jpg")
    rows = "a.jpg,car,21,11,120,60,TRAIN\nb.jpg,,,,,,validation"
    write(folder / "boxes.csv", f"image,class,xmin,ymin,xmax,ymax,split\n{rows}")
    assert (objects(read(folder, "train")), objects(read(folder, "val"))) == (CAR, {"b": ()})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.jpg;car;21;11;1.200;60", "line 3: in '1.200', the '.' may mark decimals or thousands"),
        ("a.jpg;car;21;;120;60", "line 3: ymin is ''"),
        ("a.jpg;;21;11;120;60", "line 3: class is empty"),
        ("a.jpg;car;21;11;120;60;7", "line 3: it has 7 values"),
    ],
)
def test_a_bad_csv_row_is_refused_by_its_line(folder, row, cause):
    write(folder / "boxes.csv", f"A title\nimage;class;xmin;ymin;xmax;ymax\n{row}")
    with pytest.raises(MkframeError, match=re.escape(f"boxes.csv, {cause}")):
        read(folder)


@pytest.mark.parametrize(
    ("names", "text", "row"),
    [
        ("data.yaml", "names: [no, car]\ntrain: /home/x/mes données", "1 .35 0.35 0.5 5e-1"),
        ("set.yml", "\ufeffnames:\r\n  7: car\r\n", "7.0\t0,35 0,35 0,5 0,5 \r\n\r\n"),
        ("classes.txt", "bus\ncar\n\n", "1 0.1 0.1 0.6 0.3 0.3 0.6"),
        ("data.yaml", "names: [car]\nkpt_shape: [2, 2]", "0 .35 .35 .5 .5 0.9 0.9 0 0"),
    ],
)
def test_yolo_as_people_save_it(folder, names, text, row):
    (folder / names).write_bytes(text.encode())
    (folder / "a.txt").write_bytes(row.encode())
    shutil.copy(folder / "a.JPG", folder / "no label.jpg")
    assert objects(read(folder)) == CAR | {"no label": ()}


def test_yolo_paths_from_elsewhere_are_found_beside_its_file(tmp_path):
    data = write_data("yolo", tmp_path, first=2, second=1, third=3)
    write(data / "third.txt", "/mnt/images/third/third0.png\n./images/third/third2.png")
    config = "train: ../images/first\nval: ['D:\\set\\images\\second']\ntest: third.txt\n"
    write(data / "data.yaml", config + "names: [a, b, c, d, e]")
    assert [len(read(data, split).records) for split in ("train", "val", "test")] == [2, 1, 2]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 70 35 100 50", "100 is no fraction"),
        ("1 .5 .5 .1 .1", "class 1 has no name"),
        ("0 1 1", "3 values"),
    ],
)
def test_a_bad_yolo_row_is_refused_by_its_line(folder, row, cause):
    write(folder / "classes.txt", "car")
    write(folder / "a.txt", f"0 .5 .5 .1 .1\n{row}")
    with pytest.raises(MkframeError, match=rf"a\.txt, line 2: .*{cause}"):
        read(folder)


def coco(**changes):
    annotation = {"image_id": 7, "category_id": "4", "bbox": [20, "10", 1e2, 50]} | changes
    return {
        "images": [{"id": "7", "file_name": "elsewhere/a.jpg"}],
        "categories": [{"id": 4, "name": "car"}, {"id": 0, "name": "car"}, {"id": 9, "name": "x"}],
        "annotations": [annotation],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("changes", [{}, {"bbox": [], "segmentation": [[20, 10, 120, 30, 50, 60]]}])
def test_coco_as_people_save_it(folder, encoding, changes):
    (folder / "a.json").write_text(json.dumps(coco(**changes)), encoding)
    split = read(folder)
    assert (objects(split), split.class_ids["car"], split.image_ids) == (CAR, 4, {"a": "7"})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"image_id": 8}, "image_id 8 is not listed"), ({"bbox": [1, 2]}, "bbox is not")],
)
def test_a_bad_coco_annotation_is_refused_by_its_number(folder, changes, cause):
    write(folder / "a.json", json.dumps(coco(**changes)))
    with pytest.raises(MkframeError, match=rf"a\.json.*annotation 1, the {cause}"):
        read(folder)


def test_detections_in_a_crowd_count_neither_way(folder):
    content = coco()
    crowd = {"image_id": 7, "category_id": 4, "bbox": [130, 0, 70, 100], "iscrowd": 1}
    write(
        folder / "a.json", json.dumps(content | {"annotations": [*content["annotations"], crowd]})
    )
    inside = {"image_id": 7, "category_id": 4, "bbox": [140, 10, 9, 9], "score": 2}
    write(folder / "found.json", json.dumps([inside, content["annotations"][0] | {"score": 1}]))
    assert mkframe.evaluate(folder, folder / "found.json").ap == {"car": 1}


def test_two_formats_are_read_once_if_they_agree_and_refused_if_not(tmp_path, registry, command):
    write_data("loose voc", tmp_path / "set", train=3, test=2)
    for path in list(tmp_path.glob("set/*/*")):
        path.unlink() if path.suffix == ".png" else path.rename(tmp_path / "set" / path.name)
    data = write_data("csv", tmp_path / "set", train=3, test=2)
    assert recognise(data, registry).dataset.name == "csv"
    write(data / "test1.xml", voc_xml([]))
    assert (
        "differ in 'test1'. Choose with --data-format"
        in command("check-data", data, status=1).stderr
    )
    assert "Format: voc" in command("check-data", data, "--data-format", "voc").stdout


def test_classes_are_renamed_merged_and_ignored(tmp_path):
    data = write_data("yolo", tmp_path, train=20)
    rename = {"BALL": "toy", "kite": "toy", "star": None}
    assert read(data, rename=rename).classes == ["crate", "tent", "toy"]


def test_without_a_split_content_decides_and_copies_stay_together(tmp_path, registry):
    def parts():
        data = relocated(None, tmp_path, registry)
        return [
            {r.digest for r in read_split(x, need_images=True).records}
            for x in (data.train, data.test)
        ]

    write_data("loose voc", tmp_path, photos=20)
    train, test = parts()
    assert (len(train), len(test), train & test) == (16, 4, set())
    for path in list(tmp_path.glob("photos/*")):
        path.rename(path.with_stem(path.stem[::-1]))
    assert parts() == [train, test]
    for path in list(tmp_path.glob("photos/*")):
        shutil.copy(path, path.with_stem(f"copy of {path.stem}"))
    assert not set.intersection(*parts())


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ({"train": 1, "valid": 1, "test": 1}, ("train+val", "test")),
        ({"train": 1, "val": 1}, ("train", "val")),
        ({"trainval": 1, "train": 1, "test": 1}, ("trainval", "test")),
        ({"photos": 1, "test": 1}, ("train", "test")),
    ],
)
def test_all_but_the_test_split_is_trained_on(tmp_path, registry, splits, expected):
    data = recognise(write_data("loose voc", tmp_path, **splits), registry).for_training()
    assert (data.train.split, data.test.split) == expected


def test_check_data_lists_every_repair_and_doubt(tmp_path, command):
    data = write_data("loose voc", tmp_path, photos=8)
    box, twin, upside_down = (5, 5, 50, 50), (5, 5, 50, 51), (9, 40, 30, 20)
    for number in range(8):
        objects = [("red car", box), ("red-cars", twin), ("bus", upside_down)]
        write(data / f"photos/photos{number}.xml", voc_xml(objects))
    printed = command("check-data", data).stdout
    assert "8 boxes with reversed corners sorted" in printed
    assert "'red car' and 'red-cars'" in printed
    assert printed.count("photos7") == 2  # once for its corners, and once for its twins


def test_check_data_reads_annotations_without_their_images(tmp_path):
    data = write_data("pascal-text", tmp_path, train=5)
    shutil.rmtree(data / "PNGImages")
    found = mkframe.check_data(data)
    assert sum(found["splits"]["train"]["objects"].values()) >= 5
    assert "Only 0 of the 5 images" in found["refusals"][0]


def test_training_images_that_are_given_as_the_test_split_too_are_split(tmp_path, registry):
    data = write_data("yolo", tmp_path, train=10)
    write(data / "data.yaml", "train: images/train\nval: images/train\nnames: [a, b, c, d, e]")
    assert recognise(data, registry).for_training().test is None


def test_labels_are_found_behind_many_empty_ones(folder):
    for number in range(30):
        shutil.copy(folder / "a.JPG", folder / f"{number}.jpg")
        write(folder / f"{number}.xml", "")
    write(folder / "a.xml", voc_xml([("car", CAR["a"][0].box)]))
    assert objects(read(folder)) == CAR | {str(number): () for number in range(30)}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "filename,xmin,ymin,xmax\na.jpg,1,2,3", "lacks these columns: class, ymax"),
        ("a.json", json.dumps(coco())[:60], "not COCO JSON"),
    ],
)
def test_a_file_that_is_nearly_right_is_not_passed_over(folder, name, text, cause):
    write(folder / name, text)
    with pytest.raises(MkframeError, match=cause):
        read(folder)
