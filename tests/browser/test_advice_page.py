"""The page of advise in Chromium."""

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.advice import advise
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.jobs import History
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.page import page_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.usage import Idle, Use, usage
from seeded_jobs import LARGE, SMALL, START, hosts, steady
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

MARKUP = "<img src=x onerror=alert(1)>`a`{{6*7}}" + "w" * 40


@pytest.fixture(scope="module")
def advice_page():
    jobs = [
        one._replace(id=MARKUP, user=MARKUP) if at % 2 else one._replace(user=f"user{at % 40}")
        for at, one in enumerate(steady(200, 6, [SMALL, SMALL, SMALL, LARGE]))
    ]
    history = History(MARKUP, jobs)
    return page_text(advise(history, hosts(1, 4)), usage(jobs), history)


@pytest.fixture
def load(browser, tmp_path):
    def open_page(text):
        (tmp_path / "index.html").write_text(text, encoding="utf-8")
        browser.get((tmp_path / "index.html").as_uri())
        return browser

    yield open_page
    assert browser.get_log("browser") == []


def test_the_answer_comes_first_and_the_bars_agree_with_it(load, advice_page):
    page = load(advice_page)
    assert page.find_element(By.TAG_NAME, "main").text.startswith("Split ")
    today, advised = (
        sum(part.size["width"] for part in drawn.find_elements(By.TAG_NAME, "span"))
        for drawn in page.find_elements(By.CLASS_NAME, "time")
    )
    saving = int(page.find_element(By.CSS_SELECTOR, ".option p b").text.partition("%")[0])
    assert advised / today == pytest.approx(1 - saving / 100, abs=0.02)


def test_the_small_jobs_lie_in_the_frame_of_their_slice(load, advice_page):
    page = load(advice_page)
    frame = page.find_element(By.CSS_SELECTOR, "svg rect:not(.all)").rect
    small, large = sorted((dot.rect for dot in page.find_elements(By.TAG_NAME, "circle")), key=lambda dot: dot["x"])
    assert frame["x"] < small["x"] < frame["x"] + frame["width"] < large["x"]
    assert large["y"] < frame["y"] < small["y"] + small["height"] / 2


def test_the_keyboard_opens_a_users_jobs_whose_names_stay_text(load, advice_page):
    page = load(advice_page)
    ActionChains(page).send_keys(Keys.TAB, Keys.ENTER).perform()
    assert f"Job {MARKUP} fits 1g.10gb" in page.find_element(By.CSS_SELECTOR, "details[open]").text
    assert page.find_element(By.CSS_SELECTOR, ".users tbody th").text == MARKUP
    assert page.find_elements(By.CSS_SELECTOR, "img, script") == []


def test_nothing_is_wider_than_a_phone(resize, load, advice_page):
    resize(360, 740, mobile=True)
    page = load(advice_page)
    page.execute_script("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
    assert page.execute_script("return document.documentElement.scrollWidth") == 360


def test_without_jobs_it_tells_of_the_devices(load):
    idle = Idle("A100", "1g.10gb", START, at_least=True, host="infer01", device="GPU 0 slice 9 (chat)")
    text = load(page_text(None, usage([], [Use("A100", "1g.10gb", None, 10, 25)], [idle]), None)).page_source
    assert "at work for 25% of the time" in text and "infer01, GPU 0 slice 9 (chat)" in text
