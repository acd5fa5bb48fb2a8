"""The report's drawing and files, on made-up facts."""

import csv
import io
import json
import random

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._report.bars import present_bar, wanted_bar
from brute_force import Existing, Part
from fleet_facts import add_settings_plan, gpu, host_results, last_change, named, random_contents, report_of, sliced
from gpusim import MIG_MODELS, MODELS

A100 = "a100-80gb"


def cells(drawing):
    return [(cell.state, cell.label, cell.width) for cell in drawing]


def table(results):
    return list(csv.DictReader(io.StringIO(report_of(results)["devices.csv"], newline="")))


@pytest.mark.parametrize("model", MIG_MODELS)
def test_a_bar_is_as_wide_as_its_card_and_shows_each_device_once(model):
    rng = random.Random(model)
    for __ in range(20):
        entry = gpu(model, 0, random_contents(rng, model, odd=0.3))
        drawing = present_bar(entry)
        assert sum(cell.width for cell in drawing) == pytest.approx(MODELS[model].units)
        assert [(cell.label, cell.state == "busy") for cell in drawing if cell.state in ("idle", "busy")] == [
            (device["profile"], device["busy"]) for device in entry["devices"]
        ]


def test_a_gap_is_free_only_where_the_driver_has_room(make_host, run_module):
    host = make_host(A100, A100)
    host.seed(0, *(f"1g@{start}" for start in range(7)))
    host.seed(1, "1g@0", "3g@4")
    full, partial = map(present_bar, run_module(host, "gpu_facts")["ansible_facts"]["gpus"])
    assert cells(full)[-1] == ("unusable", "unusable", 1)
    assert cells(partial)[1] == ("free", "free", 3)
    assert sorted(partial[1].room) == ["1g.10gb", "1g.10gb+me", "1g.20gb", "2g.20gb"]


def test_compute_instances_share_their_instance():
    entry = gpu(A100, 0, [Existing("4g.40gb", 0, frozenset({Part(2, 0), Part(1, 2)}), frozenset({Part(1, 2)}))])
    assert cells(present_bar(entry))[:3] == [
        ("busy", "1c.4g.40gb", 1),
        ("idle", "2c.4g.40gb", 2),
        ("empty", "empty 4g.40gb", 1),
    ]


def test_what_is_not_known_is_never_drawn_as_idle_or_free():
    unlisted = gpu("l40s", 0)
    unlisted["devices"][0]["busy"] = None
    unread = {**gpu(A100, 1, []), "devices": None, "processes": None}
    unread["mig"].update(instances=None, profiles=None)
    assert [cell.state for entry in (unlisted, unread) for cell in present_bar(entry)] == ["unknown", "unknown"]
    totals = json.loads(report_of({"a": host_results([unlisted, unread])})["report.json"])["totals"]
    assert (totals["gpus"], totals["devices"], totals["idle"], totals["busy"]) == (2, 1, 0, 0)


def test_a_change_of_mode_is_drawn():
    silent, enabled = gpu(A100, 2), gpu(A100, 2, [])
    silent["mig"]["profiles"] = enabled["mig"]["profiles"] = None
    results = host_results(
        [gpu(A100, 0, []), gpu(A100, 1), silent], [gpu(A100, 0), gpu(A100, 1, sliced(A100, "7g.80gb@0")), enabled]
    )
    gpus = json.loads(report_of({"a": results})["report.json"])["hosts"][0]["gpus"]
    assert [[cell.label[:9] for cell in wanted_bar(entry)] for entry in gpus] == [
        ["whole GPU"],
        ["7g.80gb"],
        ["MIG on; t"],
    ]


def test_the_csv_keeps_hosts_and_gpus_that_have_no_device():
    away = {"_fleet_facts": {"unreachable": True, "msg": "No route\r\nto host"}}
    rows = table({"empty": host_results([gpu(A100, 0, [])]), "cpu": host_results([]), "away": away})
    assert [(row["host"], row["status"], row["gpu"], row["summary"]) for row in rows] == [
        ("away", "unreachable", "", "No route to host"),
        ("cpu", "converged", "", ""),
        ("empty", "converged", "0", ""),
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", '="a,b"\n'])
def test_names_are_no_formulas_in_the_csv_and_unchanged_in_the_json(name):
    entry = gpu("l40s", 0, busy=True)
    entry["processes"][0]["name"] = name
    (row,) = table({name: host_results([entry])})
    assert (row["host"], row["gpu_processes"]) == (f"'{name}", f"'{name} (4000)")
    (host,) = json.loads(report_of({name: host_results([entry])})["report.json"])["hosts"]
    assert host["name"] == host["gpus"][0]["processes"][0]["name"] == name


def test_facts_from_a_cache_do_not_hide_an_unreachable_host():
    cached = {"ansible_facts": {"gpus": [gpu(A100, 0)]}, "_fleet_facts": {"unreachable": True, "msg": "down"}}
    totals = json.loads(report_of({"a": cached})["report.json"])["totals"]
    assert (totals["unreachable"], totals["gpus"]) == (["a"], 0)


def test_an_excluded_gpus_devices_are_not_counted_as_idle():
    gpus = [gpu("a30", 0), {**gpu("a30", 1), "excluded": True}]
    totals = json.loads(report_of({"node": host_results(gpus)})["report.json"])["totals"]
    assert (totals["gpus"], totals["idle"]) == (2, 1)


def reported(results):
    return json.loads(report_of({"node": results})["report.json"])["hosts"][0]


def test_changes_name_slices_only_where_their_gpu_instance_stays():
    halves = Existing("4g.40gb", 0, frozenset({Part(2, 0), Part(2, 2)}), frozenset())
    present = [
        gpu(A100, 0, sliced(A100, "4g.40gb@0", "3g.40gb@4")),
        gpu(A100, 1),
        gpu(A100, 2, sliced(A100, "7g.80gb@0")),
    ]
    planned = [gpu(A100, 0, [halves, *sliced(A100, "1g.10gb@4", "1g.10gb@5")]), gpu(A100, 1, [halves]), gpu(A100, 2)]
    assert [entry["changes"] for entry in reported(host_results(present, planned))["gpus"]] == [
        [
            "destroy 1 slice (4g.40gb)",
            "destroy 1 GPU instance (3g.40gb)",
            "create 2 slices (2 x 2c.4g.40gb)",
            "create 2 GPU instances (2 x 1g.10gb)",
        ],
        ["turn MIG on", "create 1 GPU instance (4g.40gb)"],
        ["destroy 1 GPU instance (7g.80gb)", "turn MIG off"],
    ]


def test_a_change_of_names_alone_is_drift_of_its_gpu():
    contents = sliced(A100, "1g.10gb@0", "1g.10gb@1", "1g.10gb@2", "3g.40gb@4")
    present = named(gpu(A100, 0, contents), {0: "old", 1: "gone", 2: "same"})
    planned = named(gpu(A100, 0, contents), {0: "new", 2: "same", 4: "chat"})
    renamed, other = reported(host_results([present, gpu(A100, 1)], [planned, gpu(A100, 1)]))["gpus"]
    assert renamed["changes"] == [
        "rename the slice old to new",
        "take the name gone off its slice",
        "give the name chat to a 3g.40gb slice",
    ]
    assert [cell.name for cell in wanted_bar(renamed) if cell.state == "kept"] == ["new", None, "same", "chat"]
    assert (other["wanted"], other["changes"]) == (None, [])


def test_drift_that_belongs_to_no_gpu_is_the_hosts():
    results = host_results([gpu(A100, 0)])
    results["_gpu_plan_mig"].update(status="differs", drift=["boot", "services"])
    sentence = "Apply would update the boot unit of MIG and start the services that were left stopped."
    assert sentence in report_of({"node": results})["index.html"]


def test_the_csv_keeps_its_released_columns_first():
    (row,) = table({"node": host_results([gpu("l40s", 0, busy=True)])})
    assert ",".join(row).startswith(
        "host,status,vendor,gpu,model,profile,size,state,memory_mib,uuid,selector,render_node,gpu_uuid,pci_address,"
        "driver_version,gpu_processes,wanted,summary,name,"
    )
    assert (row["holders"], row["excluded"]) == ("process 4000 (python)", "false")


def read(host, run_module, **options):
    """What the fleet role registers for a simulated host with a layout."""
    plan = run_module(host, "mig_plan", layout="all-disabled", persist=False, **options)
    return {"_fleet_facts": run_module(host, "gpu_facts", **options), "_gpu_plan_mig": plan}


@pytest.mark.parametrize(
    ("cards", "excluded", "status"),
    [(3, False, "broken"), (3, True, "converged"), (1, False, "broken"), (1, True, "broken")],
)
def test_a_dead_gpu_has_a_row_in_every_file(make_host, run_module, cards, excluded, status):
    host, index = make_host(*["a30"] * cards), cards // 2
    addresses = [card["pci_address"] for card in host.gpus()]
    host.configure_gpu(index, lost=True)
    results = read(host, run_module, exclude=[addresses[index]] * excluded)

    found, rows = reported(results), table({"node": results})
    page = report_of({"node": results})["index.html"].split("<main>")[1].split("</main>")[0]

    assert (found["status"], found["warnings"]) == (status, [])
    assert [entry["pci_address"] for entry in found["gpus"]] == [row["pci_address"] for row in rows] == addresses
    assert [entry["index"] for entry in found["gpus"] if entry["dead"]] == [index]
    assert (rows[index]["state"], rows[index]["excluded"]) == ("dead", str(excluded).lower())
    assert "fallen off the bus" in rows[index]["gpu_error"]
    assert f"<p>{addresses[index]}</p>" in page and "No GPUs" not in page


def test_serial_numbers_and_memory_in_use_reach_the_csv(host, run_module):
    host.start_job(0, memory_mib=700)
    results = read(host, run_module)
    (row,) = table({"node": results})
    assert (row["serial"], row["memory_used_mib"]) == (
        results["_fleet_facts"]["ansible_facts"]["gpus"][0]["serial"],
        "700",
    )


@pytest.mark.parametrize("records", [[], ["mig"]])
def test_a_host_of_which_nothing_is_wanted_is_unmanaged(records):
    results = host_results([gpu(A100, 0)])
    results["_gpu_plan_mig"].update(entries=[], records=records)
    found = reported(results)
    assert (found["status"], found["obstacle"], len(found["warnings"])) == ("unmanaged", None, len(records))
    add_settings_plan(results, {"status": "converged", "summary": "no drift", "entries": [{"persistence": True}]})
    assert reported(results)["status"] == "converged"


@pytest.mark.parametrize("status", ["converged", "differs", "busy"])
def test_a_plans_refusal_is_the_hosts_obstacle(status):
    results = host_results([gpu(A100, 0)])
    results["_gpu_plan_mig"].update(status=status, refusal="A rival unit is enabled.")
    assert reported(results)["status"] != "converged"
    assert "A rival unit is enabled." in report_of({"node": results})["index.html"]


def test_a_change_that_never_ended_is_shown_with_its_way_back():
    results = host_results([gpu(A100, 0)])
    results["_fleet_facts"]["last_change"] = last_change(ended=None, outcome="interrupted", user=None, controller=None)
    change = reported(results)["last_change"]
    assert (change["began"], change["ended"]) == ("2026-01-02T03:00:00+00:00", None)
    assert change["undo"].endswith(f"-e gpu_hosts=node -e gpu_rollback_run={change['run']}")
    assert "Last change: 2026-01-02 03:00 UTC, apply, not finished." in report_of({"node": results})["index.html"]
    assert table({"node": results})[0]["last_run"] == change["run"]
