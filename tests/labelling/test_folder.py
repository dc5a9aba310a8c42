import json

import numpy as np
import pytest
from PIL import Image

import mkframe
from mkframe.api import Object
from mkframe.labelling.folder import Edit, LabelledFolder, state_of
from tests.formats import WRITERS, read, scenes, write, write_data

CAT, DOG = Object("cat", (10, 20, 50.5, 60)), Object("dog", (70, 20, 110, 60))
RELEASED = """{"version": "5.0.0", "flags": {"mkframe": true, "partial": true},
"shapes": [{"label": "cat", "points": [[10.0, 20.0], [50.5, 60.0]], "group_id": null,
"shape_type": "rectangle", "flags": {"difficult": true}}],
"imagePath": "new0.png", "imageData": null, "imageHeight": 180, "imageWidth": 240}"""
"""As the first release wrote it. Never change this text: users have such files."""


@pytest.fixture
def photos(tmp_path):
    list(scenes(tmp_path / "photos", "new", 3, {}))
    return tmp_path / "photos"


def on_disk(folder, split="all"):
    return {x.path.name: (x.objects, x.partial) for x in read(folder, split).records}


def test_train_reads_each_edit_and_whether_the_image_is_complete(photos, registry):
    folder = LabelledFolder(photos, registry)
    folder.edit("new0.png", Edit([CAT, DOG]))
    assert on_disk(photos) == {"new0.png": ((CAT, DOG), True)}
    folder.edit("new0.png", Edit(remove=[CAT], complete=True))
    folder.edit("new1.png", Edit(complete=True))
    folder.edit("new2.png", Edit([CAT]))
    folder.edit("new2.png", Edit(remove=[CAT]))
    assert on_disk(photos) == {"new0.png": ((DOG,), False), "new1.png": ((), False)}
    for opened in (folder, LabelledFolder(photos, registry)):
        assert [*map(state_of, opened.records.values())] == ["complete", "complete", "new"]
        assert +opened.counts == {"dog": 1}


def test_a_file_of_the_first_release_opens(photos, registry):
    write(photos / "new0.json", RELEASED)
    wanted = (CAT._replace(difficult=True),), True
    assert on_disk(photos) == {"new0.png": wanted}
    record = LabelledFolder(photos, registry).read("new0.png")
    assert (record.objects, record.partial) == wanted


@pytest.mark.parametrize("form", WRITERS)
def test_a_labelled_set_keeps_its_files_and_splits_and_gets_the_edits(form, tmp_path, registry):
    data = write_data(form, tmp_path / "data", train=3, test=2)
    list(scenes(data / "more", "extra", 1, {}))
    files = {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}
    train, test = on_disk(data, "train"), on_disk(data, "test")
    folder = LabelledFolder(data, registry)
    name = next(x for x in folder.records if x.endswith("test0.png"))
    first, *others = folder.read(name).objects
    folder.edit(name, Edit([CAT], [first]))
    folder.edit("more/extra0.png", Edit([DOG]))

    assert on_disk(data, "test") == test | {"test0.png": ((*others, CAT), False)}
    assert on_disk(data, "train") == train | {"extra0.png": ((DOG,), True)}
    assert LabelledFolder(data, registry).counts == +folder.counts
    assert all(path.read_bytes() == content for path, content in files.items())


def test_namesakes_and_other_programs_files_get_out_of_each_others_way(photos, registry):
    Image.open(photos / "new0.png").save(photos / "new0.jpg")
    write(photos / "new1.json", '{"camera": "left"}')
    folder = LabelledFolder(photos, registry)
    wanted = {"new0.png": (CAT,), "new0.jpg": (DOG,), "new1.png": (CAT, DOG)}
    for name, objects in wanted.items():
        folder.edit(name, Edit(objects))
    assert on_disk(photos) == {name: (objects, True) for name, objects in wanted.items()}
    assert (photos / "new1.json").read_text() == '{"camera": "left"}'


def test_the_pages_of_a_stack_have_their_own_labels(tmp_path, registry, scene):
    pages = [Image.fromarray(scene), Image.fromarray(np.ascontiguousarray(scene[::-1]))]
    pages[0].save(tmp_path / "z.tif", save_all=True, append_images=pages[1:])
    folder = LabelledFolder(tmp_path, registry)
    folder.edit("z.tif#1", Edit([CAT]))
    folder.edit("z.tif#2", Edit([DOG]))
    assert on_disk(tmp_path) == {"z.tif#1": ((CAT,), True), "z.tif#2": ((DOG,), True)}
    assert len({record.digest for record in read(tmp_path).records}) == 2


def test_two_programs_on_one_folder_lose_no_edit(photos, registry):
    first, second = LabelledFolder(photos, registry), LabelledFolder(photos, registry)
    first.edit("new0.png", Edit([CAT]))
    second.edit("new0.png", Edit([DOG]))
    assert first.edit("new0.png", Edit([CAT._replace(label="Cat ")])).objects == (CAT, DOG)


def test_what_labelme_has_added_stays(photos, registry):
    content = json.loads(RELEASED) | {"remark": "dim"}
    polygon = {"label": "dog", "points": [[1, 2], [30, 4], [9, 40]], "shape_type": "polygon"}
    content["shapes"] += [polygon, {"label": "eye", "points": [[5, 5]], "shape_type": "point"}]
    write(photos / "new0.json", json.dumps(content))
    LabelledFolder(photos, registry).edit("new0.png", Edit([DOG], [CAT]))
    saved = json.loads((photos / "new0.json").read_text())
    assert [x["shape_type"] for x in saved["shapes"]] == ["polygon", "rectangle", "point"]
    assert (saved["shapes"][0]["points"], saved["remark"]) == (polygon["points"], "dim")


def test_a_damaged_file_is_named_and_not_replaced(photos, registry):
    folder = LabelledFolder(photos, registry)
    write(photos / "new0.json", RELEASED[:150])
    for attempt in (
        lambda: folder.edit("new0.png", Edit([DOG])),
        lambda: LabelledFolder(photos, registry),
    ):
        with pytest.raises(mkframe.MkframeError, match=r"new0\.json"):
            attempt()
    assert (photos / "new0.json").read_text() == RELEASED[:150]


def test_a_class_is_renamed_in_every_image_but_not_merged(photos, registry):
    folder = LabelledFolder(photos, registry)
    folder.edit("new0.png", Edit([CAT, DOG], complete=True))
    folder.edit("new1.png", Edit([CAT]))
    folder.rename("cat", "lynx")
    lynx = CAT._replace(label="lynx")
    assert on_disk(photos) == {"new0.png": ((DOG, lynx), False), "new1.png": ((lynx,), True)}
    with pytest.raises(mkframe.MkframeError, match="already"):
        folder.rename("lynx", "Dog")
