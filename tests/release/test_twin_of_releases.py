"""A twin is made from the report of every release."""

from twins import Twin


def test_a_released_report_is_mirrored(release, fleet, host, tmp_path):
    host.seed(0, "3g@4:2c,1c", "1g@0")
    host.start_job(0, start=4, ci=1)
    fleet.add("node", host)
    run = fleet.play("slicewise.gpu.report", env={"ANSIBLE_COLLECTIONS_PATH": release})
    assert run.returncode == 0, run.output

    twin = Twin(tmp_path, tmp_path / "gpu-report/report.json").host("node")

    assert twin.layouts() == [["1g.10gb@0", "3g.40gb@4:2c,1c"]]
    assert twin.uuid(0, 4, 1) == host.uuid(0, 4, 1)
    assert [(job["gi"], job["ci"]) for job in twin.jobs()] == [(job["gi"], job["ci"]) for job in host.jobs()]
