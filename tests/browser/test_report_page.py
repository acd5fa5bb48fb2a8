"""The report's page in headless Chromium. `make test-browser` runs it, with chromium and chromedriver on PATH."""

import os
import shutil

import pytest
from fleet_facts import gpu, host_results, mixed_fleet, report_of, sliced
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

A100 = "a100-80gb"
ODD_HOST = "</script><img src=x onerror=\"document.title='ran'\">"
ODD_PROCESS = '"><b id=x>é&amp;'
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --disable-dev-shm-usage --window-size=1400,900"
)
SHOWN = """
return Array.from(document.querySelectorAll('.host:not([hidden])'), (host) => [
  host.querySelector('h2').textContent,
  Array.from(host.querySelectorAll('.gpu:not([hidden]) .name b'), (index) => Number(index.textContent)),
]);
"""


@pytest.fixture(scope="module")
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
    odd = gpu("l40s", 0, busy=True, serial=3)
    odd["processes"][0]["name"] = ODD_PROCESS
    drifting = [gpu(A100, 0, sliced(A100, "1g.10gb@0!", "3g.40gb@4"), serial=1), gpu(A100, 1, serial=1)]
    return show(
        {
            "node10": host_results([gpu("h200", 0, sliced("h200", "3g.71gb@0!", "2g.35gb@4"), serial=2)]),
            "node2": host_results(drifting, [gpu(A100, 0, sliced(A100, "1g.10gb@0", "2g.20gb@2"))]),
            ODD_HOST: host_results([odd]),
            "away": {"_fleet_facts": {"unreachable": True, "msg": "No route to <host>"}},
        }
    )


def search(page, text):
    box = page.find_element(By.ID, "filter")
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(text or Keys.DELETE)
    return dict(page.execute_script(SHOWN))


def drawn(drawing):
    """Each cell's state and label, and its width in eighths of the bar as it is on the screen."""
    cells = drawing.find_elements(By.TAG_NAME, "span")
    return [
        (cell.get_attribute("class"), cell.text, round(8 * cell.rect["width"] / drawing.rect["width"]))
        for cell in cells
    ]


def test_a_gpu_is_drawn_to_scale_beside_its_wanted_layout(page):
    (wanted,) = page.find_elements(By.CLASS_NAME, "wanted")
    present = wanted.find_element(By.XPATH, "preceding-sibling::div[1]")
    assert drawn(present) == [("busy", "1g.10gb", 1), ("free", "free", 3), ("idle", "3g.40gb", 4)]
    assert [cell for cell in drawn(wanted) if cell[1]] == [("kept", "1g.10gb", 1), ("new", "2g.20gb", 2)]
    assert wanted.rect["y"] == present.rect["y"] and wanted.rect["x"] > present.rect["x"] + present.rect["width"]
    cells = present.find_elements(By.TAG_NAME, "span")
    assert len({cell.value_of_css_property("background-color") for cell in cells}) == 3


def test_totals_and_unreachable_hosts_are_shown(page):
    rows = [row.text for row in page.find_elements(By.CSS_SELECTOR, "#profiles tbody tr")]
    assert {"1g.10gb 1 0 1", "3g.40gb 1 1 0", "whole L40S 1 0 1"} < set(rows)
    assert page.find_element(By.ID, "unreachable").text == "away"
    assert "No route to <host>" in page.find_element(By.TAG_NAME, "main").text


def test_names_stay_text_and_nothing_is_fetched(page):
    text = page.find_element(By.TAG_NAME, "main").text
    assert ODD_HOST in text and ODD_PROCESS in text
    assert page.title == "GPU fleet" and not page.find_elements(By.CSS_SELECTOR, "img, #x")
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_filter_box(page):
    answers = {
        "NODE1": {"node10": [0]},
        "idle 3g": {"node2": [0]},
        "1g": {"node2": [0]},
        "h200 busy": {"node10": [0]},
        "drift": {"node2": [0]},
        "free 2g": {"node2": [0]},
        "whole": {ODD_HOST: [0], "node2": [1]},
        "MIG-00000002-0000-0004": {"node10": [0]},
        "<b": {ODD_HOST: [0]},
        "unreachable": {"away": []},
        "(.*[": {},
    }
    assert {text: search(page, text) for text in answers} == answers
    assert page.find_element(By.ID, "nothing").is_displayed()
    assert list(search(page, "")) == [ODD_HOST, "away", "node2", "node10"]


def test_the_filter_finds_no_chance_likeness(show):
    lookalike = gpu("gh200", 0, sliced("gh200", "1g.12gb+me@0"), serial=0x12A30000)
    page = show(
        {
            "default-1": host_results([lookalike]),
            "gpu-12": host_results([gpu("h200", 0)]),
            "rack-n07": host_results([gpu("a30", 0)]),
            "plain": host_results([gpu("gh200", 0, sliced("gh200", "1g.12gb@0"))]),
            "down": {"_fleet_facts": {"failed": True, "msg": "No driver"}},
        }
    )
    answers = {
        "fault": ["down"],
        "faulty": ["down"],
        "gpu-12": ["gpu-12"],
        "h200": ["gpu-12"],
        "a30": ["rack-n07"],
        "n07": ["rack-n07"],
        "1g.12gb": ["plain"],
        "1g.12gb+me": ["default-1"],
        "12a30000": ["default-1"],
    }
    assert {text: list(search(page, text)) for text in answers} == answers


def test_a_total_filters_when_it_is_clicked(page):
    page.find_element(By.XPATH, "//button[text()='3g.71gb']").click()
    assert page.execute_script(SHOWN) == [["node10", [0]]]
    assert page.find_element(By.ID, "count").text == "Hosts: 1 of 4. GPUs: 1."


def test_a_thousand_hosts_are_searchable_and_only_those_in_view_are_laid_out(show):
    page = show({host: host_results(gpus) for host, gpus in mixed_fleet(1000).items()})
    laid_out = """
    return Array.from(document.querySelectorAll('.head')).filter(
      (head) => head.checkVisibility({contentVisibilityAuto: true})).length
    """
    assert page.find_element(By.ID, "count").text == "Hosts: 1000 of 1000. GPUs: 8000."
    assert 0 < page.execute_script(laid_out) < 50
    assert search(page, "node0987") == {"node0987": list(range(8))}
    assert page.find_element(By.CSS_SELECTOR, ".host:not([hidden])").rect["y"] < 400
    assert len(search(page, "")) == 1000
    page.execute_script("window.scrollTo(0, 9000)")
    assert len(search(page, "9")) > 200 and page.execute_script("return window.scrollY") == 0
