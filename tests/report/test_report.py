import csv
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import mkframe

NAMES = {"ball": "=<b>b/../$ä_1$</b>", "star": "<script>document.title='ran'</script>"}


@pytest.fixture(scope="module")
def ablation(own_folders, tiny, tmp_path_factory, write_voc):
    folder = tmp_path_factory.mktemp("awkward")
    recipe = {
        "extends": str(tiny),
        "classes": list(NAMES.values()),
        "published": {"paper": {NAMES["ball"]: 12.3}},
    }
    data = write_voc(folder / "data", NAMES, train=30, test=12)
    return mkframe.ablate(recipe, "stages=2,1", data=data, out=folder / "out", workers=1)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument(
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    )
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def opened(browser, folder, tmp_path):
    """The page's text. It is opened from a copy, so it must be one file."""
    browser.get(shutil.copy(folder / "report.html", tmp_path / "alone.html").as_uri())
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert widths
    assert min(widths) > 0
    assert browser.get_log("browser") == []
    assert browser.title != "ran"
    assert {
        heading.text for heading in browser.find_elements(By.CSS_SELECTOR, "section h2")
    } == set(NAMES.values())
    return browser.find_element(By.TAG_NAME, "body").text


def test_a_runs_report_opens_offline_with_every_part(ablation, browser, tmp_path):
    run = ablation.runs["stages=2"]
    text = opened(browser, run.folder, tmp_path)
    for part in (
        "stage 1: chi2",
        "12.3",
        "Recall along",
        "Kernel weights",
        "phog360 4×4",
        "core-seconds",
        "Best hits",
    ):
        assert part in text
    assert f"{100 * run.map:.1f}" in browser.find_element(By.CSS_SELECTOR, "tr.mean").text


def test_a_report_opens_with_the_quality_and_ends_with_the_insides(ablation, browser, tmp_path):
    run = ablation.runs["stages=1"]
    text = opened(browser, run.folder, tmp_path)
    parts = ["Precision", "Best images", "Errors by kind", "Confusion", "Kernel weights", "Time:"]
    assert sorted(parts, key=text.index) == parts
    assert browser.find_element(By.CSS_SELECTOR, ".headline dd").text == f"{100 * run.map:.1f}"
    rows = browser.find_elements(By.CSS_SELECTOR, ".confusion tbody tr")[:-1]
    objects = {
        row.find_element(By.TAG_NAME, "th").text: sum(
            int(cell.text or 0) for cell in row.find_elements(By.TAG_NAME, "td")
        )
        for row in rows
    }
    assert objects == {label: m.objects for label, m in run.outcome.scores.matches.items()}
    drawn = {x.get_attribute("textContent") for x in browser.find_elements(By.TAG_NAME, "text")}
    assert drawn == set(NAMES.values())


def test_an_ablations_report_opens_offline(ablation, browser, tmp_path):
    assert "95% interval" in opened(browser, ablation.folder, tmp_path)


def test_class_names_stay_text_in_files_and_spreadsheets(ablation):
    with (ablation.folder / "ablation.csv").open(encoding="utf-8-sig") as file:
        assert "'" + NAMES["ball"] in {row["class"] for row in csv.DictReader(file)}
    run = ablation.runs["stages=2"]
    assert len(list((run.folder / "detections").glob("*.txt"))) == 2
    from_files = mkframe.evaluate(ablation.folder.parent / "data", run.folder / "detections").ap
    assert {label: from_files[label] for label in run.ap} == pytest.approx(run.ap)
