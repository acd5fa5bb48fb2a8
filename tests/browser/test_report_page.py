"""Reading the report's page, and taking details from it."""

import pytest
from fleet_facts import gpu, host_results, mixed_fleet, named, sliced
from report_page import A100, holder, host_card, open_details, press, search, shown
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

CHAT_UUID = "MIG-00000002-0000-0000-0000"


def drawn(row):
    """Each cell's state and label, and its width in eighths of the bar as it is on the screen."""
    cells = row.find_elements(By.XPATH, "*")
    return [
        (cell.get_attribute("class"), cell.text, round(8 * cell.rect["width"] / row.rect["width"])) for cell in cells
    ]


def pasted_after(page, button):
    button.click()
    WebDriverWait(page, 30, poll_frequency=0.05).until(lambda page: button.text == "Copied")
    box = page.find_element(By.ID, "filter")
    box.send_keys(Keys.CONTROL, "a", "v")
    return box.get_property("value")


@pytest.mark.parametrize(
    ("label", "value"), [("UUID", CHAT_UUID), ("Selector", "0:0"), ("CDI device", "slicewise.gpu/slice=chat")]
)
def test_a_slices_identifiers_can_be_copied(page, label, value):
    button = open_details(page, "node10", ".busy").find_element(By.CSS_SELECTOR, f"[aria-label='Copy {label}']")
    assert pasted_after(page, button) == value
    assert shown(page)["node10"] == [0]


def test_a_uuid_can_be_selected_and_is_copied_without_the_clipboard_api(page):
    page.execute_script("delete Navigator.prototype.clipboard")
    details = open_details(page, "node10", ".idle")
    details.find_element(By.TAG_NAME, "code").click()
    assert page.execute_script("return getSelection().toString()") == "MIG-00000002-0000-0004-0000"
    assert pasted_after(page, details.find_element(By.CSS_SELECTOR, "[aria-label='Copy Selector']")) == "0:1"


def test_a_busy_slice_names_its_own_holders(page):
    assert {
        "Process 4000, vllm, user svc",
        "Container abababababab, chat-server",
        "Slurm job 4711, serve, user ml, until 2026-01-05 21:00 UTC",
        "Pod 0f3c, prod/chat-0",
    } < set(open_details(page, "node10", ".busy").text.splitlines())
    assert "Holders" not in open_details(page, "node10", ".idle").text


def test_the_keyboard_alone_reaches_the_details(page):
    chat = press(page, "/", "node10", Keys.ENTER)
    assert chat.text.split() == ["3g.71gb", "chat"]
    assert CHAT_UUID in press(page, Keys.ENTER).text
    assert press(page, Keys.TAB).accessible_name == "Copy UUID"
    assert press(page, Keys.ESCAPE) == chat and not page.find_elements(By.ID, "details")
    assert "1g.18gb" in press(page, Keys.TAB, Keys.RIGHT, Keys.SPACE).text
    assert "1g.18gb, 7g.141gb" in press(page, Keys.ESCAPE, Keys.DOWN, Keys.LEFT, Keys.ENTER).text


def test_a_phone_reaches_the_details_by_touch(phone):
    search(phone, "chat")
    cell = host_card(phone, "node10").find_element(By.CLASS_NAME, "busy").rect
    tap = {"x": cell["x"] + 20, "y": cell["y"] + 10}
    for kind, points in (("touchStart", [tap]), ("touchEnd", [])):
        phone.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    details = WebDriverWait(phone, 30, poll_frequency=0.05).until(lambda page: page.find_element(By.ID, "details"))
    assert CHAT_UUID in details.text and details.rect["x"] + details.rect["width"] <= 360
    assert not phone.find_elements(By.CSS_SELECTOR, "[title]")


def test_a_drifting_host_says_what_apply_would_do(page):
    text = host_card(page, "node2").text
    assert "Apply would destroy 1 GPU instance (3g.40gb) and create 1 GPU instance (2g.20gb)." in text
    assert "destroyed" not in text
    assert {
        "GPU 0 is held by process 4000.",
        "Once nothing is in the way, apply would turn MIG on and create 1 GPU instance (4g.24gb).",
    } < set(host_card(page, "stuck").text.splitlines())


def test_a_gpu_is_drawn_to_scale_above_its_wanted_layout(page):
    present, wanted = host_card(page, "node2").find_elements(By.CLASS_NAME, "bar")[:2]
    assert drawn(present) == [("busy", "1g.10gb", 1), ("free", "free", 3), ("idle", "3g.40gb", 4)]
    assert drawn(wanted) == [("kept", "1g.10gb", 1), ("unused", "", 1), ("new", "2g.20gb", 2), ("unused", "", 4)]
    assert (wanted.rect["x"], wanted.rect["width"]) == (present.rect["x"], present.rect["width"])
    assert len({cell.value_of_css_property("background-color") for cell in present.find_elements(By.XPATH, "*")}) == 3


def test_hosts_that_need_attention_come_first(page):
    assert list(shown(page)) == ["up", "wrong", "stuck", "node2", "node10", "crowded", "pool-3g-free-2g"]
    assert "No route to <host>" in host_card(page, "up").text


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_no_label_is_cut_off(request, screen):
    overflowing = """
    document.querySelectorAll('.host').forEach((host) => (host.style.contentVisibility = 'visible'));
    document.querySelectorAll('details').forEach((panel) => (panel.open = true));
    return Array.from(document.querySelectorAll('html, .host, .name, .bar, .bar > *, dt, aside'))
      .filter((one) => one.scrollWidth > one.clientWidth
        || (one.matches('.bar > *') && one.scrollHeight > one.clientHeight))
      .map((one) => one.textContent.slice(0, 40));
    """
    assert request.getfixturevalue(screen).execute_script(overflowing) == []


def test_the_legend_covers_every_mark(page):
    search(page, "idle")
    classes = "return Array.from(document.querySelectorAll(arguments[0]), (one) => Array.from(one.classList)).flat()"
    marks, legend = (set(page.execute_script(classes, where)) for where in (".bar > *, main .badge", "#legend dt"))
    assert marks == legend


def test_settings_and_excluded_gpus_show(page):
    text = host_card(page, "node10").text
    assert "power limit 500 W (wanted: 700 W)" in text and "Apply would change power limit from 500 W to 700 W." in text
    assert "1 H200 on-demand" in text and "2 H200 excluded" in text
    assert "persistence on" in open_details(page, "node10", ".name").text
    rows = {row.text for row in page.find_elements(By.CSS_SELECTOR, "#profiles tbody tr")}
    assert {"1g.10gb 8 7 1 0", "3g.40gb 1 1 0 0", "whole H200 1 1 0 0"} < rows


def test_names_stay_text_and_nothing_is_fetched(show):
    host, name = "</script><img src=x onerror=\"document.title='ran'\">", '<!--<script>"><b id=x>\u00e9&amp;'
    entry = named(gpu(A100, 0, sliced(A100, "7g.80gb@0!")), {0: name})
    entry["devices"][0]["holders"] = [holder("pod", name, name, name)]
    page = show({host: host_results([entry])})
    assert search(page, "<b") == {host: [0]}
    assert f"Held by {name} ({name})" in page.find_element(By.TAG_NAME, "main").text
    details = press(page, Keys.ENTER, Keys.ENTER).text
    assert host in details and f"Pod {name}, {name}, user {name}" in details and f"slice={name}" in details
    assert page.title == "GPU fleet" and not page.find_elements(By.CSS_SELECTOR, "img, #x")
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_dead_gpu_a_serial_number_and_memory_in_use_show(page):
    assert {"0000:47:00.0", "The GPU has fallen off the bus. See gpu_exclude."} < set(
        open_details(page, "node10", ".unknown").text.splitlines()
    )
    assert "1652823001234" in open_details(page, "node10", ".name").text
    assert "7000 MiB in use" in open_details(page, "node10", ".busy").text


def test_the_last_change_opens_to_the_command_that_undoes_it(page):
    change = host_card(page, "node10").find_element(By.CLASS_NAME, "change")
    assert change.text == "Last change: 2026-01-02 03:01 UTC, apply by ml@head, changed. Run 20260102-0300-4f2a"
    change.find_element(By.TAG_NAME, "summary").click()
    change.find_element(By.TAG_NAME, "code").click()
    assert page.execute_script("return getSelection().toString()").endswith("gpu_rollback_run=20260102-0300-4f2a")


def test_only_the_last_copy_says_copied(page):
    buttons = open_details(page, "node10", ".busy").find_elements(By.CSS_SELECTOR, ".copyable button")
    for button in buttons[:2]:
        button.click()
        WebDriverWait(page, 30, poll_frequency=0.05).until(lambda _page, button=button: button.text == "Copied")
    assert [button.text for button in buttons] == ["Copy", "Copied", "Copy"]


def test_a_laptop_shows_the_totals_the_legend_and_the_first_host_at_once(laptop):
    unseen = """
    return Array.from(document.querySelectorAll('#totals :is(th, td, button), #legend dd, .host:first-child h2'))
      .filter((one) => {
        const box = one.getClientRects()[0];
        return !one.contains(document.elementFromPoint(box.left + box.width / 2, box.bottom - 2));
      })
      .map((one) => one.textContent);
    """
    assert laptop.execute_script(unseen) == []


def test_totals_that_outgrow_the_screen_scroll_with_the_page(resize, show):
    resize(1280, 500)
    page = show({host: host_results(gpus) for host, gpus in mixed_fleet(40).items()})
    box = "return document.querySelector(arguments[0]).getBoundingClientRect()[arguments[1]]"
    assert page.execute_script(box, "#totals", "height") > 500 > page.execute_script(box, "#legend", "bottom")
    page.execute_script("window.scrollTo(0, 3000)")
    WebDriverWait(page, 30, poll_frequency=0.05).until(
        lambda page: 400 < page.execute_script(box, "#help", "bottom") <= 500
    )


def test_the_first_host_is_a_few_tabs_away_and_arrows_reach_the_totals(page):
    in_host = "return document.activeElement.closest('.host') !== null"
    stops = [press(page, Keys.TAB) and page.execute_script(in_host) for _press in range(7)]
    assert stops == [False] * 6 + [True]
    assert press(page, "/", Keys.TAB, Keys.TAB).text == "1c.3g.40gb"
    assert press(page, Keys.DOWN, Keys.RIGHT, Keys.ENTER).accessible_name == "7 idle 1g.10gb"
    assert page.find_element(By.ID, "filter").get_property("value") == "idle 1g.10gb"
    assert press(page, Keys.TAB).text == "Help"


def test_messages_show_code_as_code(page):
    open_details(page, "node10", ".unknown")
    text = page.execute_script("return document.querySelector('main').textContent")
    assert "`" not in text and "No driver. Run modprobe <nvidia>." in text
    code = page.execute_script("return Array.from(document.querySelectorAll('main code'), (one) => one.textContent)")
    assert {"modprobe <nvidia>", "mig_layout", "gpu_exclude"} < set(code)
