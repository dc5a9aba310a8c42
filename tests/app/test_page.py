"""The page in Chromium, by mouse and keyboard. What counts is what is then on disk."""

import json

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from mkframe_builtins.datasets.shapes import HEIGHT, WIDTH
from tests.app.servers import eventually, started
from tests.formats import scenes, write_data
from tests.report import test_report

browser = test_report.browser

MARKUP = "<img src=x onerror=document.title='ran'>"
UNTAUGHT = "--set", "classes=[absent]", "--workers", 1
"""For tests that need no model."""


class Page:
    def __init__(self, chrome, server, folder, image):
        self.chrome, self.folder, self.image = chrome, folder, image
        chrome.set_window_size(1280, 800)
        chrome.get("about:blank")
        chrome.get(f"{server.address}/#{image}")
        self.wait()

    def wait(self):
        eventually(lambda: self.text("state") not in ("", "…"))

    def text(self, name):
        return self.chrome.find_element("id", name).text

    def at(self, x, y):
        """Where a pixel of the fitted image is in the window."""
        room = self.chrome.find_element("id", "canvas").rect
        size = np.array([room["width"], room["height"]])
        scale = ((size - 40) / (WIDTH, HEIGHT)).min()
        return (room["x"], room["y"]) + size / 2 + np.array([x - WIDTH / 2, y - HEIGHT / 2]) * scale

    def drag(self, *corners):
        actions = ActionBuilder(self.chrome, duration=0)
        pointer = actions.pointer_action.move_to_location(*self.at(*corners[:2])).pointer_down()
        pointer.move_to_location(*self.at(*corners[-2:])).pointer_up()
        actions.perform()

    click = drag

    def keys(self, *keys, held=None):
        actions = ActionChains(self.chrome)
        (actions.key_down(held).send_keys(*keys).key_up(held) if held else actions.send_keys(*keys))
        actions.perform()

    def on_disk(self):
        eventually(lambda: self.text("saved") == "Saved")
        return json.loads((self.folder / self.image).with_suffix(".json").read_text())

    def has(self, *boxes):
        shapes = self.on_disk()["shapes"]
        assert [x["label"] for x in shapes] == [label for label, *_ in boxes]
        found = [np.ravel(x["points"]) for x in shapes]
        np.testing.assert_allclose(found, [box for _, *box in boxes], atol=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    list(scenes(folder, "new", 5, {}))
    (folder / "new4.png").rename(folder / f"{MARKUP}.png")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with started("label", folder, *UNTAUGHT) as own:
        yield own


def test_boxes_are_drawn_moved_resized_named_deleted_and_undone(browser, server, folder):
    page = Page(browser, server, folder, "new0.png")
    page.keys("c", "cat", Keys.ENTER)
    page.drag(20, 30, 60, 90)
    page.drag(200, 150, 120, 100)
    other = "cat", 120, 100, 200, 150
    page.has(("cat", 20, 30, 60, 90), other)
    page.click(40, 60)
    page.drag(40, 60, 50, 55)
    page.has(other, ("cat", 30, 25, 70, 85))
    page.drag(70, 85, 100, 95)
    page.keys(Keys.LEFT * 3, "c", "dog", Keys.ENTER)
    dog = "dog", 27, 25, 97, 95
    page.has(other, dog)
    page.keys("x")
    page.has(other)
    page.keys("z", held=Keys.CONTROL)
    page.has(other, dog)
    page.keys("y", held=Keys.CONTROL)
    page.has(other)

    assert page.on_disk()["flags"]["partial"]
    page.keys(Keys.ENTER)
    assert not page.on_disk()["flags"]["partial"]
    assert page.text("name") != "new0.png"
    assert page.text("progress").startswith("1 of 5 images complete")


def test_a_box_lands_on_the_right_pixels_after_zooming_and_panning(browser, server, folder):
    page = Page(browser, server, folder, "new1.png")
    fitted, centre = (
        int(page.text("fit")[:-1]),
        ScrollOrigin.from_viewport(*map(int, page.at(100, 80))),
    )
    ActionChains(browser).scroll_from_origin(centre, 0, -150).perform()
    zoom = eventually(lambda: (x := int(page.text("fit")[:-1])) != fitted and x) / fitted
    ActionChains(browser).key_down(Keys.SHIFT).perform()
    page.drag(100, 80, 60, 50)
    ActionChains(browser).key_up(Keys.SHIFT).perform()
    page.keys("c", "cat", Keys.ENTER)
    page.drag(60, 50, 130, 120)
    assert zoom > 1.3
    page.has(("cat", 100, 80, 100 + 70 / zoom, 80 + 70 / zoom))


def test_names_stay_text(browser, server, folder):
    page = Page(browser, server, folder, f"{MARKUP}.png")
    page.keys("c", MARKUP, Keys.ENTER)
    page.drag(20, 30, 60, 90)
    page.has((MARKUP, 20, 30, 60, 90))
    assert all(MARKUP in page.text(part) for part in ("name", "classes", "list"))
    assert not browser.find_elements("css selector", "img[onerror]")


def test_two_tabs_lose_no_edit_and_see_each_others(browser, server, folder):
    page, first = Page(browser, server, folder, "new2.png"), browser.current_window_handle
    browser.switch_to.new_window("window")
    Page(browser, server, folder, "new2.png").keys("c", "dog", Keys.ENTER)
    page.drag(20, 30, 60, 90)
    page.on_disk()
    browser.close()
    browser.switch_to.window(first)
    page.keys("c", "cat", Keys.ENTER)
    page.drag(120, 100, 200, 150)
    page.has(("dog", 20, 30, 60, 90), ("cat", 120, 100, 200, 150))
    page.click(40, 60)
    page.keys("x")
    page.has(("cat", 120, 100, 200, 150))


def test_an_edit_outlives_a_killed_server_and_a_reload(browser, tmp_path):
    list(scenes(tmp_path, "new", 1, {}))
    with started("label", tmp_path, *UNTAUGHT) as server:
        page = Page(browser, server, tmp_path, "new0.png")
        page.drag(20, 30, 60, 90)
        page.on_disk()
        server.process.kill()
        server.process.wait()
    page.drag(120, 100, 200, 150)
    eventually(lambda: page.text("saved") == "Not saved yet")
    browser.get("about:blank")
    with started("label", tmp_path, *UNTAUGHT, port=server.port) as server:
        page = Page(browser, server, tmp_path, "new0.png")
        page.has(("object", 20, 30, 60, 90), ("object", 120, 100, 200, 150))


def test_suggestions_are_accepted_under_the_slider_and_leave_boxes_alone(browser, tmp_path, quick):
    things = dict.fromkeys(("ball", "crate", "star", "tent", "kite"), "thing")
    write_data("loose voc", tmp_path, things, train=16)
    truth = dict(scenes(tmp_path, "new", 10, things))
    name = max(truth, key=lambda x: len(truth[x]))
    settings = [word for setting in (*quick, "training.folds=2") for word in ("--set", setting)]

    def suggested():
        return sum(int(x) for x in page.text("accept-all").split() if x.isdigit())

    with started("label", tmp_path, *settings, "--workers", 1, cwd=tmp_path) as server:
        page = Page(browser, server, tmp_path, f"{name}.png")
        page.drag(*truth[name][0][1])
        (own,) = page.on_disk()["shapes"]
        eventually(lambda: page.text("activity") == "from 17 images" and suggested())
        assert page.text("ap").endswith("%")
        page.keys("]" * 9)
        surest = suggested()
        page.keys("[" * 18)
        eventually(lambda: suggested() > max(surest, 1))
        page.click(*np.reshape(truth[name][1][1], (2, 2)).mean(axis=0))
        assert len(page.on_disk()["shapes"]) == 2
        rest = suggested()
        page.keys("a")
        shapes = page.on_disk()["shapes"]
        assert (len(shapes), shapes[0], suggested()) == (2 + rest, own, 0)
        browser.find_element("id", "save-model").click()
        eventually(lambda: "The model is in" in page.text("notice"))
