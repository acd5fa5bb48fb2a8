"""The fleet as the playbook `monitoring` left it. The tests run in order, and the later ones change the hosts."""

import json
import re
import shlex
from pathlib import Path

import pytest
import release_cases
from dcgmsim.engine import Engine
from lab.commands import wait_until
from lab.lab import REPOSITORY_URL

FOLDER = "/opt/slicewise/monitoring"
PASSWORD = "c0rrect $horse 'battery'"
MIB = 2**20


def get(server, url, *options):
    return json.loads(server.output(shlex.join(["curl", "-fsSG", *options, url])))


def query(server, expression):
    answer = get(server, "http://127.0.0.1:9090/api/v1/query", "--data-urlencode", f"query={expression}")
    return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]


def total(server, expression):
    return sum(value for _labels, value in query(server, expression))


def grafana(server, path, password=PASSWORD):
    return get(server, f"http://127.0.0.1:3000/api/{path}", "--user", f"admin:{password}")


def shown(server, panel, **chosen):
    """What a panel shows, by legend, with the dashboard's variables at "All" unless chosen."""
    (target,) = panel["targets"]
    expression = re.sub(r"\$(\w+)", lambda match: chosen.get(match[1], ".*"), target["expr"])
    values = {}
    for labels, value in query(server, expression):
        legend = target.get("legendFormat", "")
        for name in re.findall(r"{{(\w+)}}", legend):
            legend = legend.replace(f"{{{{{name}}}}}", labels.get(name, ""))
        assert legend.strip() not in values, f"two series of {panel['title']} are called {legend!r}"
        values[legend.strip()] = value
    return values


def slice_legends(host, gpu):
    """By position."""
    instances = host.simulator.gpus()[gpu]["instances"]
    return {each["start"]: f"{host.name} nvidia {gpu} {each['profile']} {each['id']}" for each in instances}


def wait_for_legend(server, legend):
    panels = grafana(server, "dashboards/uid/slicewise-gpu")["dashboard"]["panels"]
    (panel,) = (panel for panel in panels if panel["title"] == "Slice memory")
    wait_until(lambda: list(shown(server, panel, host="server")) == [legend], f"the legend {legend}")


def named_7g(name):
    return {"gpus": [0], "model": "*H100*", "instances": [{"profile": "7g", "name": name}]}


def scraped_slices(host):
    scrape = host.output("curl -fsS http://127.0.0.1:9400/metrics")
    return sorted(re.findall(r'^DCGM_FI_PROF_GR_ENGINE_ACTIVE.*GPU_I_PROFILE="(.*?)"', scrape, re.MULTILINE))


@pytest.fixture
def jobs(lab):
    """The stand-in's load is a job's memory over 2048 MiB; tensor activity is half of that and DRAM a quarter."""
    wanted = [("gpu1", 0, None, 1536), ("gpu1", 1, 2, 1024), ("server", 0, 4, 2048)]
    started = [
        (lab[name], lab[name].simulator.start_job(gpu, start, memory_mib=memory)) for name, gpu, start, memory in wanted
    ]
    used = "gpu_device:memory_used:bytes{gpu_vendor='nvidia'}"
    wait_until(lambda: total(lab["server"], used) == 4608 * MIB, "Prometheus to see the jobs")
    yield
    for host, pid in started:
        host.simulator.end_job(pid)


def expected_panels(lab):
    small, mixed = slice_legends(lab["gpu1"], 1), slice_legends(lab["server"], 0)
    mixed[4] += " chat"
    idle = dict.fromkeys([*small.values(), *mixed.values()], 0)
    load = {**idle, "gpu1 nvidia 0 whole": 0.75, small[2]: 0.5, mixed[4]: 1}
    # One busy slice of seven, and a busy 3g beside an idle 1g.
    gpu_load = {"gpu1 nvidia 0": 0.75, "gpu1 nvidia 1": 0.5 / 7, "server nvidia 0": 3 / 4}
    amd_memory = {"amd1 amd 0 whole": 4096, "amd1 amd 1 dpx 0": 284, "amd1 amd 1 dpx 1": 8192}
    gpus = [*gpu_load, "amd1 amd 0", "amd1 amd 1"]
    engines = [Engine(lab[name].simulator) for name in ("gpu1", "server")]
    nvidia_mib = sum(
        entity["readings"][251] + entity["readings"][252]
        for engine in engines
        for entity in engine.entities()
        if entity["kind"] == "GPU_I" or (entity["place"] == 0 and engine is engines[0])
    )

    def times(values, factor):
        return {name: value * factor for name, value in values.items()}

    return {
        "GPUs": {"": 5},
        "Slices": {"": 11},
        "Fleet utilisation": {"": (sum(gpu_load.values()) + 0.8 + 0.3) / 5},
        "Fleet memory": {"": (4608 + 12572) / (nvidia_mib + 2 * 196592)},
        "Total power": {"": 250 + 100 + 200 + 500 + 300},
        "Hottest GPU": {"": 70},
        "Exporters down": {"": 0},
        "Alerts firing": {"": 0},
        "Idle slices by profile": {"whole": 0, "1g.10gb": 7, "3g.40gb": 0, "dpx": 1},
        "All slices by profile": {"whole": 2, "1g.10gb": 8, "3g.40gb": 1, "dpx": 2},
        "Host utilisation": {"gpu1": (0.75 + 0.5 / 7) / 2, "server": 0.75, "amd1": 0.55},
        "Host memory": times({"gpu1": 2560, "server": 2048, "amd1": 12572}, MIB),
        "Host power": {"gpu1": 350, "server": 200, "amd1": 800},
        "Host temperature": {"gpu1": 61, "server": 50, "amd1": 70},
        "GPU utilisation": {**gpu_load, "amd1 amd 0": 0.8, "amd1 amd 1": 0.3},
        "GPU tensor activity": times(gpu_load, 1 / 2),
        "GPU DRAM activity": {**times(gpu_load, 1 / 4), "amd1 amd 0": 0.2, "amd1 amd 1": 0.1},
        "GPU memory": times(dict(zip(gpus, (1536, 1024, 2048, 4096, 8476))), MIB),
        "GPU power": dict(zip(gpus, (250, 100, 200, 500, 300))),
        "GPU temperature": dict(zip(gpus, (61, 45, 50, 70, 55))),
        "Slice utilisation": {**load, **dict(zip(amd_memory, (0.8, 0, 0.6)))},
        "Slice memory": times({**times(load, 2048), **amd_memory}, MIB),
        "Slice tensor activity": times(load, 1 / 2),
        "Slice DRAM activity": {**times(load, 1 / 4), "amd1 amd 0 whole": 0.2},
    }


def test_every_dashboard_query_gives_the_right_numbers(lab, jobs):
    server = lab["server"]
    assert [source["url"] for source in grafana(server, "datasources")] == ["http://127.0.0.1:9090"]
    dashboard = grafana(server, "dashboards/uid/slicewise-gpu")["dashboard"]
    panels = {panel["title"]: panel for panel in dashboard["panels"] if panel["type"] != "row"}
    expected = expected_panels(lab)
    assert panels.keys() == expected.keys()
    for title, panel in panels.items():
        assert shown(server, panel) == pytest.approx(expected[title]), title

    assert list(shown(server, panels["Slice memory"], host="server", profile="3g.40gb")) == [
        f"{slice_legends(server, 0)[4]} chat"
    ]
    choices = {}
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found = query(server, re.sub(r"\$\w+", ".*", selector.replace("$host", "server")))
        choices[variable["name"]] = {labels[label] for labels, _value in found}
    assert choices == {
        "host": {"gpu1", "server", "amd1"},
        "gpu": {"0"},
        "profile": {"1g.10gb", "3g.40gb"},
        "slice": {legend.split()[-1] for legend in slice_legends(server, 0).values()},
    }


def test_each_alert_fires_and_resolves(lab):
    server, cases = lab["server"], Path(__file__).with_name("rules_test.yml").read_text()
    server.write("/tmp/rules/test.yml", cases)
    server.run(f"cp {FOLDER}/prometheus/rules/* /tmp/rules && cd /tmp/rules && promtool check rules *ing.yml [al]*.yml")
    server.write("/tmp/rules/releases.json", json.dumps(release_cases.document()))
    server.run("cd /tmp/rules && promtool test rules test.yml releases.json")
    assert set(re.findall(r"alert: (\w+)", server.read("/tmp/rules/alerts.yml"))) == set(
        re.findall(r"alertname: (\w+)\n", cases)
    )


def test_packages_and_containers_are_as_asked(lab):
    listing = "dpkg-query -W -f '${Package} ' 'datacenter-gpu-manager*' | xargs dpkg-query -l | awk '/^ii/ {print $2}'"
    assert lab["server"].output(listing).split() == ["datacenter-gpu-manager"]
    assert [name.removeprefix("datacenter-gpu-manager-") for name in lab["gpu1"].output(listing).split()] == [
        *("4-core", "4-cuda13", "4-proprietary", "exporter")
    ]
    (container,) = json.loads(lab["server"].output("docker inspect slicewise-dcgm-exporter"))
    assert [name.removeprefix("CAP_") for name in container["HostConfig"]["CapAdd"]] == ["SYS_ADMIN"]
    assert container["HostConfig"]["DeviceRequests"][0]["Count"] == -1


def test_only_ssh_and_the_exporter_listen_beyond_loopback(lab):
    addresses = [line.split()[3] for line in lab["server"].output("ss -Hltn").splitlines()]
    assert {address.rpartition(":")[2] for address in addresses if not address.startswith("127.")} == {"22", "9400"}


def test_apply_refreshes_groups_exporters_and_the_plan_with_no_switch(lab):
    gpu1, server = lab["gpu1"], lab["server"]
    layout = [{"gpus": [1], "optional": True, "instances": {"3g": 2}}, named_7g("large")]
    lab.playbook("slicewise.gpu.apply", limit="gpu1,server", variables={"mig_layout": layout})
    assert (scraped_slices(gpu1), scraped_slices(server)) == (["3g.40gb", "3g.40gb"], ["7g.80gb"])
    assert Engine(gpu1.simulator).groups() == [("everything", {0, (1, 0), (1, 4)})]
    for metric in ("gpu:planned_slices:count", "gpu:slices:count{gpu_vendor='nvidia'}"):
        wait_until(lambda metric=metric: total(server, metric) == 3, f"{metric} to follow")
    wait_for_legend(server, f"{slice_legends(server, 0)[0]} large")


def test_a_rename_reaches_the_dashboard_with_no_write_restart_or_alert(lab):
    server = lab["server"]
    before = server.simulator.journal(), server.unit("nvidia-dcgm-exporter")["InvocationID"]
    lab.playbook("slicewise.gpu.apply", limit="server", variables={"mig_layout": [named_7g("1e3")]})
    wait_for_legend(server, f"{slice_legends(server, 0)[0]} 1e3")
    assert (server.simulator.journal(), server.unit("nvidia-dcgm-exporter")["InvocationID"]) == before
    assert query(server, "ALERTS{host='server'}") == []


def test_a_repartition_while_the_exporter_runs_is_drift_and_apply_mends_it(lab):
    host = lab["gpu1"]
    host.simulator.seed(1, "4g@0", "2g@4")
    assert scraped_slices(host) == ["3g.40gb", "3g.40gb"]
    variables = {"gpu_dcgm": True, "mig_layout": [{"gpus": [1], "instances": {"4g": 1, "2g": 1}}]}
    run = lab.playbook("slicewise.gpu.apply", limit="gpu1", variables=variables)
    assert "restart the exporter" in run.output
    assert scraped_slices(host) == ["2g.20gb", "4g.40gb"]


def test_a_reboot_brings_back_groups_and_exporter(lab):
    host = lab["gpu1"]
    host.reboot()
    assert Engine(host.simulator).groups() == [("everything", {0, (1, 0), (1, 4)})]
    wait_until(lambda: "2g.20gb" in host.run("curl -s 127.0.0.1:9400/metrics", check=False).stdout, "the exporter")


def test_an_exporter_that_exits_after_its_first_answer_fails_the_play_with_its_log(lab):
    Engine(lab["gpu1"].simulator).configure(exporter_dies_with="CacheManager Init Failed. Error: -17")
    lab["gpu1"].simulator.seed(1, "7g@0")
    output = lab.playbook("refresh.yml", fails=True).output
    assert "The exporter exited after it started" in output
    assert "CacheManager Init Failed. Error: -17" in output


def test_a_new_password_is_never_logged_and_the_data_and_a_lost_host_stay(lab):
    server, new = lab["server"], "an0ther-s3cret"
    lab["gpu1"].destroy()
    server.run(f"docker compose --file {FOLDER}/compose.yml down --timeout 1")
    run = lab.playbook("server.yml", "-vvv", "--diff", variables={"monitoring_grafana_password": new})
    assert grafana(server, "user", new) == {"login": "admin"}
    for text in (run.output, server.output("journalctl --no-pager; docker inspect $(docker ps -q)")):
        assert new not in text
        assert "c0rrect" not in text
    assert server.run(f"sudo -u tester cat {FOLDER}/secrets/grafana_password", check=False).returncode != 0
    assert total(server, "max_over_time(sum(gpu:power:watts)[1h:5s])") == 1350
    assert [value for _labels, value in query(server, "up{host='gpu1'}")] == [0]


def test_a_held_package_lock_is_waited_for_and_a_bad_field_fails_with_the_log(lab):
    (host,) = lab.renew("gpu1")
    assert lab.playbook("role.yml", "--check").recap["gpu1"]["changed"] > 0
    assert host.output("ls /etc/apt/sources.list.d /etc/systemd/system | grep -c 'slicewise\\|dcgm' || true") == "0"

    # As on a host that has its driver from there. A second entry with another key would break apt.
    site = f"{REPOSITORY_URL}/cuda/debian13/$(uname -m | sed s/aarch64/sbsa/)"
    host.run(f"curl -fsS {site}/gpgkey >/opt/cuda.asc")
    host.run(f'echo "deb [signed-by=/opt/cuda.asc] {site}/ /" >/etc/apt/sources.list.d/cuda.list')
    lock = "open('/var/lib/dpkg/lock-frontend', 'w')"
    hold = f"import fcntl, signal; lock = {lock}; fcntl.lockf(lock, fcntl.LOCK_EX); signal.pause()"
    host.run(shlex.join(["systemd-run", "--unit=holder", "python3", "-c", hold]))
    run = lab.start_playbook("role.yml", variables={"dcgm_exporter_extra_fields": "DCGM_FI_NO_SUCH_FIELD"})
    wait_until(lambda: "FAILED - RETRYING" in run.output or run.returncode is not None, "apt to meet the lock")
    assert (run.returncode, host.active("holder")) == (None, ["holder"])
    host.run("systemctl stop holder")
    assert run.wait().returncode != 0
    assert host.output("ls /etc/apt/sources.list.d") == "cuda.list"
    assert host.active("nvidia-dcgm") == ["nvidia-dcgm"]
    assert "unknown ExporterCounter field 'DCGM_FI_NO_SUCH_FIELD'" in run.output
