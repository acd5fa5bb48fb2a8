"""A twin's hosts give the facts that the report has."""

import json

import pytest
from fleet_facts import report_of
from gpusim import MIG_MODELS, workloads
from gpusim.twin import command
from twins import Twin, write_report

MIRRORED = ("index", "uuid", "name", "pci_address", "pci_id", "pci_subsystem_id", "minor", "memory_total_mib")


@pytest.fixture
def facts(run_module):
    return lambda host, **options: run_module(host, "gpu_facts", **options)["ansible_facts"]["gpus"]


@pytest.fixture
def twin_of(tmp_path):
    return lambda gpus: Twin(tmp_path, write_report(tmp_path / "report.json", node=gpus)).host("node")


def essence(gpus):
    return [
        {
            **{key: gpu[key] for key in (*MIRRORED, "mig", "settings", "driver_version")},
            "devices": [{**device, "holders": None, "memory_used_mib": None} for device in gpu["devices"]],
        }
        for gpu in gpus
    ]


@pytest.mark.parametrize("is_known", [True, False])
def test_every_model_is_mirrored_and_an_unknown_one_is_built_from_its_profiles(make_host, facts, twin_of, is_known):
    real = make_host(*MIG_MODELS, "l40s")
    for gpu in range(len(MIG_MODELS)):
        real.seed(gpu, "2g@0:1c,1c")
        if not is_known:
            real.configure_gpu(gpu, name=f"NVIDIA Future {gpu}")
    gpus = facts(real)

    assert essence(facts(twin_of(gpus))) == essence(gpus)


@pytest.mark.parametrize("driver", ["", "r470"])
def test_ids_addresses_settings_names_and_work_are_mirrored(make_host, run_module, facts, twin_of, driver):
    real = make_host("a100-80gb", "h200", "l40s", "a30", driver=driver, newest_first=True, fresh_uuids=True)
    real.configure_gpu(0, id_twist=1, pci_domain=9, pci_slot=3, minor=5, power_min_mw=150000, power_max_mw=450000)
    real.configure_gpu(2, power_cap_mw=200000, compute_mode="exclusive_process", ecc_pending=0)
    real.set_mode(3, False, pending=True)
    layout = [{"gpus": [0], "instances": [{"profile": "3g", "name": "chat"}, {"profile": "1g", "count": 3}]}]
    assert run_module(real, "mig_layout", layout=layout, services=[])["changed"]
    real.seed(1, "3g@4:none", "2g@0", "1g@2")
    workloads.occupy(real, "slurm_job", 1, 2)
    real.start_job(2, name="trainer")
    gpus = facts(real)

    mirrored = facts(twin_of(gpus))

    assert essence(mirrored) == essence(gpus)
    assert mirrored[0]["pci_address"] == "0009:07:03.0"
    assert mirrored[0]["settings"]["power_limit_range_w"] == [150, 450]
    assert "chat" in [device["name"] for device in mirrored[0]["devices"]]
    assert {device["profile"]: device["busy"] for device in mirrored[1]["devices"]} == {"2g.35gb": 0, "1g.18gb": 1}
    assert mirrored[2]["devices"][0]["holders"][0]["name"] == "trainer"


def test_a_new_instance_does_not_take_the_id_of_a_mirrored_one(host, run_module, facts, twin_of):
    host.configure_gpu(0, id_twist=1)
    host.seed(0, "3g@0")
    twin = twin_of(facts(host))

    run_module(twin, "mig_layout", layout={"3g": 2}, services=[])

    assert twin.layout(0) == ["3g.40gb@0", "3g.40gb@4"]
    assert twin.uuid(0, 0) == host.uuid(0, 0)


def test_cards_after_a_lost_one_keep_their_indexes(make_host, facts, twin_of):
    real = make_host("a30", "a30")
    real.configure_gpu(0, lost=True)

    assert [(gpu["index"], gpu["uuid"]) for gpu in facts(twin_of(facts(real)))] == [(1, real.uuid(1))]


@pytest.mark.parametrize("cards", [1, 2])
def test_a_dead_card_keeps_its_address(make_host, run_module, twin_of, cards):
    real = make_host(*["a30"] * cards)
    real.configure_gpu(cards - 1, lost=True)
    found = run_module(real, "gpu_facts")
    report = json.loads(report_of({"node": {"_fleet_facts": found}})["report.json"])

    assert run_module(twin_of(report["hosts"][0]["gpus"]), "gpu_facts")["dead_gpus"] == found["dead_gpus"]


def test_a_model_with_no_profiles_is_refused_by_name_unless_it_is_known(make_host, facts, twin_of, tmp_path):
    gpus = facts(make_host("h200", no_profiles_while_off=True))
    with pytest.raises(ValueError, match=r"node, GPU 0 \(NVIDIA Z9\): the simulator does not know this model"):
        twin_of([{**gpus[0], "name": "NVIDIA Z9"}])
    assert not (tmp_path / "the twin").exists()

    twin = twin_of(gpus)
    twin.seed(0, "7g@0")
    assert twin.layout(0) == ["7g.141gb@0"]


def test_amd_gpus_and_the_controller_are_named_as_left_out(host, facts, tmp_path):
    amd = {"vendor": "amd", "index": 0}
    twin = Twin(tmp_path, write_report(tmp_path / "report.json", mixed=[*facts(host), amd], red=[amd], localhost=[]))

    assert (
        "the AMD GPUs of mixed hosts: mixed\n  hosts with only AMD GPUs: red\n  the controller: localhost" in twin.said
    )
    assert "red:" not in twin.inventory().read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_as_windows_saves_it_and_a_name_that_is_a_path(host, facts, tmp_path, encoding):
    report = write_report(tmp_path / "report.json", **{"../up": facts(host)})
    report.write_text(report.read_text() + "\r\n", encoding=encoding)

    assert Twin(tmp_path, tmp_path).host("%2E.%2Fup").uuid(0) == host.uuid(0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("host,uuid\n", "is not JSON"),
        ("[]", "lacks the version or the hosts"),
        (json.dumps({"version": 2, "hosts": []}), "format version 2"),
        (json.dumps({"version": 1, "hosts": []}), "at least one host"),
        (json.dumps({"version": 1, "hosts": [{"name": "n1"}]}), "n1: the report's entry is damaged"),
    ],
)
def test_what_is_no_report(simulator, tmp_path, capsys, content, cause):
    (tmp_path / "report.json").write_text(content)

    with pytest.raises(SystemExit, match="1"):
        command.main([str(tmp_path / "report.json"), str(tmp_path / "twin")])

    assert cause in capsys.readouterr().err


def test_only_an_earlier_twin_is_replaced_and_edits_are_kept(host, facts, tmp_path):
    report = write_report(tmp_path / "report.json", node=facts(host))
    with pytest.raises(FileExistsError, match="is no twin"):
        command.make_twin(report, tmp_path)

    Twin(tmp_path, report).host("node").seed(0, "7g@0")
    twin = Twin(tmp_path, report)
    assert twin.host("node").layout(0) is None
    assert not list(twin.place.glob("*.bak"))

    twin.inventory().write_text("edited")
    Twin(tmp_path, report)
    assert (twin.place / "inventory.yml.1.bak").read_text() == "edited"
