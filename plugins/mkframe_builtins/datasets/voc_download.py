"""Downloads, checks and unpacks the PASCAL VOC archives."""

import hashlib
import math
import os
import shutil
import tarfile
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import platformdirs
from filelock import FileLock

from mkframe.api import MkframeError
from mkframe.runtime import progress

MIRRORS = ("https://thor.robots.ox.ac.uk/pascal/VOC/", "http://host.robots.ox.ac.uk/pascal/VOC/")
ARCHIVES = {
    (2007, "trainval"): ("voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
    (2007, "test"): ("voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    (2008, "trainval"): ("voc2008/VOCtrainval_14-Jul-2008.tar", "2629fa636546599198acfcfbfcf1904a"),
}
SECONDS_OF_SILENCE = 60
_MB = 1_000_000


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
    archive = root / Path(name).name
    if archive.exists():
        if _md5(archive) != md5:
            raise MkframeError(f"{archive} is damaged: its MD5 is not {md5}. Remove it.")
        return archive
    own_mirror = os.environ.get("MKFRAME_VOC_MIRROR")
    urls = [f"{mirror.rstrip('/')}/{name}" for mirror in ([own_mirror] if own_mirror else MIRRORS)]
    partial, failures = root / f".{archive.name}.partial", ""
    for url in urls:
        try:
            _fetch(url, partial)
        except (OSError, ValueError, HTTPException) as error:
            failures += f"\n  {url}: {str(error)[:160]}"
            continue
        if _md5(partial) == md5:
            return partial.replace(archive)
        partial.unlink()
        failures += f"\n  {url}: the file has another MD5"
    raise MkframeError(
        f"Could not download {archive.name}:{failures}\n"
        f"Run again to continue. Get it by hand if that fails (its MD5 is {md5}), and put it in "
        f"{root}. If you have it unpacked, point MKFRAME_DATA at the folder that holds VOCdevkit."
    )


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _fetch(url: str, partial: Path) -> None:
    """Continue the file where it ends, for as long as each attempt gets further."""
    partial.touch()
    while True:
        start = partial.stat().st_size
        try:
            return _fetch_from(url, partial, start)
        except (OSError, HTTPException) as error:
            if (
                isinstance(error, HTTPError)
                and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
            ):
                return None  # it is all there
            if partial.stat().st_size <= start:
                raise


def _fetch_from(url: str, partial: Path, start: int) -> None:
    request = Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with urlopen(request, timeout=SECONDS_OF_SILENCE) as response:
        length = int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file,
            progress(f"Downloading {Path(url).name}, in MB", math.ceil(length / _MB)) as advance,
        ):
            while block := response.read(_MB):
                length -= file.write(block)
                advance()
    if length > 0:
        raise ConnectionError("the connection broke off")


def _unpack(archive: Path, root: Path) -> None:
    staging = root / ".unpacking"
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(staging, (x for x in tar if x.isfile()), filter="data")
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
