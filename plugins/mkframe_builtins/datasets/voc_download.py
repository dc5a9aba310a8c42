"""Downloads, checks and unpacks the PASCAL VOC archives."""

import os
import shutil
import tarfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from mkframe.api import MkframeError

MIRRORS = ("https://thor.robots.ox.ac.uk/pascal/VOC/", "http://host.robots.ox.ac.uk/pascal/VOC/")
ARCHIVES = {
    (2007, "trainval"): ("voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
    (2007, "test"): ("voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    (2008, "trainval"): ("voc2008/VOCtrainval_14-Jul-2008.tar", "2629fa636546599198acfcfbfcf1904a"),
}


def data_folder() -> Path:
    """The folder that holds `VOCdevkit`."""
    return Path(
        os.environ.get("MKFRAME_DATA") or platformdirs.user_data_dir("mkframe")
    ).expanduser()


def ensure_split(year: int, split: str) -> Path:
    """The year's folder, with the split in it."""
    root = data_folder()
    folder = root / "VOCdevkit" / f"VOC{year}"
    listing = folder / "ImageSets" / "Main" / f"{split}.txt"
    archive = ARCHIVES.get((year, "trainval" if split in ("train", "val") else split))
    if listing.is_file() or (archive is None and folder.is_dir()):
        return folder
    if archive is None:
        raise MkframeError(
            f"The split '{split}' of VOC{year} is not in {folder}, and there is no public archive "
            "of it. Unpack your copy there, or point MKFRAME_DATA at the folder with VOCdevkit."
        )
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".download.lock"):
        if not listing.is_file():
            _unpack(_download(*archive, root), root)
    return folder


def _download(name: str, md5: str, root: Path) -> Path:
    import pooch

    own_mirror = os.environ.get("MKFRAME_VOC_MIRROR")
    urls = [f"{mirror.rstrip('/')}/{name}" for mirror in ([own_mirror] if own_mirror else MIRRORS)]
    failures = ""
    for url in urls:
        try:
            return Path(pooch.retrieve(url, f"md5:{md5}", Path(name).name, root, progressbar=True))
        except (OSError, ValueError) as error:
            failures += f"\n  {url}: {str(error)[:160]}"
    raise MkframeError(
        f"Could not download {Path(name).name}:{failures}\n"
        f"Get it by hand (its MD5 is {md5}), put it in {root} and run again. If you have it "
        "unpacked already, point MKFRAME_DATA at the folder that holds VOCdevkit."
    )


def _unpack(archive: Path, root: Path) -> None:
    staging = root / ".unpacking"
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(staging, filter="data")
        # The lists of images come last, so a split that is listed is whole.
        files = [path for path in staging.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: "ImageSets" in path.parts):
            target = root / path.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                path.replace(target)
    except tarfile.TarError as error:
        raise MkframeError(f"{archive} cannot be unpacked: {error}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
