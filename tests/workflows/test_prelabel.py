import shutil

import numpy as np
from PIL import Image

import mkframe
from tests.formats import read, scenes


def test_it_writes_the_detections_and_names_an_unreadable_image(trained, tmp_path, command):
    list(scenes(tmp_path / "photos", "new", 4, {}))
    (tmp_path / "photos/broken.jpg").write_text("no image")
    line = "prelabel", trained.folder, tmp_path / "photos", "--workers", 1
    done = command(*line, "--format", "yolo", "--out", tmp_path / "out", status=1)
    assert "broken.jpg" in done.stderr
    records = read(tmp_path / "out").records
    assert len(records) == 4
    assert any(record.objects for record in records)
    for record in records:
        found = trained.detect(tmp_path / "photos" / record.path.name)
        assert [x.label for x in record.objects] == [x.label for x in found]
        np.testing.assert_allclose(
            [x.box for x in record.objects], [x.box for x in found], atol=0.02
        )


def test_it_picks_no_near_duplicate_and_no_training_image(trained, own_data, tmp_path):
    photos = tmp_path / "photos"
    for name, _ in scenes(photos, "new", 4, {}):
        with Image.open(photos / f"{name}.png") as image:
            image.save(photos / f"{name}-copy.jpg", quality=90)
            image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photos / f"{name}-flipped.png")
    learned = read(own_data, "train").records[0].path
    shutil.copy(learned, photos / "learned.png")
    with Image.open(learned) as image:
        image.save(photos / "learned-copy.jpg", quality=90)
    done = mkframe.prelabel(
        trained.model, photos, tmp_path / "out", output_format="coco", pick=4, workers=1
    )
    assert sorted(path.name[:4] for path in done.images) == ["new0", "new1", "new2", "new3"]
    assert len(read(tmp_path / "out").records) == 4
