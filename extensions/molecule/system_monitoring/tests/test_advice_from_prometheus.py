"""advise reads the Prometheus that the playbook `monitoring` set up, before other tests change the hosts."""

import json
import shlex
import time

import pytest
from lab.commands import wait_until
from lab.forward import Forward

# advise takes one point for each minute.
SEEN_AT_WORK = "min_over_time(gpu_device:idle{host='gpu1', gpu='1'}[2m:1m]) == 0"


def count(server, expression):
    command = ["curl", "-fsSG", "--data-urlencode", f"query={expression}", "http://127.0.0.1:9090/api/v1/query"]
    return len(json.loads(server.output(shlex.join(command)))["data"]["result"])


def test_hosts_without_a_queue_get_their_hours_and_idle_slices(lab, tmp_path):
    host, began = lab["gpu1"], time.time()
    held = next(one for one in host.simulator.gpus()[1]["instances"] if one["start"] == 2)
    job = host.simulator.start_job(1, 2, memory_mib=1024)
    try:
        wait_until(lambda: count(lab["server"], SEEN_AT_WORK) == 1, "a whole minute in Prometheus", timeout=180)
        run = lab.playbook("slicewise.gpu.advise", variables={"gpu_hosts": "gpu1,amd1", "gpu_advise_dir": tmp_path})
    finally:
        host.simulator.end_job(job)

    data = json.loads((tmp_path / "advice.json").read_text())
    assert (data["prometheus"]["hosts"], data["history"], data["advice"]) == (["amd1", "gpu1"], None, None)
    idle = [one for one in data["usage"]["idle"] if one["profile"] == "1g.10gb"]
    others = {f"GPU 1 slice {one['id']}" for one in host.simulator.gpus()[1]["instances"] if one["id"] != held["id"]}
    assert {one["device"] for one in idle} == others
    assert all(began - 3600 < one["since"] < time.time() for one in idle)
    profiles = {row["name"]: row for row in data["usage"]["by_profile"]}
    # The stand-in's load is a job's memory over 2048 MiB, and AMD's two partitions have 0 and 0.6.
    assert 0 < profiles["1g.10gb"]["used"] <= profiles["1g.10gb"]["given"] * 0.5 / 7 + 0.0001
    assert profiles["dpx"]["used"] / profiles["dpx"]["given"] == pytest.approx(0.3, abs=0.01)
    assert "gpu_advise_jobs" in run.output
    assert not any(counts["changed"] for counts in run.recap.values())


def past(now):
    """Two and a half days of the rules' series, as OpenMetrics. Each slice has a load for each age in hours."""
    slices = {
        "1": lambda age: 0,
        "2": lambda age: 0.5 if age > 30 else 0,
        "3": lambda age: None if 40 < age < 45 else 0,  # Nobody knows what it did then.
        "4": lambda age: 1 if age > 2 else 0,
    }
    for series in ("info", "idle", "utilization:ratio"):
        for number, load_at in slices.items():
            for minute in range(60 * 60, -10, -2):
                load, name = load_at(minute / 60), "old" if minute > 600 else "new"
                labels = f'host="gpu1",gpu_vendor="nvidia",gpu="1",slice="{number}",profile="1g.10gb",name="{name}"'
                value = {"info": 1, "idle": int(load == 0)}.get(series, load)
                if load is not None:
                    yield f"gpu_device:{series}{{{labels}}} {value} {now - 60 * minute}\n"
    yield "# EOF\n"


def test_days_of_a_prometheus_of_the_site_s_own_add_up_across_a_rename_and_a_gap(lab, tmp_path):
    host, now = lab["amd1"], int(time.time())
    host.write("/tmp/past.txt", "".join(past(now)))
    host.run("promtool tsdb create-blocks-from openmetrics --max-block-duration=200h /tmp/past.txt /tmp/past")
    options = "--config.file=/dev/null --storage.tsdb.path=/tmp/past --web.listen-address=:9091"
    host.run(f"systemd-run --unit=past prometheus {options}")
    try:
        wait_until(lambda: not host.run("curl -f 127.0.0.1:9091/-/ready", check=False).returncode, "Prometheus")
        url = f"http://127.0.0.1:{Forward(host, 9091, 'past').port}"
        variables = {"gpu_hosts": "gpu1", "gpu_advise_prometheus": url, "gpu_advise_dir": tmp_path}
        lab.playbook("slicewise.gpu.advise", variables=variables, environment={"no_proxy": "127.0.0.1"})
    finally:
        host.run("systemctl stop past")

    usage = json.loads((tmp_path / "advice.json").read_text())["usage"]
    assert (7 * usage["total"]["given"], 7 * usage["total"]["used"]) == pytest.approx((235, 15 + 58), abs=0.5)
    assert [(one["device"], round((now - one["since"]) / 3600), one["at_least"]) for one in usage["idle"]] == [
        ("GPU 1 slice 1 (new)", 60, True),
        ("GPU 1 slice 3 (new)", 40, True),
        ("GPU 1 slice 2 (new)", 30, False),
    ]
