"""mig-parted's config inside the documents that sites keep it in."""

import json

import pytest
import yaml
from ansible.errors import AnsibleError
from ansible_collections.slicewise.gpu.plugins.filter.from_mig_parted import from_mig_parted

HALVES = [{"gpus": "all", "instances": {"3g.40gb": 2}}]


def config(label="halves", count=2):
    entry = {"devices": "all", "mig-enabled": True, "mig-devices": {"3g.40gb": count}}
    return {"version": "v1", "mig-configs": {label: [entry]}}


def config_map(name="lab", **data):
    texts = {key: yaml.safe_dump(value) for key, value in (data or {"config.yaml": config()}).items()}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"data": {"old": config(count=1)}})}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": applied}, "data": texts}


WRAPPED = {
    "ConfigMap": yaml.safe_dump(config_map()),
    "List": json.dumps({"kind": "List", "items": [config_map(), config_map("plugin", a={"version": "v1"})]}),
    "manifests": yaml.safe_dump_all([{"kind": "Namespace"}, None, config_map()]),
    "chart values": yaml.safe_dump({"migManager": {"config": {"data": {"config.yaml": yaml.safe_dump(config())}}}}),
    "values as text": yaml.safe_dump({"spec": {"helm": {"values": yaml.safe_dump(config_map()["data"])}}}),
    "variables": "password: !vault abc\n" + yaml.safe_dump({"mig_config": config()}),
    "cloud-init": yaml.safe_dump({"write_files": [{"path": "/etc/mig.yaml", "content": json.dumps(config())}]}),
    "saved on Windows": "\ufeff" + yaml.safe_dump(config_map()).replace("\n", "\r\n"),
    "odd neighbours": yaml.safe_dump(config_map()) + "---\nmatch: =\nscript: 'grep mig-configs: x && y: {'\n",
    "the same twice": yaml.safe_dump_all([config_map("east"), config_map("west")]),
}


@pytest.mark.parametrize("kind", WRAPPED)
@pytest.mark.parametrize("label", [None, " Halves"])
def test_a_wrapped_config_gives_the_same_layout(kind, label):
    assert from_mig_parted(WRAPPED[kind], label) == HALVES


def test_several_configs_are_named_and_chosen_by_label_or_by_name():
    both = [config_map("east", a=config(), b=config("one", 1)), config_map("west", a=config(count=1))]
    assert from_mig_parted(iter(both), "one")[0]["instances"] == {"3g.40gb": 1}
    assert from_mig_parted(both, "east:halves") == from_mig_parted(both, "east/a : halves") == HALVES
    for label in (None, "halves", "north:halves", "absent"):
        with pytest.raises(AnsibleError, match=r"east/a has halves; east/b has one; west/a has halves\. .* NAME:LABEL"):
            from_mig_parted(both, label)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"data": {"config.yaml": "mig-configs: [}"}}, "config.yaml is not YAML"),
        ("&a [*a, {mig-configs: 1, version: v1}]", "a mapping from labels"),
        ("[" * 40 + "{mig-configs: 1}" + "]" * 40, "levels deep"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(document, cause):
    with pytest.raises(AnsibleError, match=cause):
        from_mig_parted(document)
