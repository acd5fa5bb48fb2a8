"""A small fleet with every kind of mark, and the steps that an operator takes on its page."""

from brute_force import Existing, Part
from fleet_facts import add_settings_plan, gpu, host_results, last_change, named, sliced
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

A100 = "a100-80gb"
DEAD = {
    "vendor": "nvidia",
    "index": 3,
    "pci_address": "0000:47:00.0",
    "uuid": None,
    "name": "NVIDIA H200",
    "error": "The GPU has fallen off the bus. See `gpu_exclude`.",
    "excluded": True,
}
SHOWN = """
return Array.from(document.querySelectorAll('.host:not([hidden])'), (host) => [
  host.querySelector('h2').textContent,
  Array.from(host.querySelectorAll('.gpu:not([hidden]) .name b'), (index) => Number(index.textContent)),
]);
"""


def holder(kind, identity, name, user=None, until=None):
    return {"kind": kind, "id": identity, "name": name, "user": user, "since": None, "until": until}


def serving_host():
    serving = named(gpu("h200", 0, sliced("h200", "3g.71gb@0!", "2g.35gb@4"), serial=2), {0: "chat"})
    serving["devices"][0]["holders"] = [
        holder("process", "4000", "vllm", "svc"),
        holder("container", "ab" * 32, "chat-server"),
        holder("slurm_job", "4711", "serve", "ml", "2026-01-05T21:00:00Z"),
        holder("pod", "0f3c", "prod/chat-0"),
    ]
    serving["settings"] = {"persistence": True, "power_limit_w": 500, "default_power_limit_w": 700}
    serving["devices"][0]["memory_used_mib"], serving["serial"] = 7000, "1652823001234"
    following = gpu("h200", 1, sliced("h200", "7g.141gb@0"), serial=2)
    results = host_results([serving, following, {**gpu("h200", 2, serial=2), "excluded": True}])
    results["_gpu_plan_mig"].update(on_demand={following["pci_address"]: ["1g.18gb", "7g.141gb"]})
    results["_fleet_facts"].update(dead_gpus=[DEAD], last_change=last_change())
    settings = {
        "status": "differs",
        "summary": "GPU 0: power_limit_w 700",
        "actions": [{"gpu": 0, "setting": "power_limit_w", "before": 500, "after": 700}],
        "wanted": {serving["pci_address"]: {"power_limit_w": "default"}},
    }
    add_settings_plan(results, settings)
    return results


def small_fleet():
    drifting = [gpu(A100, 0, sliced(A100, "1g.10gb@0!", "3g.40gb@4"), serial=1), gpu(A100, 1, serial=1)]
    divided = Existing("3g.40gb", 4, frozenset({Part(1, 0), Part(1, 1)}), frozenset())
    crowded = [
        gpu(A100, 0, [*sliced(A100, "2g.20gb@0", "1g.10gb@2"), divided], serial=3),
        named(
            gpu(A100, 1, sliced(A100, "1g.10gb+me@0", *(f"1g.10gb@{n}" for n in range(1, 7))), serial=3), {1: "e" * 24}
        ),
        gpu(A100, 2, [*sliced(A100, "4g.40gb@0"), Existing("2g.20gb", 4, frozenset(), frozenset())], serial=3),
        gpu("rtx-pro-6000", 3, serial=3),
    ]
    crowded[3]["devices"][0].update(busy=None, holders=[holder("process", None, None)])
    nvl = {**gpu("h200", 1, serial=4), "name": "NVIDIA H200 NVL"}
    blocked = host_results([gpu("a30", 0, busy=True, serial=5)], [gpu("a30", 0, sliced("a30", "4g.24gb@0"))])
    blocked["_gpu_plan_mig"].update(status="busy", summary="GPU 0 is held by process 4000.", busy_gpus=[0])
    unmanaged = host_results([gpu("h200", 0, serial=4), nvl])
    unmanaged["_gpu_plan_mig"].update(entries=[])
    blocked["_gpu_plan_mig"].update(warnings=["`mig_layout` is odd."])
    return {
        "node10": serving_host(),
        "node2": host_results(drifting, [gpu(A100, 0, sliced(A100, "1g.10gb@0", "2g.20gb@2"))]),
        "crowded": host_results(crowded),
        "pool-3g-free-2g": unmanaged,
        "stuck": blocked,
        "up": {"_fleet_facts": {"unreachable": True, "msg": "No route to <host>"}},
        "wrong": {"_fleet_facts": {"failed": True, "msg": "No driver. Run `modprobe <nvidia>`."}},
    }


def shown(page):
    return dict(page.execute_script(SHOWN))


def search(page, text):
    """Replace the filter's text in one edit, as pasting does, which is far quicker than typing it."""
    edit = "filter.focus(); filter.select(); document.execCommand('insertText', false, arguments[0])"
    page.execute_script(edit, text)
    return shown(page)


def press(page, *keys):
    """Type wherever the focus is, and return the element that has it afterwards."""
    ActionChains(page).send_keys(*keys).perform()
    return page.switch_to.active_element


def host_card(page, host):
    return page.find_element(By.XPATH, f"//section[.//h2='{host}']")


def open_details(page, host, selector):
    host_card(page, host).find_element(By.CSS_SELECTOR, selector).click()
    return page.find_element(By.ID, "details")
