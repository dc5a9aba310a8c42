import csv
import json
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import tifffile

import mkframe
from mkframe.data.results.formats import read_listing
from mkframe.data.video import read_video
from tests.scenes import blob_model, moving_frames, squares, write_video


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return blob_model()


@pytest.fixture
def frames():
    pixels = np.random.default_rng(0).integers(0, 60, (120, 200, 3), np.uint8)
    pixels[40:60, 10:30] = 255
    return moving_frames(pixels, 40)


def rows(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.MTS"])
def test_each_row_has_its_frame_and_time_and_the_drawing_is_a_video(
    model, frames, capsys, tmp_path, name
):
    write_video(name, frames)
    for _ in range(2):  # the second call passes over the drawing, and replaces it
        assert mkframe.detect(model, ".", draw=".", workers=1) == []
        found = rows(capsys)
    assert [(x["image"], x["frame"], x["time"]) for x in found] == [
        (name, n, n / 10) for n in range(40)
    ]
    assert [x["box"][0] for x in found] == [10 + 4 * n for n in range(40)]
    assert {path.name for path in tmp_path.iterdir()} == {name, "a.boxes.mp4"}
    drawn = list(read_video(tmp_path / "a.boxes.mp4"))
    assert [frame.time for frame in drawn] == [x["time"] for x in found]
    assert drawn[20].pixels[30:39, 90:130].mean() > 80  # the caption


def test_tables_have_frames_and_times(model, frames, tmp_path):
    write_video("a.mp4", frames[:3])
    tifffile.imwrite("b.tif", np.stack(frames[:2]))
    for form in ("counts", "csv", "jsonl", "coco"):
        mkframe.detect(model, ["a.mp4", "b.tif"], output_format=form, out=form, workers=1)
        if form != "counts":
            names = read_listing(tmp_path / form).images
            assert names == ["a.mp4#1", "a.mp4#2", "a.mp4#3", "b.tif#1", "b.tif#2"]
    table = list(csv.reader((tmp_path / "counts").read_text("utf-8-sig").splitlines()))
    assert table[0] == ["image", "frame", "time", "square"]
    assert table[3:5] == [["a.mp4", "2", "0.2", "1"], ["b.tif", "0", "", "1"]]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "ffv1"})],
)
def test_the_frames_before_a_cut_are_kept(model, frames, tmp_path, capsys, name, options):
    rng = np.random.default_rng(0)
    noisy = [np.maximum(frame, rng.integers(0, 60, frame.shape, np.uint8)) for frame in frames]
    content = write_video(tmp_path / name, noisy, **options).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3])
    (tmp_path / "b.mp4").write_bytes(b"no video")
    with ThreadPoolExecutor(2) as threads:
        cut, bad = mkframe.detect(model, [name, "b.mp4"], draw="drawn", workers=threads)
    found = rows(capsys)
    assert f"{name} is cut short or damaged after {len(found)} frames" in str(cut)
    assert "b.mp4 cannot be decoded" in str(bad)
    assert 10 < len(found) == len(list(read_video(tmp_path / "drawn/a.boxes.mp4"))) < 40


def test_sound_that_outlasts_the_picture_is_no_damage(frames, tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        picture, sound = container.add_stream("h264", 10), container.add_stream("flac", 8000)
        picture.codec_context.height, picture.codec_context.width = frames[0].shape[:2]
        for frame in frames[:5]:
            container.mux(picture.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 80_000), np.int16), "s16", "stereo")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*picture.encode(), *sound.encode(silence), *sound.encode()])
    assert len(list(read_video(tmp_path / "a.mkv"))) == 5


def test_a_phones_video_is_turned_as_it_is_displayed(frames, tmp_path):
    path = write_video(tmp_path / "a.mp4", frames[:2])
    content, one, zero = bytearray(path.read_bytes()), b"\0\1\0\0", bytes(4)
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = zero + one + zero + b"\xff\xff\0\0" + zero  # clockwise
    path.write_bytes(content)
    (turned, _), _ = read_video(path)
    assert turned.shape == (200, 120, 3) and turned[12:28, 62:78].min() > 200


def test_a_stack_that_is_cut_is_named_and_its_first_pages_are_kept(model, frames, tmp_path, capsys):
    with tifffile.TiffWriter("a.tif") as stack:
        for frame in frames[:6]:
            stack.write(frame)
    with tifffile.TiffFile("a.tif") as stack:
        end = stack.pages[4].offset
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:end])
    (failure,) = mkframe.detect(model, "a.tif", workers=1)
    assert "a.tif#5" in str(failure)
    assert [x["frame"] for x in rows(capsys)] == [0, 1, 2, 3]


def test_any_iterable_of_frames_is_read_as_it_is_asked_for(model, frames):
    buffer, taken = np.empty_like(frames[0]), []

    def camera():
        for frame in frames:
            buffer[:] = frame
            taken.append(None)
            yield buffer

    assert next(model.detect_frames(camera(), workers=1)) == model.detect(frames[0])
    assert len(taken) == 1
    with ThreadPoolExecutor(2) as threads:
        found = list(model.detect_frames(camera(), workers=threads))
    assert found == [model.detect(frame) for frame in frames]


def test_frames_share_their_evidence_for_the_scale(model):
    pixels, truth = squares(900, 600)
    lone = np.zeros_like(pixels)
    lone[100:190, 100:190] = lone[300:304, 300:304] = 255  # alone, it passes for a photograph
    found = list(model.detect_frames([pixels * 0, pixels, lone], workers=1))
    assert list(map(len, found)) == [0, len(truth), 2]
    assert found[2] == model.detect(lone, scale="native") != model.detect(lone)


def test_a_long_empty_start_does_not_fix_the_scale(model):
    empty = np.random.default_rng(0).integers(0, 9, (400, 600, 3), np.uint8)
    pixels = empty.copy()
    pixels[100:120, 100:120] = 255
    *_, (last,) = model.detect_frames([empty] * 32 + [pixels], workers=1)
    assert last.box == (100, 100, 120, 120)


def test_supervision_gets_the_boxes_and_counts_a_crossing(model, frames):
    import supervision as sv

    line = sv.LineZone(sv.Point(100, 0), sv.Point(100, 120))
    tracker = pytest.importorskip("trackers").ByteTrackTracker(frame_rate=10)
    for found in model.detect_frames(frames, workers=1):
        detections = model.to_supervision(found)
        tracked = tracker.update(detections)
        line.trigger(tracked[tracked.tracker_id >= 0])
    assert detections.xyxy.tolist() == [[166, 40, 186, 60]]
    assert detections["class_name"].tolist() == ["square"]
    assert line.in_count + line.out_count == 1
    assert len(model.to_supervision([])) == 0
