import json

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.containers import daemon_json

NVIDIA = {"args": [], "path": "nvidia-container-runtime"}


@pytest.fixture
def converged(tmp_path):
    def converge(content, default_runtime=False, cdi_feature=False):
        path = tmp_path / "daemon.json"
        path.write_bytes(content)
        settings = daemon_json.read_settings(path)
        wanted = daemon_json.merged(settings, daemon_json.additions(settings, default_runtime, cdi_feature))
        assert daemon_json.additions(wanted, default_runtime, cdi_feature) == {}
        return json.loads(daemon_json.encoded(wanted))

    return converge


@pytest.mark.parametrize("content", [b"", b" \r\n", b"{}", b"\xef\xbb\xbf{\r\n}\r\n", b'{"runtimes": null}'])
def test_blank_files_get_the_runtime(converged, content):
    assert converged(content) == {"runtimes": {"nvidia": NVIDIA}}


def test_other_keys_stay_in_their_order(converged):
    site = {"mtu": 9000, "runtimes": {"kata": {"path": "k"}}, "features": {"buildkit": False}, "labels": ["räck=1"]}
    result = converged(json.dumps(site, ensure_ascii=False).encode(), default_runtime=True, cdi_feature=True)
    assert list(result.items()) == [
        ("mtu", 9000),
        ("runtimes", {"kata": {"path": "k"}, "nvidia": NVIDIA}),
        ("features", {"buildkit": False, "cdi": True}),
        ("labels", ["räck=1"]),
        ("default-runtime", "nvidia"),
    ]


def test_the_sites_own_choices_stay(converged):
    site = {"runtimes": {"nvidia": {"path": "/opt/runtime"}}, "features": {"cdi": False}, "default-runtime": "crun"}
    assert converged(json.dumps(site).encode(), cdi_feature=True) == site


@pytest.mark.parametrize(
    ("content", "finding"),
    [
        (b'{"debug": true,}', "line 1 column"),
        (b"// note\n{}", "line 1 column 1"),
        (b"[]", "not a JSON object"),
        (b'{"runtimes": ["nvidia"]}', '"runtimes" is not a JSON object'),
        (b'{"dns": ["a"], "dns": ["b"]}', '"dns" appears twice'),
        (b'{"labels": ["\xe4"]}', "utf-8"),
    ],
)
def test_a_file_that_cannot_be_kept_whole_is_refused(converged, content, finding):
    with pytest.raises(DriverError, match=finding):
        converged(content)
