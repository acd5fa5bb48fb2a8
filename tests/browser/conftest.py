"""Headless Chromium. `make test-browser` runs these tests, with chromium and chromedriver on PATH."""

import os
import shutil

import pytest
from fleet_facts import report_of
from report_page import small_fleet
from selenium import webdriver

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --disable-dev-shm-usage --window-size=1400,900"
)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "Install Chromium and its driver (on Debian: chromium and chromium-driver)."
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def show(browser, tmp_path):
    def load(results):
        page = tmp_path / "index.html"
        page.write_text(report_of(results)["index.html"], encoding="utf-8")
        browser.get(page.as_uri())
        return browser

    yield load
    assert browser.get_log("browser") == []


@pytest.fixture
def page(show):
    return show(small_fleet())


@pytest.fixture
def resize(browser):
    def emulate(width, height, mobile=False):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    yield emulate
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture
def phone(resize, show):
    resize(360, 740, mobile=True)
    return show(small_fleet())


@pytest.fixture
def laptop(resize, show):
    resize(1280, 800)
    return show(small_fleet())
