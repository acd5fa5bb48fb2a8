import csv

import pytest
from dcgmsim.engine import Engine


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_fleet_goes_into_one_file_and_a_failed_host_fails_the_run(fleet, make_host):
    Engine.install(fleet.add("stopped", make_host("a100-80gb")), running=False)
    fleet.add("cpu", make_host()).set_driver("absent")
    sliced, whole = fleet.add("=sliced", make_host("a100-80gb")), fleet.add("whole", make_host("l40s"))
    sliced.seed(0, "3g@4")
    sliced.start_job(0, start=4, memory_mib=1024)
    Engine.install(sliced)
    Engine.install(whole, version="3.3.9")

    run = fleet.play("slicewise.gpu.metrics", gpu_metrics_samples="2", gpu_metrics_fields="", gpu_metrics_interval="")

    assert run.returncode != 0
    assert [host for host, counts in run.recap.items() if counts["failed"]] == ["stopped"], run.output
    rows = rows_of(fleet.folder / "gpu-metrics.csv")
    assert ",".join(rows[0]) == "time,host,gpu,slice,profile,uuid,gr_engine_active,tensor_active,dram_active"
    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
    assert sorted(list(row.values())[1:] for row in rows) == sorted(
        2
        * [
            ["'=sliced", "0", "", "", sliced.uuid(0), "0.5", "0.25", "0.125"],
            ["'=sliced", "0", "0:0", "3g.40gb", sliced.uuid(0, 4), "0.5", "0.25", "0.125"],
            ["whole", "0", "", "", whole.uuid(0), "0.0", "0.0", "0.0"],
        ]
    )


def test_no_samples_never_replace_a_file(fleet, make_host):
    fleet.add("cpu", make_host()).set_driver("absent")
    (fleet.folder / "old.csv").write_text("kept")
    run = fleet.play("slicewise.gpu.metrics", gpu_metrics_file="old.csv")
    assert run.returncode != 0
    assert "No host with an NVIDIA GPU" in run.output
    assert (fleet.folder / "old.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("options", "said"), [([], "The samples are in"), (["--check"], "Check mode: nothing was written to")]
)
def test_the_progress_callback_names_the_file_and_no_changed_host(fleet, make_host, options, said):
    Engine.install(fleet.add("n1", make_host("a30")))
    file = fleet.folder / "gpu-metrics.csv"

    run = fleet.play("slicewise.gpu.metrics", *options, env={"ANSIBLE_STDOUT_CALLBACK": "slicewise.gpu.progress"})

    assert run.returncode == 0 and run.output.splitlines()[-2:] == [f"n1: {said} {file}", "1 unchanged: n1"], run.output
    assert file.exists() == (not options)
