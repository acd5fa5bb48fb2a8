"""mig-parted's config files, from the filter through to the simulated GPUs and back."""

from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleError
from ansible_collections.slicewise.gpu.plugins.filter.from_mig_parted import from_mig_parted
from ansible_collections.slicewise.gpu.plugins.filter.to_mig_parted import to_mig_parted
from mig_checks import converges, counts, refused, succeeds, unchanged

CONFIG = yaml.safe_load((Path(__file__).parent / "files/mig-parted.yaml").read_text())
SPLIT = {"3g.40gb:1c,1c,1c": 1, "2g.20gb": 1, "1g.10gb+me": 1}
ON = {"devices": "all", "mig-enabled": True}


def config_of(*entries):
    return {"version": "v1", "mig-configs": {"only": list(entries)}}


@pytest.fixture
def host(make_host):
    return make_host("a100-80gb", "h100-80gb", "a30", "l40s", "h100-80gb")


@pytest.fixture
def facts(run_module):
    return lambda host: run_module(host, "gpu_facts")["ansible_facts"]["gpus"]


def test_device_filters_and_split_compute_instances(host, run_module):
    host.configure_gpu(4, pci_subsystem_id=0x16C110DE)
    converges(run_module, host, "mig_layout", layout=from_mig_parted(CONFIG, "teaching"))
    assert [counts(host, gpu) for gpu in range(3)] == [SPLIT, SPLIT, {"1g.6gb": 4}]
    assert host.layouts()[3:] == [None, None]
    converges(run_module, host, "mig_layout", layout=from_mig_parted(CONFIG, "off"))
    assert host.layouts() == [None] * 5


def test_indexes_are_host_wide_absent_ones_match_nothing_and_the_last_entry_stays(host, run_module):
    converges(run_module, host, "mig_layout", layout=from_mig_parted(CONFIG, "by-index"))
    assert host.layouts() == [[], ["7g.80gb@0"], ["2g.12gb@0", "2g.12gb@2"], None, None]


def test_a_gpu_without_mig_is_an_error_only_when_named_and_enabled(host, run_module):
    layout = from_mig_parted(config_of({**ON, "devices": [3], "mig-devices": {}}))
    refused(run_module, host, "mig_layout", "invalid", "GPU 3", layout=layout)
    unchanged(run_module, host, "mig_layout", layout=from_mig_parted(config_of({"devices": [3], "mig-enabled": False})))


@pytest.mark.parametrize("device_filter", [0x20B710DE, str(0x20B710DE), " 0x20b710de ", ["0x20B710DE"]])
def test_spellings_of_a_device_filter(host, run_module, device_filter):
    layout = from_mig_parted(config_of({**ON, "device-filter": device_filter, "mig-devices": {}}))
    succeeds(run_module(host, "mig_layout", layout=layout))
    assert host.layouts() == [None, None, [], None, None]


@pytest.mark.parametrize("device_filter", ["0x2335", 0x2335, "0x10DE2335"])
def test_a_device_filter_that_can_never_match_is_refused_with_its_full_form(device_filter):
    config = config_of({**ON, "device-filter": device_filter, "mig-devices": {"1g.18gb": 7}})
    with pytest.raises(AnsibleError, match="0x233510DE"):
        from_mig_parted(config, "only")


@pytest.mark.parametrize("device_filter", ["", []])
def test_an_empty_device_filter_matches_all(host, run_module, device_filter):
    layout = from_mig_parted(config_of({**ON, "device-filter": device_filter, "mig-devices": {}}))
    succeeds(run_module(host, "mig_layout", layout=layout))
    assert host.layouts() == [[], [], [], None, []]


def test_an_entry_that_names_no_device_changes_nothing(host, run_module):
    off = {"devices": "all", "mig-enabled": False}
    layout = from_mig_parted(config_of(off, {**ON, "devices": [], "mig-devices": {}}))
    unchanged(run_module, host, "mig_layout", layout=layout)


def test_a_zero_count_beside_others_converges(make_host, run_module):
    layout = from_mig_parted(config_of({**ON, "mig-devices": {"1g.10gb": 0, "3c.3g.40gb": "2"}}))
    host = make_host("a100-80gb")
    converges(run_module, host, "mig_layout", layout=layout)
    assert counts(host) == {"3g.40gb": 2}


@pytest.mark.parametrize(
    ("config", "label", "word"),
    [
        (CONFIG, "nightly", "teaching"),
        (CONFIG, None, "teaching"),
        ({**CONFIG, "version": "v2"}, "off", "v1"),
        ({**CONFIG, "hooks": {}}, "off", "hooks"),
        ("version: v1", "off", "needs `mig-configs`"),
        (None, "off", "needs `mig-configs`"),
        (config_of(), None, "entry"),
        (config_of({"mig-enabled": False}), None, "devices"),
        (config_of({"devices": "all"}), None, "mig-enabled"),
        (config_of(ON), None, "mig-devices"),
        (config_of({**ON, "mig-device": {}}), None, "mig-device"),
        (config_of({**ON, "mig-devices": {"1g.10gb": -1}}), None, "-1"),
        (config_of({**ON, "mig-devices": {"1g.10gb": 0}}), None, "0"),
        (config_of({**ON, "mig-devices": {"big": 1}}), None, "big"),
        (config_of({**ON, "mig-enabled": False, "mig-devices": {"1g.10gb": 1}}), None, "mig-devices"),
        (config_of({**ON, "devices": ["GPU-1"], "mig-devices": {}}), None, "GPU-1"),
        (config_of({**ON, "device-filter": "A100", "mig-devices": {}}), None, "A100"),
    ],
)
def test_bad_files(config, label, word):
    with pytest.raises(AnsibleError, match=word):
        from_mig_parted(config, label)


def test_facts_become_a_file_that_describes_the_host_without_drift(host, run_module, facts):
    host.seed(0, "3g@0:1c,1c", "3g@4:2c,1c")
    host.seed(1, "1g.10gb+me@6", "2g@0")
    host.seed(2)
    config = to_mig_parted(facts(host))
    assert config == {
        "version": "v1",
        "mig-configs": {
            "current": [
                {"devices": [0], "mig-enabled": True, "mig-devices": {"1c.3g.40gb": 3, "2c.3g.40gb": 1}},
                {"devices": [1], "mig-enabled": True, "mig-devices": {"1g.10gb+me": 1, "2g.20gb": 1}},
                {"devices": [2], "mig-enabled": True, "mig-devices": {}},
                {"devices": [3, 4], "mig-enabled": False},
            ]
        },
    }
    unchanged(run_module, host, "mig_layout", layout=from_mig_parted(yaml.safe_load(yaml.safe_dump(config))))


def test_facts_that_hide_the_slices_are_not_exported_as_an_empty_gpu(host, facts):
    host.seed(0, "7g@0")
    host.configure(privilege="unprivileged")
    with pytest.raises(AnsibleError, match="root"):
        to_mig_parted(facts(host))
