"""However a tool writes an object down, it becomes the same box."""

import json

import pytest
from PIL import Image

from mkframe.api import MkframeError
from tests.formats import read, voc_xml, write

BOX = (20, 10, 120, 60)
VIA = "filename,region_shape_attributes,region_attributes\na.jpg,"


@pytest.fixture
def folder(tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg")
    return tmp_path


def only_object(folder):
    ((item,),) = (record.objects for record in read(folder).records)
    return item.label, pytest.approx(item.box, abs=0.02)


def coco(annotation, size=(200, 100), **more):
    return more | {
        "images": [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": 1, "category_id": 1} | annotation],
    }


def cvat(shape):
    return f'<annotations><image name="a.jpg"><tag label="day"/>{shape}</image></annotations>'


def task(**value):
    region = {"original_width": 200, "original_height": 100, "value": value}
    skipped = {"was_cancelled": True, "result": []}
    return [{"data": {"img": "/files/?d=x/a.jpg"}, "annotations": [{"result": [region]}, skipped]}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", "a.jpg,20,10,120,60,car"),
        ("x.csv", "Our cars\r\n/old/a.jpg;car;20,0;10;120;60"),
        ("x.csv", "image,label,x,y,width,height\na.jpg,car,20,10,100,50"),
        ("x.csv", "image,label,x_center,y_center,w,h\na.jpg,car,.35,.35,.5,.5"),
        ("x.csv", "image,label,left,top,right,bottom\na.jpg,car,1e-1,.1,.6,6.0e-01"),
        ("x.csv", "image,class,width,height,x1,y1,x2,y2\na.jpg,car,400,200,40,20,240,120"),
        ("x.csv", VIA + '"{""name"":""ellipse"",""cx"":70,""cy"":35,""rx"":50,""ry"":25}",'
         '"{""kind"":{""car"":true}}"'),
        ("x.xml", cvat('<box label="car" xtl="45" ytl="-15" xbr="95" ybr="85" rotation="90"/>')),
        ("x.xml", cvat('<polygon label="car" points="20,10;120,30;50,60"/>')),
        ("x.json", coco({"bbox": [45, -15, 50, 100], "attributes": {"rotation": 270}})),
        ("x.json", task(x=60, y=10, width=25, height=100, rotation=90, rectanglelabels=["car"])),
        ("x.json", task(points=[[10, 10], [60, 30], [25, 60]], polygonlabels=["car"])),
        ("x.json", [{"image": "a.jpg", "label": [
            {"x": 10, "y": 10, "width": 50, "height": 50, "rectanglelabels": ["car"]}
        ]}]),
        ("a.json", {"shapes": [{"label": "car", "points": [[20, 10], [120, 30], [50, 60]]}]}),
        ("a.txt", "car 0 0 0 20 10 120 60 0 0 0 0 0 0 0 0.9"),
    ],
)  # fmt: skip
def test_each_way_to_write_a_box(folder, name, content):
    write(folder / name, content if isinstance(content, str) else json.dumps(content))
    assert only_object(folder) == ("car", BOX)


@pytest.mark.parametrize(
    ("cell", "box"),
    [("[100, 10, 30, 50]", (100, 10, 130, 60)), ("100 10 190 60", (100, 10, 190, 60))],
)
def test_a_box_in_one_cell_is_read_in_the_way_that_fits(folder, cell, box):
    write(folder / "x.csv", f'image_id,bbox,source\na,"{cell}",farm')
    assert only_object(folder) == ("object", box)


def test_a_boxs_own_width_and_height_are_not_taken_for_the_images(folder):
    write(folder / "x.csv", "image,class,x1,y1,x2,y2,width,height\na,car,0,0,50,40,50,40")
    assert only_object(folder) == ("car", (0, 0, 50, 40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('image,class,bbox\na,car,"[10,10,50,50]"', r"\(left, top, width, height\) or \(x1"),
        ("image,class,x,y,w,h\na,car,150,50,90,90", r"\(left, top, width, height\) or \(a centre"),
        ("image,class,x1,y1,x2,y2\na,car,9,9,50,50\na,car,.1,.1,.5,.5", "fractions.*line 3"),
    ],
)
def test_numbers_that_may_mean_two_things_are_refused(folder, text, cause):
    write(folder / "x.csv", text)
    with pytest.raises(MkframeError, match=cause):
        read(folder)


@pytest.mark.parametrize("form", ["json", "coco", "voc"])
def test_label_studio_draws_on_the_turned_photo_and_states_the_unturned_size(tmp_path, form):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    size = "<size><width>200</width><height>100</height></size>"
    owner = "<owner><name>Label Studio</name></owner>"
    content = {
        "json": json.dumps(task(x=10, y=10, width=50, height=50, rectanglelabels=["car"])),
        "coco": json.dumps(coco({"bbox": [20, 10, 100, 50]}, info={"contributor": "Label Studio"})),
        "voc": voc_xml([("car", BOX)]).replace("<object>", f"{size}{owner}<object>"),
    }
    write(tmp_path / ("a.xml" if form == "voc" else "x.json"), content[form])
    assert only_object(tmp_path) == ("car", (10, 20, 60, 120))


def test_xml_is_read_in_the_encoding_that_it_declares(folder):
    text = '<?xml version="1.0" encoding="GB2312"?>' + voc_xml([("汽车", BOX)])
    (folder / "a.xml").write_bytes(text.encode("gb2312"))
    assert only_object(folder) == ("汽车", BOX)


def test_what_kitti_does_not_care_about_counts_neither_way(folder):
    rest = " -1" * 7
    write(folder / "a.txt", f"Car 0 0 0 20 10 120 60{rest}\nDontCare -1 -1 -10 150 0 200 50{rest}")
    objects = read(folder).records[0].objects
    assert [(item.label, item.crowd) for item in objects] == [("Car", False), ("Car", True)]


@pytest.mark.parametrize("points", ["{} {}", "{} 2 0 0 0", "{} 1 {} 1"])
def test_yolo_keypoints_are_told_from_a_polygon_without_kpt_shape(folder, points):
    write(folder / "labels.txt", "car")
    first, second = points.format(".2 .2", ".5 .3"), points.format(".8 .8", ".75 .85")
    write(folder / "a.txt", f"0 .35 .2 .5 .4 {first}\n0 .8 .8 .2 .2 {second}")
    boxes = [item.box for item in read(folder).records[0].objects]
    assert boxes == [(20, 0, 120, 40), (140, 70, 180, 90)]
