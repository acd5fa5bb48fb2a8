"""The module gpu_settings, judged by the simulator's settings and journal."""

import json

import pytest
from gpusim.workloads import KINDS, occupy

FACTORY = {"persistence": True, "power_limit_w": 400, "compute_mode": "default", "ecc": True, "ecc_pending": True}
EVERYTHING = {"persistence": True, "power_limit_w": 250, "compute_mode": "exclusive_process", "ecc": False}


@pytest.fixture
def two(make_host):
    return make_host("a100-80gb", "a100-80gb")


def converges(run_module, host, settings, **options):
    """Check mode predicts the run and writes nothing, and a second run has nothing to do."""
    host.clear_journal()
    predicted = run_module(host, "gpu_settings", settings=settings, check=True, diff=True, **options)
    assert host.journal() == []
    result = run_module(host, "gpu_settings", settings=settings, diff=True, **options)
    assert not result.get("failed"), result
    assert {key: predicted[key] for key in ("changed", "actions", "diff")}.items() <= result.items()
    assert len(host.journal()) == len(result["actions"])
    assert not run_module(host, "gpu_settings", settings=settings, **options)["changed"]
    assert len(host.journal()) == len(result["actions"])
    return result


def refused(run_module, host, settings, reason, words):
    host.clear_journal()
    result = run_module(host, "gpu_settings", settings=settings)
    assert (result.get("reason"), host.journal()) == (reason, [])
    assert words in result["msg"]


def test_the_last_match_decides_each_key_and_the_rest_is_left_alone(make_host, run_module):
    host = make_host("a100-80gb", "h200", "l40s")
    host.configure_gpu(2, compute_mode="prohibited")
    before = host.settings()
    settings = [{"power_limit_w": 300}, {"model": "*H200*", "power_limit_w": "default", "compute_mode": "prohibited"}]
    result = converges(run_module, host, settings)
    found = [(one["power_limit_w"], one["compute_mode"]) for one in host.settings()]
    assert found == [(300, "default"), (700, "prohibited"), (300, "prohibited")]
    converges(run_module, host, result["previous_settings"])
    assert host.settings() == before


def test_values_as_people_type_them(host, run_module):
    typed = {" Persistence": "Enabled", "POWER_LIMIT_W": "262.50 W\n", "compute_mode": "Exclusive Process", "ecc": "1"}
    converges(run_module, host, typed)
    assert host.settings() == [{**FACTORY, "power_limit_w": 262.5, "compute_mode": "exclusive_process"}]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            [{"persistence": False}, {"gpus": [1], "power_limit_w": 401}],
            "GPU 1 (NVIDIA A100-SXM4-80GB) takes a power_limit_w from 100 to 400, not 401",
        ),
        ({"power_limit_w": 99.9}, "from 100 to 400"),
        ({"power_limit_w": -5}, "number of watts"),
        ({"power_limit_w": True}, "number of watts"),
        ({"power_limit_w": None}, "number of watts"),
        ({"power_limit": 300}, "unknown key 'power_limit'"),
        ({"compute_mode": "exclusive_thread"}, "one of default, prohibited, exclusive_process"),
        ({"gpus": [0]}, "at least one of"),
        ({"gpus": [7], "ecc": True}, "no GPU 7"),
        ("300", "must be a map"),
        ([{"ecc": True}] * 513, "the limit is 512"),
        ({"persistence": False, "power_limit_w": 300}, "Add `persistence: true`"),
    ],
)
def test_a_wrong_request_writes_nothing(two, run_module, settings, words):
    refused(run_module, two, settings, "invalid", words)


def test_what_a_card_lacks_is_refused_by_name(two, run_module):
    two.configure_gpu(1, ecc=-1, power_limit_mw=-1)
    refused(run_module, two, {"ecc": False}, "invalid", "GPU 1 (NVIDIA A100-SXM4-80GB) has no setting ecc")
    refused(run_module, two, {"power_limit_w": "default"}, "invalid", "has no setting power_limit_w")


def test_under_mig_only_the_compute_mode_is_refused(host, run_module):
    host.seed(0, "3g@0")
    refused(run_module, host, EVERYTHING, "invalid", "has no compute_mode exclusive_process while MIG is on")
    converges(run_module, host, {**EVERYTHING, "compute_mode": "default"})


def test_a_power_limit_needs_persistence_to_last(host, run_module):
    host.run_persistenced(False)
    refused(run_module, host, {"power_limit_w": 300}, "invalid", "persistence is off")
    converges(run_module, host, {"power_limit_w": 300, "persistence": True})
    assert [entry["action"] for entry in host.journal()] == ["set_persistence", "set_power_limit"]
    assert host.settings()[0]["power_limit_w"] == 300
    refused(run_module, host, {"persistence": False}, "invalid", "would lose its power_limit_w")


@pytest.mark.parametrize("fails", [False, True])
def test_the_sites_own_settings_outlast_the_reset_for_a_mode(host, run_module, fails):
    host.configure_gpu(0, power_cap_mw=250_000, compute_mode="exclusive_process")
    host.inject("fail" if fails else "none", write=2)
    assert run_module(host, "mig_layout", layout="all-7g")["failed"] == fails
    assert host.settings() == [{**FACTORY, "power_limit_w": 250, "compute_mode": "exclusive_process"}]


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_stricter_compute_mode_minds_a_job(two, run_module, kind):
    two.configure_gpu(1, compute_mode="exclusive_process")
    occupy(two, kind, 1)
    refused(run_module, two, {"power_limit_w": 300, "compute_mode": "prohibited"}, "busy", "trainer")
    converges(
        run_module,
        two,
        [{"power_limit_w": 300, "compute_mode": "default"}, {"gpus": [0], "compute_mode": "prohibited"}],
    )


def test_ecc_waits_for_a_reboot_and_can_be_taken_back(host, run_module):
    assert converges(run_module, host, {"ecc": False})["reboot_required"]
    assert host.settings() == [{**FACTORY, "ecc_pending": False}]
    assert not converges(run_module, host, {"ecc": True})["reboot_required"]
    assert host.settings() == [FACTORY]


@pytest.mark.parametrize("fault", ["fail", "fail_after", "no_effect"])
def test_a_failure_at_any_write_is_undone(two, run_module, fault):
    two.run_persistenced(False)
    before = two.settings()
    for write in range(1, 9):
        two.inject(fault, write=write)
        result = run_module(two, "gpu_settings", settings=EVERYTHING)
        assert (result["failed"], result["undone"], two.settings()) == (True, True, before), write


def test_a_failed_undo_says_what_is_left_and_a_kill_is_healed(two, run_module):
    two.inject("fail_from", write=2)
    result = run_module(two, "gpu_settings", settings={"power_limit_w": 300})
    assert result["left"] == ["set power_limit_w to 400 on GPU 0 (NVIDIA A100-SXM4-80GB)"]
    two.inject("kill_after", write=2)
    assert run_module(two, "gpu_settings", settings=EVERYTHING)["failed"]
    converges(run_module, two, EVERYTHING)
    assert [one["compute_mode"] for one in two.settings()] == ["exclusive_process"] * 2


def test_an_excluded_gpu_is_left_alone(two, run_module):
    converges(run_module, two, {"power_limit_w": 300}, exclude=[0])
    assert [one["power_limit_w"] for one in two.settings()] == [400, 300]


def test_the_facts_and_adopt_have_the_settings(two, run_module):
    assert "gpu_settings" not in run_module(two, "adopt_info", given={})["variables"]
    converges(run_module, two, [{"gpus": [1], "power_limit_w": 300}])
    facts = run_module(two, "gpu_facts")["ansible_facts"]["gpus"][1]["settings"]
    assert facts == {**FACTORY, "power_limit_w": 300, "default_power_limit_w": 400, "power_limit_range_w": [100, 400]}
    adopted = run_module(two, "adopt_info", given={})["variables"]["gpu_settings"]
    assert json.dumps(adopted) == '[{"gpus": [1], "persistence": true, "power_limit_w": 300}]'
