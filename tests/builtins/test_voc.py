import functools
import hashlib
import http.server
import tarfile
import threading

import pytest

from mkframe.api import MkframeError, Object
from mkframe.recipe.splits import read_split
from mkframe_builtins.datasets import Voc, voc_download
from mkframe_builtins.datasets.voc_xml import read_annotation

BOX = "<bndbox><xmin>1</xmin><ymin>11</ymin><xmax>120</xmax><ymax>40</ymax></bndbox>"
CLEAN = f"<annotation>\n<object><name>café</name>{BOX}</object>\n</annotation>"
PART = "<part><name>head</name><bndbox><xmin>5</xmin></bndbox></part>"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f'\n<?xml version="1.0" encoding="ISO-8859-1"?>{CLEAN}'.encode("latin-1"),
        CLEAN.replace("120", " 1.2e2\n").replace("café", " café ").encode(),
        CLEAN.replace("<name>", f"{PART}<difficult/><name>").encode(),
        CLEAN.replace("<object>", "<size><width>?</width></size><object>").encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_object(tmp_path, content):
    (tmp_path / "a.xml").write_bytes(content)
    assert read_annotation(tmp_path / "a.xml") == ((Object("café", (0, 10, 120, 40)),), None)


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("120", "1,2"), "object 1, xmax is '1,2'"),
        (CLEAN.replace("120", "nan"), "object 1, xmax"),
        (CLEAN.replace(BOX, ""), "object 1 lacks"),
        (CLEAN[:-5], "line 3"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><annotation>&e9;</annotation>', "amplification"),
        (CLEAN + " " * 10_000_000, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_file_and_the_place(tmp_path, content, cause):
    (tmp_path / "a.xml").write_text(content, "utf-8")
    with pytest.raises(MkframeError, match=rf"a\.xml.*{cause}"):
        read_annotation(tmp_path / "a.xml")


def test_splits_are_found_from_any_level_of_the_tree(tmp_path, write_voc):
    year = write_voc(tmp_path / "VOCdevkit/VOC2007", train=2, test=1)
    (year / "ImageSets/Main/car_train.txt").write_text("train0 -1")
    (year / "ImageSets/Main/train.txt").write_bytes(b"\xef\xbb\xbftrain0.png\r\n\r\n train1 \r\n")
    (year / "Annotations/._train0.xml").write_bytes(b"\0\5")
    for path in (tmp_path, year.parent, year):
        assert sorted(Voc(path=path).splits()) == ["test", "train"]
    split = Voc(path=tmp_path, split="train").read()
    assert ([record.id for record in split.records], split.metric) == (
        ["train0", "train1"],
        "11-point",
    )


def test_bccd_is_read_with_its_point_sized_boxes_dropped(real_data):
    split = read_split(Voc(path=real_data / "formats/voc-bccd", split="all"), need_images=True)
    assert (len(split.records), split.classes) == (364, ["Platelets", "RBC", "WBC"])
    assert len(split.repairs["boxes without area in the image dropped"]) == 2


@pytest.fixture
def mirror(tmp_path, write_voc, monkeypatch):
    """A server on loopback with a small VOC2008 archive, whose checksum is the expected one."""
    write_voc(tmp_path / "source/VOCdevkit/VOC2008", train=3, val=2)
    archive = tmp_path / "served/voc2008/small.tar"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w") as tar:
        tar.add(tmp_path / "source/VOCdevkit", "VOCdevkit")
    expected = ("voc2008/small.tar", hashlib.md5(archive.read_bytes()).hexdigest())
    monkeypatch.setitem(voc_download.ARCHIVES, (2008, "trainval"), expected)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("MKFRAME_VOC_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("MKFRAME_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


def test_absent_data_is_downloaded_once(mirror):
    assert len(Voc(year=2008, split="train").read().records) == 3
    mirror.unlink()
    assert len(Voc(year=2008, split="val").read().records) == 2


@pytest.mark.parametrize("fault", ["absent", "corrupt"])
def test_a_failed_download_says_where_to_put_the_file_and_that_works(mirror, tmp_path, fault):
    content = mirror.read_bytes()
    mirror.unlink() if fault == "absent" else mirror.write_bytes(content[:-1])
    with pytest.raises(MkframeError, match="Get it by hand") as raised:
        Voc(year=2008, split="train").read()
    assert str(tmp_path / "data") in str(raised.value)
    (tmp_path / "data/small.tar").write_bytes(content)
    assert len(Voc(year=2008, split="train").read().records) == 3


def test_an_archive_cannot_write_outside_its_folder(mirror, tmp_path, monkeypatch):
    with tarfile.open(mirror, "w") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"))
    expected = ("voc2008/small.tar", hashlib.md5(mirror.read_bytes()).hexdigest())
    monkeypatch.setitem(voc_download.ARCHIVES, (2008, "trainval"), expected)
    with pytest.raises(MkframeError, match="cannot be unpacked"):
        Voc(year=2008, split="train").read()
    assert not (tmp_path / "escaped").exists()
