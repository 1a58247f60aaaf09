import json
import os
import shutil
from pathlib import PurePosixPath

import pytest
from dazoo_plugin_adapt import adapt
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium's driver")]
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*QUIET.split(), f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
        yield driver


@pytest.mark.parametrize("width", [1280, 380])
def test_thirty_images_are_labelled_with_the_keyboard_alone(browser, toy_folder, tmp_path, width):
    folders, options = (
        (toy_folder / "red", toy_folder / "blue"),
        {"backbones": "digit-net", "size": 16, "out": tmp_path / "run"},
    )
    adapt(*folders, **options)
    screen = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get((tmp_path / "run" / "report.html").as_uri())
    data = json.loads(browser.find_element("id", "data").get_attribute("textContent"))
    keys = dict(zip(data["classes"], data["keys"], strict=True))

    def press(*pressed):
        ActionChains(browser, duration=0).send_keys(*pressed).perform()

    def shown():
        return PurePosixPath(browser.find_element("id", "path").text)

    press(Keys.ARROW_LEFT)  # the first key brings the picture into view
    first = shown()
    press(next(key for name, key in keys.items() if name != first.parent.name), Keys.BACKSPACE)
    assert shown() == first
    for done in range(30):
        if done == 12:
            before = shown()
            browser.refresh()
            assert shown() == before
        press(keys[shown().parent.name])
    press(Keys.SPACE, Keys.ENTER)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.find_element("id", "picture").size["width"] > 300
    WebDriverWait(browser, 20).until(lambda _: (tmp_path / "labels.csv").exists())

    outcome = adapt(*folders, labels=tmp_path / "labels.csv", **options)
    assert (outcome.round, outcome.estimate.labels, outcome.learn_labels) == (2, 30, 0)
    assert outcome.estimate.low > 70
