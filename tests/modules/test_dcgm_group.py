import pytest
from dcgmsim.engine import Engine


@pytest.fixture
def host(make_host):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(1, "1g@0", "1g.20gb@2", "3g@4:2c,1c")
    return host


@pytest.fixture
def engine(host):
    return Engine.install(host)


@pytest.fixture
def group(host, engine, run_module):
    return lambda name="team", **options: run_module(host, "dcgm_group", name=name, **options)


@pytest.mark.parametrize("version", ["3.3.9", "4.6.0"])
def test_a_group_is_made_once_and_deleted_once(engine, group, version):
    engine.configure(version=version)
    made, again = group(), group()
    assert engine.groups() == [("team", {0, 1})]
    assert (made["changed"], again["changed"], made["id"], again["id"]) == (True, False, 2, 2)
    assert [group(state="absent")["changed"], group(state="absent")["changed"]] == [True, False]
    assert engine.groups() == []


@pytest.mark.parametrize(
    ("options", "members"),
    [
        ({"gpus": "0000:11:00.0"}, {1}),
        ({"devices": "all"}, {0, (1, 0), (1, 2), (1, 4, 0), (1, 4, 1)}),
        ({"gpus": [1], "devices": ["1g"]}, {(1, 0)}),
        ({"devices": " MIG 1G.20GB, 0\n"}, {0, (1, 2)}),
        ({"devices": ["3g.40gb"]}, {(1, 4, 0), (1, 4, 1)}),
        ({"devices": ["2c.3g.40gb", 1]}, {1, (1, 4, 0)}),
    ],
)
def test_members_are_named_as_in_the_other_modules(engine, group, options, members):
    assert not group(**options)["failed"]
    assert engine.groups() == [("team", members)]


def test_selectors_and_uuids_are_those_of_the_facts(host, engine, group, run_module):
    devices = run_module(host, "gpu_facts")["ansible_facts"]["gpus"][1]["devices"]
    selector = next(device["selector"] for device in devices if device["uuid"] == host.uuid(1, 2))
    group(devices=[selector, host.uuid(1, 0).upper()])
    assert engine.groups() == [("team", {(1, 0), (1, 2)})]


def test_a_group_follows_a_repartition_and_keeps_its_id(host, engine, group):
    group(gpus=1, devices="all")
    host.seed(1, "4g@0", "3g@4")
    result = group(gpus=1, devices="all")
    assert engine.groups() == [("team", {(1, 0), (1, 4)})]
    assert result["id"] == 2


def test_duplicates_go_and_other_groups_and_switches_stay(engine, group):
    groups = {"3": ("team", [["Switch", 12]]), "4": ("other", [["GPU", 1]]), "10": ("team", [["GPU", 0]])}
    engine.configure(groups={number: {"name": name, "members": held} for number, (name, held) in groups.items()})
    group(gpus=0)
    assert engine.read()["groups"] == {
        "3": {"name": "team", "members": [["Switch", 12], ["GPU", 0]]},
        "4": {"name": "other", "members": [["GPU", 1]]},
    }


def test_check_mode_predicts_the_run(engine, group):
    group(gpus=0)
    predicted = group(gpus=1, check=True, diff=True)
    assert engine.groups() == [("team", {0})]
    assert predicted["diff"] == {"before": "team:\n  GPU 0\n", "after": "team:\n  GPU 1\n"}
    assert predicted == group(gpus=1, diff=True)


def test_a_name_stays_text(engine, group):
    name = "größe | $(x), 'y' with a group ID of 9"
    assert [group(name)["changed"], group(name)["changed"]] == [True, False]
    assert engine.groups() == [(name, {0, 1})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpus": 5}, "no GPU 5"),
        ({"devices": "1:9"}, "(1g.20gb)"),
        ({"devices": "7g"}, "No device matches '7g'"),
        ({"gpus": 0, "devices": "1:0"}, "No device matches"),
        ({"devices": [62]}, "1:2 without quotes"),
        ({"devices": []}, "`devices` must hold"),
        ({"name": " "}, "name must be"),
        ({"name": "-d"}, "dash"),
        ({"name": "two\nlines"}, "one line"),
        ({"name": "DCGM_ALL_SUPPORTED_GPUS", "state": "absent"}, "DCGM's own"),
    ],
)
def test_a_bad_request_never_reaches_dcgm(engine, group, options, message):
    result = group(**options)
    assert result["reason"] == "invalid"
    assert message in result["msg"]
    assert engine.read()["calls"] == []


@pytest.mark.parametrize("before", [[], [("team", {1})]])
def test_a_failed_add_is_undone(engine, group, before):
    if before:
        group(gpus=1)
    engine.configure(most_members=2)
    assert "Unable to perform add" in group(devices="all")["msg"]
    assert engine.groups() == before


def test_success_is_read_back(engine, group):
    group(gpus=0)
    engine.configure(answers={"group -g 2 -a": [0, "Add to group operation successful."]})
    assert "did not add GPU 1" in group()["msg"]


def test_a_stopped_engine_is_an_error_even_for_absent(engine, group):
    engine.configure(running=False)
    assert "Start nvidia-dcgm.service" in group(state="absent")["msg"]
