import json

import pytest
from dcgmsim.engine import Engine


@pytest.fixture
def host(make_host):
    return make_host("a100-80gb", "a100-80gb")


@pytest.fixture
def engine(host):
    return Engine.install(host)


def diagnostics_run(engine):
    return [call for call in engine.read()["calls"] if call.startswith("diag")]


def test_entities_groups_and_fields(host, engine, run_module):
    host.seed(1, "1g@0", "3g@4:none")
    result = run_module(host, "dcgm_info")
    described = {entity["entity"]: (entity["gpu"], entity["uuid"], entity["profile"]) for entity in result["entities"]}
    assert described == {
        "GPU 0": (0, host.uuid(0), None),
        "GPU 1": (1, host.uuid(1), None),
        "GPU_I 7": (1, None, "3g.40gb"),
        "GPU_I 8": (1, host.uuid(1, 0), "1g.10gb"),
        "GPU_CI 7": (1, host.uuid(1, 0), "1g.10gb"),
    }
    assert result["version"] == "4.6.0"
    assert result["groups"][0] == {"id": 0, "name": "DCGM_ALL_SUPPORTED_GPUS", "entities": ["GPU 0", "GPU 1"]}
    assert result["profiling_fields"][0] == {"id": 1001, "name": "gr_engine_active", "gpus": [0, 1]}
    assert result["health"]["status"] == "unwatched"
    assert not engine.read()["watched"]
    assert diagnostics_run(engine) == []


def test_bad_health_is_a_result(host, engine, run_module):
    engine.configure(watched=True, profiling=False, incidents=[["GPU", 1, "PCIe system", "Warning", "Many\nreplays"]])
    result = run_module(host, "dcgm_info")
    incident = {"entity": "GPU 1", "system": "PCIe system", "status": "warning", "message": "Many replays"}
    assert result["health"] == {"status": "warning", "incidents": [incident]}
    assert result["profiling_fields"] == []


@pytest.mark.parametrize("version", ["3.3.9", "4.6.0"])
def test_diagnostics_name_the_failing_test(host, engine, run_module, version):
    engine.configure(version=version, failing_test="memory")
    found = run_module(host, "dcgm_info", diagnostics=2, gpus=1)["diagnostics"]
    assert found["status"] == "fail"
    assert found["tests"] == [
        {"entity": "GPU 1", "name": "software", "status": "pass", "messages": []},
        {"entity": "GPU 1", "name": "memory", "status": "fail", "messages": ["A memory mismatch was detected"]},
    ]


def test_a_partitioned_gpu_skips_diagnostics_and_is_no_fault(host, engine, run_module):
    host.seed(1, "3g@4")
    result = run_module(host, "dcgm_info", diagnostics=1, gpus=0)
    assert (result["failed"], result["diagnostics"]["status"]) == (False, "skipped")
    assert "GPU 1" in result["diagnostics"]["reason"]
    assert diagnostics_run(engine) == []


def test_dcgms_own_refusal_of_mig_is_a_skip(host, engine, run_module):
    engine.configure(answers={"diag": [226, "GPU 1's MIG configuration is incompatible with the diagnostic."]})
    assert run_module(host, "dcgm_info", diagnostics=1)["diagnostics"]["status"] == "skipped"


def test_diagnostics_do_not_compete_with_jobs_or_run_in_check_mode(host, engine, run_module):
    host.start_job(0, name="train")
    assert "train" in run_module(host, "dcgm_info", diagnostics=3)["diagnostics"]["reason"]
    assert "check mode" in run_module(host, "dcgm_info", diagnostics=1, check=True)["diagnostics"]["reason"]
    assert diagnostics_run(engine) == []
    assert run_module(host, "dcgm_info", diagnostics=3, gpus=1)["diagnostics"]["status"] == "pass"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"running": False}, "Start nvidia-dcgm.service"),
        ({"answers": {"discovery -c": [0, "<hierarchy/>"]}}, "cannot read: '<hierarchy/>'"),
        ({"answers": {"health": [253, "Error: Unable to check health watches."]}}, "status 253"),
        ({"answers": {"diag": [226, json.dumps({"DCGM Diagnostic": {"runtime_error": "No plugins"}})]}}, "No plugins"),
    ],
)
def test_trouble_is_a_clear_error(host, engine, run_module, settings, message):
    engine.configure(**settings)
    result = run_module(host, "dcgm_info", diagnostics=1)
    assert result["reason"] == "driver"
    assert message in result["msg"]


def test_a_host_without_dcgm(host, run_module):
    assert "dcgmi is not installed" in run_module(host, "dcgm_info")["msg"]


@pytest.mark.parametrize(
    ("exit_status", "result", "status", "reason"),
    [
        (226, {"status": "Pass", "warnings": [{"warning": "Little memory, as MIG is enabled"}]}, "warn", None),
        (226, {"status": "Skip"}, "warn", "status 226"),
        (205, {"status": "Pass"}, "fail", "isolate"),
        (0, {"status": "Fail"}, "fail", None),
    ],
)
def test_complete_diagnostics_are_returned_whatever_the_exit_status(
    host, engine, run_module, exit_status, result, status, reason
):
    tests = [{"name": "memory", "results": [{"entity_group": "GPU", "entity_id": 0, **result}]}]
    report = json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": tests}]}})
    engine.configure(answers={"diag": [exit_status, report]})
    found = run_module(host, "dcgm_info", diagnostics=1)["diagnostics"]
    assert found["status"] == status
    assert reason in found["reason"] if reason else found["reason"] is None
    assert found["tests"][0]["messages"] == [entry["warning"] for entry in result.get("warnings", [])]
