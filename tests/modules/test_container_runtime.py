"""The module's decisions about the toolkit, on a host with neither Docker nor Podman."""

import pytest
from gpusim import files
from gpusim.workloads import add_container

NOT_AT_BOOT = {"persist": False}


@pytest.fixture
def host(make_host):
    host = make_host("a100-80gb")
    host.seed(0)  # MIG on and empty, so that no spec is due.
    files.write_script(host.bin / "nvidia-ctk", "#!/bin/sh\necho NVIDIA Container Toolkit CLI version 1.18.0\n")
    files.write_script(host.bin / "nvidia-container-runtime-hook", "#!/bin/sh\n")
    return host


@pytest.mark.parametrize(
    ("version", "missing"), [("", False), ("1.18.0-1", False), (" v1.18.0\n", False), ("1.18.1", True)]
)
def test_a_release_is_compared_however_it_is_written(host, run_module, version, missing):
    result = run_module(host, "container_runtime", toolkit_version=version, **NOT_AT_BOOT)
    assert (result["install_required"], result["changed"]) == (missing, False)


@pytest.mark.parametrize("version", ["1.18", "latest", "1.18.0 vim"])
def test_other_versions_are_invalid(host, run_module, version):
    assert run_module(host, "container_runtime", toolkit_version=version, **NOT_AT_BOOT)["reason"] == "invalid"


def test_the_base_package_alone_is_not_enough(host, run_module):
    (host.bin / "nvidia-container-runtime-hook").unlink()
    result = run_module(host, "container_runtime", check=True, **NOT_AT_BOOT)
    assert (result["install_required"], result["changed"]) == (True, True)


def test_a_new_release_waits_for_containers_that_its_install_would_rob(host, run_module):
    container = add_container(host, [], mounts=["/proc/sys", "/dev/nvidia0"])
    options = {"toolkit_version": "1.19.0", **NOT_AT_BOOT}
    refusal = run_module(host, "container_runtime", **options)
    assert refusal["reason"] == "busy"
    assert f"container {container[:12]}" in refusal["msg"]
    assert run_module(host, "container_runtime", allow_restart=True, **options)["install_required"]


def test_a_host_without_nvidia_gpus_needs_no_toolkit(host, run_module):
    host.set_driver("absent")
    (host.bin / "nvidia-ctk").unlink()
    result = run_module(host, "container_runtime")
    assert (result["install_required"], result["actions"]) == (False, [])


def test_the_apt_source_of_an_earlier_release_gets_an_address_of_its_own(host, run_module):
    source = host.root / "etc/apt/sources.list.d/slicewise-nvidia-container-toolkit.sources"
    source.parent.mkdir(parents=True)
    source.write_text("Types: deb\nURIs: http://mirror.test/deb/$(ARCH)/\nSuites: /\nSigned-By: /key.asc\n")

    results = [run_module(host, "container_runtime", check=check, **NOT_AT_BOOT) for check in (True, False, False)]

    assert [result["changed"] for result in results] == [True, True, False]
    assert "URIs: http://mirror.test/deb/$(ARCH)/./\nSuites: ./\n" in source.read_text()


def test_a_docker_snap_is_named(host, run_module):
    (host.root / "run/snap.docker").mkdir(parents=True)
    (host.root / "run/snap.docker/docker.pid").write_text("90")
    assert "installed as a snap" in str(run_module(host, "container_runtime", **NOT_AT_BOOT)["warnings"])
