import json

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError, Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.monitoring import files


def update(folder, hosts, keep, check_mode):
    return files.update({"path": folder, "hosts": hosts, "keep": keep}, check_mode)


def host(name, **found):
    return {"name": name, "address": f"{name}.test", "nvidia_port": 9400, "amd_port": 5000, **found}


def scraped(folder):
    return [entry["targets"][0] for entry in json.loads((folder / "prometheus/targets.json").read_text())]


def planned(folder):
    (group,) = json.loads((folder / "prometheus/rules/layout.yml").read_text())["groups"]
    return {(rule["labels"]["host"], rule["labels"]["gpu"]): rule["expr"] for rule in group["rules"]}


@pytest.fixture
def folder(tmp_path):
    hosts = [
        host("both", vendors=["amd", "nvidia"], amd_exporter=True, slices={"0": 7, "1": 0}),
        host("cpu", vendors=[]),
        host("plain-amd", vendors=["amd"]),
    ]
    assert update(tmp_path, hosts, ["both", "cpu", "plain-amd"], check_mode=False)["warnings"] == []
    return tmp_path


def test_only_exporters_that_exist_are_targets(folder):
    assert scraped(folder) == ["both.test:5000", "both.test:9400"]
    assert planned(folder) == {("both", "0"): "vector(7)"}


@pytest.mark.parametrize("news", [[], [host("both"), host("cpu")]])
def test_a_host_that_is_down_or_left_out_stays_as_it_was(folder, news):
    assert not update(folder, news, ["both", "cpu", "plain-amd"], check_mode=False)["changed"]


def test_a_host_that_left_the_inventory_is_dropped(folder):
    update(folder, [], ["cpu"], check_mode=False)
    assert (scraped(folder), planned(folder)) == ([], {})


def test_an_empty_address_is_not_scraped(folder):
    update(folder, [host("both", address=" ")], ["both"], check_mode=False)
    assert scraped(folder) == []


def test_a_host_that_was_never_seen_counts_as_nvidia(tmp_path):
    result = update(tmp_path, [host("new", address="2001:db8::1")], ["new"], check_mode=False)
    assert scraped(tmp_path) == ["[2001:db8::1]:9400"]
    assert "new" in result["warnings"][0]


def test_a_repartition_updates_known_hosts_only(folder):
    news = [{"name": "both", "slices": {"0": 2}}, {"name": "stranger", "slices": {"0": 1}}]
    update(folder, news, None, check_mode=False)
    assert planned(folder) == {("both", "0"): "vector(2)"}
    assert len(scraped(folder)) == 2


def test_nothing_is_written_in_check_mode_or_where_the_role_never_ran(tmp_path):
    assert update(tmp_path, [host("new")], ["new"], check_mode=True)["changed"]
    assert not update(tmp_path, [host("new")], None, check_mode=False)["changed"]
    assert list(tmp_path.iterdir()) == []


def test_a_bad_address_changes_nothing(folder):
    with pytest.raises(Invalid, match="monitoring_address"):
        update(folder, [host("both", address="node:22")], ["both"], check_mode=False)
    assert len(scraped(folder)) == 2


def test_a_newer_record_is_refused(folder):
    (folder / "hosts.json").write_text('{"version": 2}')
    with pytest.raises(DriverError, match="version 2"):
        update(folder, [], [], check_mode=False)


def test_names_stay_until_there_is_news_of_them(folder):
    def names():
        (group,) = json.loads((folder / "prometheus/rules/layout.yml").read_text())["groups"]
        return [rule["labels"] for rule in group["rules"] if rule["record"] == "gpu_device:name"]

    update(folder, [{"name": "both", "names": [{"name": "chat", "gpu": 0, "gpu_instance_id": 2}]}], None, False)
    update(folder, [host("both")], ["both"], check_mode=False)
    assert names() == [{"host": "both", "gpu": "0", "slice": "2", "name": "chat"}]
    update(folder, [{"name": "both", "names": []}], None, check_mode=False)
    assert names() == []
