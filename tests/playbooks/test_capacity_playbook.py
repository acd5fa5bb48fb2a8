"""The capacity playbook on simulated hosts, and apply with the file that it writes."""

import json
from collections import Counter

import yaml

CAPACITY = "slicewise.gpu.capacity"
SEVEN = [f"1g@{start}" for start in range(7)]
STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}
SETTINGS = {"mig_services": [], "mig_persist": False}


def published(run):
    return json.loads(run.output.split("RUN:")[1])["gpu_capacity_plan"]


def writes(fleet, action):
    return {
        name: [(write["gpu"], write["start"]) for write in host.journal() if write["action"] == action]
        for name, host in fleet.hosts.items()
    }


def test_apply_does_exactly_what_capacity_planned(fleet, make_host):
    full = fleet.add("full", make_host("a100-80gb", "a100-80gb", "l40s", "a100-80gb", "a100-80gb"), **SETTINGS)
    full.seed(0, *SEVEN)
    full.start_job(0, start=5)
    full.seed(1, "4g@0:2c,1c", "1g@4", "1g@5")
    full.start_job(1, start=0, ci=0)
    full.seed(4)
    fleet.variables["full"]["mig_protect"] = [full.uuid(4), full.uuid(1, start=4)]
    # The file has to win over host_vars, which outranks an inventory file's own variables.
    (fleet.folder / "host_vars").mkdir()
    (fleet.folder / "host_vars" / "full.yml").write_text("mig_layout: all-disabled\n")
    spare = fleet.add("007", make_host("h200", "h200"), mig_allow_split=[1], **SETTINGS)
    drifted = fleet.add("drifted", make_host("a30"), mig_layout="all-disabled", **SETTINGS)
    drifted.seed(0, "2g@0", "2g@2")
    fleet.add("broken", make_host("a100-80gb"), mig_allow_split=True).set_driver("mismatched")
    before = {name: host.layouts() for name, host in fleet.hosts.items()}

    run = fleet.play(CAPACITY, "-e", "mig_demand='{3g: 3, 2g: 2, 1g: 5}'", env=STATS, gpu_capacity_file=" ")

    assert run.returncode == 0, run.output
    assert not any(host.journal() for host in fleet.hosts.values())
    assert not any(counts["changed"] for counts in run.recap.values())
    plan, file = published(run), fleet.folder / "gpu-capacity.yml"
    assert (plan["destroyed"], plan["left_out"]) == (4, ["broken"])
    for note in ("counts on full, drifted as they are now", "broken: broken. broken: ", "add these entries"):
        assert note in run.output and note in file.read_text()
    hosts = yaml.safe_load(file.read_text())["gpu_capacity"]["hosts"]
    assert {name: variables["mig_layout_override"] for name, variables in hosts.items()} == plan["layouts"]
    assert "# GPU 0: destroy 1g.10gb at 0, 1g.10gb at 1, 1g.10gb at 2, 1g.10gb at 3; create 3g" in file.read_text()

    assert [len(plan["layouts"][name]) for name in ("full", "007")] == [1, 1]

    # The site partitions two other GPUs before the file is applied. Only the first is in the inventory's layout.
    full.seed(3, "2g@0")
    spare.seed(0, "7g@0")
    before["full"][3] = full.layout(3)
    applied = fleet.play("slicewise.gpu.apply", "-i", str(file), gpu_hosts="gpu_capacity", gpu_serial=2)

    assert applied.returncode == 0, applied.output
    assert writes(fleet, "destroy_gi") == {"full": [(0, n) for n in range(4)], "007": [], "drifted": [], "broken": []}
    assert len(writes(fleet, "destroy_ci")["full"]) == 4
    assert full.layouts()[1:] == before["full"][1:] and len(spare.layout(0)) == 1 and not drifted.journal()
    sizes = Counter(part[:2] for host in (full, spare, drifted) for layout in host.layouts() for part in layout or ())
    assert (sizes["3g"], sizes["2g"], sizes["1g"]) == (3, 3, 5)

    again = fleet.play(CAPACITY, gpu_hosts="full,007", mig_demand={"3g": 3})
    assert again.returncode == 0 and "meets the demand as it is" in again.output
    assert yaml.safe_load(file.read_text()) == {"gpu_capacity": {"hosts": {}}}
    assert "# GPU 0: destroy" in (fleet.folder / "gpu-capacity.yml.bak").read_text()


def test_a_shortfall_fails_the_run_is_published_and_writes_nothing(fleet, host, make_host):
    fleet.add("rootless", make_host("a30", privilege="unprivileged"), mig_allow_split="{{ unknown }}")
    fleet.add("node", host, mig_demand={"3g.40gb": 3}).seed(0, "1g@0")
    host.start_job(0, start=0)
    run = fleet.play(CAPACITY, env=STATS)
    assert run.returncode == 2
    assert "3g.40gb is short by 2. This much would fit: {3g.40gb: 1}" in run.output
    assert "rootless: GPU 0" in run.output and "become: true" in run.output
    assert (published(run)["short"], published(run)["fits"]) == ({"3g.40gb": 2}, {"3g.40gb": 1})
    assert not (fleet.folder / "gpu-capacity.yml").exists()


def test_a_variable_that_cannot_be_evaluated_is_named_with_its_host(fleet, host):
    fleet.add("node", host, mig_demand={"1g": 1}, mig_protect="{{ misspelt }}")
    run = fleet.play(CAPACITY)
    # Before 2.19 the text stays as it is, and is refused as no UUID.
    assert "`mig_protect` of node cannot be evaluated" in run.output or "`protect` holds" in run.output
    assert run.returncode == 2 and not (fleet.folder / "gpu-capacity.yml").exists()


def test_the_filters_take_hostvars(fleet, host):
    fleet.add("node", host).seed(0, "3g@0", "3g@4")
    host.start_job(0, start=0, name="{{ 6 * 7 }}")
    answers = {
        "plan": "{{ hostvars | slicewise.gpu.fit_capacity({'1g': 1}) }}",
        "idle": "{{ hostvars | slicewise.gpu.gpu_query(\"[?starts_with(profile, '3g') && !busy].uuid\") }}",
        "job": "{{ hostvars | slicewise.gpu.gpu_query('[0].gpu_processes[0]') }}",
    }
    save = {"content": "{{ {'plan': plan, 'idle': idle, 'job': job} | to_json }}", "dest": f"{fleet.folder}/out.json"}
    run = fleet.play([{"slicewise.gpu.gpu_facts": {}}, {"set_fact": answers}, {"copy": save}])
    assert run.returncode == 0, run.output
    out = json.loads((fleet.folder / "out.json").read_text())
    assert (out["plan"]["destroyed"], list(out["plan"]["layouts"])) == (1, ["node"])
    assert (out["idle"], out["job"]) == ([host.uuid(0, start=4)], "{{ 6 * 7 }}")


def test_a_gpu_that_follows_demand_is_neither_counted_on_nor_changed(fleet, make_host):
    layout = [{"gpus": [0], "on_demand": ["1g", "3g"]}]
    host = fleet.add("node", make_host("a100-80gb", "a100-80gb"), mig_layout=layout, **SETTINGS)
    host.seed(0, "3g@0")
    host.seed(1, *SEVEN)
    (fixed,) = published(fleet.play(CAPACITY, env=STATS, mig_demand={"3g": 1}))["layouts"]["node"]
    assert {"profile": "3g.40gb", "start": 4} in fixed["instances"]
    assert len(fixed["instances"]) == 5
