"""advise reads the Prometheus that the playbook `monitoring` set up, before other tests change the hosts."""

import json
import shlex
import time

import pytest
from lab.commands import wait_until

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
