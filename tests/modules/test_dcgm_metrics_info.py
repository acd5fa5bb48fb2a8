from datetime import datetime

import pytest
from dcgmsim.engine import Engine


@pytest.fixture
def host(make_host):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(1, "1g@0", "3g@4")
    host.start_job(0, memory_mib=512)
    host.start_job(1, start=4, memory_mib=1024)
    return host


@pytest.fixture
def engine(host):
    return Engine.install(host)


@pytest.fixture
def sample(host, engine, run_module):
    return lambda **options: run_module(host, "dcgm_metrics_info", **{"samples": 1, **options})


def by_uuid(result):
    return {row["uuid"]: list(row["readings"].values()) for row in result["samples"]}


def test_one_sample_has_the_default_fields_for_each_gpu_and_slice(host, sample):
    result = sample()
    assert [field["name"] for field in result["fields"]] == ["gr_engine_active", "tensor_active", "dram_active"]
    assert by_uuid(result) == {
        host.uuid(0): [0.25, 0.125, 0.062],
        host.uuid(1): [0.5, 0.25, 0.125],
        host.uuid(1, 0): [0, 0, 0],
        host.uuid(1, 4): [0.5, 0.25, 0.125],
    }


def test_fields_by_any_name_and_null_for_what_mig_lacks(host, sample):
    result = sample(fields="FBUSD, 252 DCGM_FI_DEV_GPU_UTIL,dcgm_fi_prof_pipe_tensor_active,power_usage")
    assert [field["id"] for field in result["fields"]] == [252, 203, 1004, 155]
    assert by_uuid(result)[host.uuid(0)] == [512, 25, 0.125, 61.5]
    assert by_uuid(result)[host.uuid(1, 4)] == [1024, None, 0.25, 61.5]


def test_samples_are_counted_and_spaced(sample):
    rows = sample(samples=20, interval=0.5, gpus=0)["samples"]
    times = [datetime.strptime(row["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() for row in rows]
    assert [later - earlier for earlier, later in zip(times, times[1:])] == pytest.approx([0.5] * 19, abs=0.002)


def test_dcgm_3_leaves_out_whole_gpus_beside_slices_and_we_say_so(host, engine, sample):
    engine.configure(version="3.3.9")
    result = sample(fields=1001)
    assert (by_uuid(result)[host.uuid(0)], by_uuid(result)[host.uuid(1, 4)]) == ([None], [0.5])
    assert "nothing for 0," in result["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": [99999]}, "no field '99999'"),
        ({"fields": "tensor_activ"}, "Close names: tensor_active"),
        ({"fields": []}, "1 to 64 fields"),
        ({"samples": 0}, "`samples`"),
        ({"samples": 1001}, "`samples`"),
        ({"interval": 0}, "`interval`"),
        ({"interval": "nan"}, "`interval`"),
        ({"samples": 1000, "interval": 60}, "at most 3600 seconds"),
    ],
)
def test_a_bad_request_starts_no_sample(engine, sample, options, message):
    result = sample(**options)
    assert result["reason"] == "invalid"
    assert message in result["msg"]
    assert not [call for call in engine.read()["calls"] if call.startswith("dmon -e")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"running": False}, "Start nvidia-dcgm.service"),
        ({"profiling": False}, "Error setting watches"),
        ({"answers": {"dmon -e": [0, "#Entity GRACT\nID"]}}, "cannot read"),
        ({"answers": {"dmon -e": [0, "GPU 0 1 1 1"]}}, "did not print 3 rows"),
        ({"answers": {"discovery -c": [0, "| Instance Hierarchy |"]}}, "Restart nvidia-dcgm.service"),
    ],
)
def test_trouble_is_never_an_empty_success(engine, sample, settings, message):
    engine.configure(**settings)
    assert message in sample()["msg"]


def test_a_field_of_text_is_refused(sample):
    assert "Only numeric fields" in sample(fields="name")["msg"]
