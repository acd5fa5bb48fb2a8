"""Finding things on the report's page."""

from fleet_facts import gpu, host_results, mixed_fleet, sliced
from report_page import search, shown
from selenium.webdriver.common.by import By


def test_free_with_a_size_finds_only_gpus_with_room_for_it(page):
    assert search(page, "free") == {"node2": [0], "node10": [0], "crowded": [0, 2]}
    assert search(page, "free 2g") == {"node2": [0]}


def test_a_size_is_not_found_in_a_compute_instance_of_it(page):
    assert search(page, "idle 3g") == {"node2": [0]}
    assert search(page, "idle 1c.3g") == {"crowded": [0]}


def test_a_size_is_not_found_in_a_hosts_name(page):
    assert search(page, "3g") == {"node2": [0], "node10": [0]}
    assert search(page, "pool-3g") == {"pool-3g-free-2g": [0, 1]}


def test_a_click_on_a_total_finds_just_what_it_counts(page):
    page.find_element(By.XPATH, "//button[text()='whole H200']").click()
    assert shown(page) == {"pool-3g-free-2g": [0]}
    assert page.find_element(By.ID, "count").text == "Hosts: 1 of 7. GPUs: 1."
    counted_and_found = """
    return Array.from(document.querySelectorAll('#profiles button:not([data-filter^=free])'), (button) => {
      button.click();
      const number = button.closest('td') ?? button.closest('th').nextElementSibling;
      const cells = document.querySelectorAll('.host:not([hidden]) .gpu:not([hidden]) .present > :not(.faded)');
      return [button.dataset.filter, Number(number.textContent), cells.length];
    });
    """
    totals = page.execute_script(counted_and_found)
    assert len(totals) > 20 and [total for total in totals if total[1] != total[2]] == []


def test_the_filter_survives_a_reload_and_travels_in_the_link(page):
    text = 'idle 1g.10gb+me model:"A100-SXM4-80GB"'
    assert search(page, text) == {"crowded": [1]}
    link = page.current_url
    page.refresh()
    assert shown(page) == {"crowded": [1]}
    page.get("about:blank")
    page.get(link)
    assert (shown(page), page.find_element(By.ID, "filter").get_property("value")) == ({"crowded": [1]}, text)
    page.get(f"{link.split('#')[0]}#filter=%E0%A4%A")
    assert shown(page) == {} and page.find_element(By.ID, "nothing").is_displayed()
    assert len(search(page, "")) == 7 and "#" not in page.current_url


def test_the_other_words_of_the_filter(page):
    answers = {
        "NODE1": {"node10": [0, 1, 2, 3]},
        "host:node1": {},
        "h200 busy": {"node10": [0]},
        "drift": {"stuck": [0], "node2": [0], "node10": [0]},
        "blocked": {"stuck": [0]},
        "unreachable": {"up": []},
        "excluded": {"node10": [2, 3]},
        "dead": {"node10": [3]},
        "47:00.0": {"node10": [3]},
        "unmanaged": {"pool-3g-free-2g": [0, 1]},
        "warning": {"stuck": [0]},
        "1652823001234": {"node10": [0]},
        "20260102-0300-4f2a": {"node10": [0, 1, 2, 3]},
        "on-demand": {"node10": [1]},
        "empty": {"crowded": [0, 2]},
        "name:chat": {"node10": [0]},
        "user:ml 4711": {"node10": [0]},
        "vllm idle": {},
        "MIG-00000002-0000-0004": {"node10": [0]},
        '(.*["': {},
    }
    assert {text: search(page, text) for text in answers} == answers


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


def test_the_words_of_the_page_and_its_files_are_words_of_the_filter(page):
    same = {
        "room": "free",
        "Room for 2g": "free 2g",
        "broken": "host:wrong",
        "differs": "drift",
        "on demand": "on-demand",
        "on_demand": "on-demand",
        "whole GPU": "whole",
        "converged": "host:crowded",
        "held": "busy",
        "warnings": "warning",
        "out of service": "excluded",
    }
    for word, plain in same.items():
        assert search(page, word) == search(page, plain) != {}, word
    assert search(page, "new") == {"stuck": [0], "node2": [0]} and search(page, "kept") == {"node2": [0]}
    terms = "return Array.from(document.querySelectorAll(arguments[0]), (one) => one.textContent)"
    words = page.execute_script(terms, "#legend dt:not(.faded), #profiles thead th:nth-child(n+3)")
    words += [text.split(" ", 1)[1] for text in page.execute_script(terms, "nav button:not([data-filter=''])")]
    assert len(words) > 25 and [word for word in words if not search(page, word)] == []


def test_an_excluded_gpu_is_found_by_what_it_would_be(show):
    gpus = [gpu("h200", index, sliced("h200", "3g.71gb@0")) for index in range(2)]
    page = show({"node": host_results([gpus[0], {**gpus[1], "excluded": True}])})
    for words in ("idle", "idle 3g", "free", "room 2g"):
        assert (search(page, words), search(page, f"excluded {words}")) == ({"node": [0]}, {"node": [1]}), words
    assert search(page, "excluded busy") == {}


def test_an_empty_result_says_which_word_is_to_blame(page):
    answers = {
        "idle brokn": '"brokn" is not a word of the filter, and no part of a name here. Help lists the words.',
        "h200 invalid": 'Nothing in this fleet matches "invalid".',
        "host:nobody": 'Nothing in this fleet matches "host:nobody".',
        "room 7g": "Nothing matches all of these words at once.",
        "<b>x": '"<b>x" is not a word of the filter, and no part of a name here. Help lists the words.',
    }
    for text, answer in answers.items():
        assert (search(page, text), page.find_element(By.ID, "nothing").text) == ({}, answer)


def test_the_header_counts_every_badge_and_finds_what_it_counts(page):
    buttons = page.find_elements(By.CSS_SELECTOR, "nav [class^=mark]")
    assert [button.text for button in buttons] == [
        *("3 drifting", "1 blocked", "1 faulty", "1 unreachable", "1 warning", "1 unmanaged"),
        *("1 dead GPU", "2 excluded GPUs", "1 on-demand GPU"),
    ]
    for button in buttons:
        button.click()
        found = sum(map(len, shown(page).values())) if "GPU" in button.text else len(shown(page))
        assert found == int(button.text.split()[0]), button.text
