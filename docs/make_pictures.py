"""Makes the manual's pictures from generated scenes: `python docs/make_pictures.py`.

It needs `chromium` and `chromedriver` on the path.
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from selenium import webdriver

import mkframe

PICTURES = Path(__file__).parent / "pictures"
SCENES, ZOOM, GAP = 3, 2, 12
FEW_IMAGES, MANY_IMAGES = 12, 80
"""The report's model learns from so few that it has mistakes to show."""
_TOP_OF = """
const heading = [...document.querySelectorAll("h1, h2, h3")].find(x => x.innerText == arguments[0]);
return heading.getBoundingClientRect().top;
"""


def trained(images: int, folder: Path) -> mkframe.Run:
    data = {
        "train": {"use": "shapes", "split": "train", "images": images},
        "test": {"use": "shapes", "split": "test", "images": 60},
    }
    return mkframe.run({"extends": "default", "data": data}, out=folder)


def detections(run: mkframe.Run, folder: Path) -> Image.Image:
    """The test scenes with the most classes, side by side, as `detect --draw` draws them."""
    records = sorted(run.outcome.test.records, key=lambda x: -len({y.label for y in x.objects}))
    folder.mkdir()
    for record in records[:SCENES]:
        with Image.open(record.path) as scene:
            width, height = ZOOM * scene.width, ZOOM * scene.height
            scene.resize((width, height), Image.Resampling.LANCZOS).save(folder / record.path.name)
    mkframe.detect(run.model, [folder], out=folder / "found.jsonl", draw=folder)
    strip = Image.new("RGB", (SCENES * (width + GAP) - GAP, height), "white")
    for place, path in enumerate(sorted(folder.glob("*.boxes.jpg"))):
        strip.paste(Image.open(path), (place * (width + GAP), 0))
    return strip


def parts_of_report(run: mkframe.Run, headings: dict[str, tuple[str, str]]) -> None:
    """Each picture reaches from one heading to another."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "hide-scrollbars", "window-size=1160,3000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--disable-background-networking")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.get((run.folder / "report.html").as_uri())
        page = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
        for name, ends in headings.items():
            top, bottom = (browser.execute_script(_TOP_OF, heading) for heading in ends)
            save(page.crop((0, top - 4, page.width, bottom - 8)), name)


def save(picture: Image.Image, name: str) -> None:
    picture.save(PICTURES / f"{name}.webp", quality=75, method=6)


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(detections(trained(MANY_IMAGES, folder / "many"), folder / "scenes"), "detections")
        headings = {
            "report-quality": ("shapes", "Hits and mistakes"),
            "report-mistakes": ("Images with the most mistakes", "What goes wrong"),
            "report-errors": ("What goes wrong", "Each class"),
        }
        parts_of_report(trained(FEW_IMAGES, folder / "shapes"), headings)


if __name__ == "__main__":
    main()
