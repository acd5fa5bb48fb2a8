"""The role's variables, and where the credentials come from."""

import json
import os

import pytest
from ansible.utils.display import Display
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import GpuError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.api import Api
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.settings import Settings


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    """Writes a file whose contexts are named after their servers. No test here makes a request."""
    for name in [name for name in os.environ if name.startswith(("K8S_AUTH", "KUBE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(file, *names):
        content = {
            "current-context": names[0],
            "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in names],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}} for name in names],
            "users": [{"name": "me", "user": {"token": "secret"}}],
        }
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(json.dumps(content))
        return str(tmp_path / file)

    return write


def test_the_first_source_that_is_set_wins(kubeconfig, tmp_path, monkeypatch):
    def server(**settings):
        return Api(Settings(**settings), str(tmp_path)).server

    kubeconfig(".kube/config", "home")
    assert server() == "https://home.invalid"
    monkeypatch.setenv("KUBECONFIG", f"{kubeconfig('a', 'a')}:{kubeconfig('b', 'b')}")
    assert (server(), server(context="b")) == ("https://a.invalid", "https://b.invalid")
    monkeypatch.setenv("K8S_AUTH_HOST", "https://awx.invalid/")
    assert server() == "https://awx.invalid"
    kubeconfig("own", "own")
    assert server(kubeconfig="~/own") == "https://own.invalid"


@pytest.mark.parametrize("verifies", ["True", "False"])
def test_a_server_that_is_not_verified_is_named(kubeconfig, tmp_path, monkeypatch, verifies):
    warnings = []
    monkeypatch.setattr(Display(), "warning", warnings.append)
    monkeypatch.setenv("K8S_AUTH_HOST", "https://awx.invalid")
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", verifies)
    Api(Settings(), str(tmp_path))
    assert ["https://awx.invalid is not verified" in text for text in warnings] == [True] * (verifies == "False")


@pytest.mark.parametrize("text", ["", "[", "- a list", "users: [{token: secret}\n}"])
def test_a_bad_kubeconfig_is_named_and_not_quoted(kubeconfig, tmp_path, text):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(GpuError, match=r"Cannot use the kubeconfig .*/bad") as caught:
        Api(Settings(kubeconfig=str(tmp_path / "bad")), str(tmp_path))
    assert "secret" not in str(caught.value)


def test_variables_as_people_type_them():
    typed = {"kubernetes_node_name": " GPU01\n", "kubernetes_node_evict": "Yes", "kubernetes_node_timeout": " 60"}
    found = Settings.read({**typed, "gpu_max_unavailable": "", "kubernetes_node_pause_labels": "[a/b, c]"})
    assert (found.name, found.evicts, found.timeout, found.most_unavailable) == ("gpu01", True, 60, 10)
    assert found.pause_labels[-2:] == ("a/b", "c")


@pytest.mark.parametrize("other", [{"mig_on_busy": "Skip"}])
def test_what_never_evicts(other):
    assert not Settings.read({"kubernetes_node_evict": True, **other}).evicts


def test_the_client_that_sends_no_token_is_refused(kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setattr("kubernetes.__version__", "36.0.0")
    with pytest.raises(GpuError, match="sends no token"):
        Api(Settings(kubeconfig=kubeconfig("own", "own")), str(tmp_path))
