"""When container_runtime restarts Docker or touches daemon.json, against stand-ins for Docker's programs."""

import json

import pytest
from gpusim import files
from mig_checks import succeeds

SITE_SETTINGS = '{ "log-driver":"journald" }\n'

DOCKERD = """\
#!/bin/sh
case $1 in
--version) echo "Docker version 27.3.1, build 41ca978" ;;
--validate) [ ! -e "$GPUSIM_STATE/rejects" ] || { echo "unknown directive" >&2; exit 1; } ;;
esac
"""
DOCKER = """\
#!/bin/sh
read -r info < "$GPUSIM_STATE/info.json"
echo "$info"
"""


class Docker:
    """A running Docker 27 that has the nvidia runtime, and must restart before it knows CDI names."""

    def __init__(self, host, systemd):
        self.host, self.systemd = host, systemd
        self.settings = host.root / "etc/docker/daemon.json"
        self.settings.parent.mkdir(parents=True)
        self.settings.write_text(SITE_SETTINGS)
        systemd.add("docker")
        files.add_process(host.root, 90, "dockerd", "docker.service", [])
        (host.root / "run/docker.pid").write_text("90")
        files.write_script(host.bin / "dockerd", DOCKERD)
        files.write_script(host.bin / "docker", DOCKER)
        self.set_containers()

    def set_containers(self, running=0, paused=0):
        info = {
            "Runtimes": {"runc": {}, "nvidia": {}},
            "DefaultRuntime": "runc",
            "CDISpecDirs": [],
            "ContainersRunning": running,
            "ContainersPaused": paused,
        }
        (self.host.folder / "info.json").write_text(json.dumps(info) + "\n")

    def reject_settings(self):
        (self.host.folder / "rejects").touch()


@pytest.fixture
def docker(host, install_systemd):
    host.seed(0)  # MIG on and empty, so that no spec is due.
    for program in ("nvidia-ctk", "nvidia-container-runtime-hook"):
        files.write_script(host.bin / program, "#!/bin/sh\n")
    return Docker(host, install_systemd(host))


@pytest.fixture
def converge(host, run_module):
    return lambda **options: run_module(host, "container_runtime", persist=False, **options)


@pytest.mark.parametrize("kind", ["running", "paused"])
def test_a_restart_waits_until_the_containers_have_ended(docker, converge, kind):
    docker.set_containers(**{kind: 1})
    result = succeeds(converge())
    assert docker.systemd.changes() == []
    assert result["restart_required"]

    docker.set_containers()
    succeeds(converge())
    assert docker.systemd.changes() == ["restart docker.service"]


def test_a_restart_under_containers_can_be_allowed(docker, converge):
    docker.set_containers(running=1)
    succeeds(converge(allow_restart=True))
    assert docker.systemd.changes() == ["restart docker.service"]


def test_a_failed_restart_puts_the_sites_file_back_and_tries_again(docker, converge):
    docker.settings.chmod(0o600)
    docker.systemd.add("docker", fails=["restart"])
    assert converge()["reason"] == "driver"
    assert (docker.settings.read_text(), docker.settings.stat().st_mode & 0o777) == (SITE_SETTINGS, 0o600)
    assert docker.systemd.changes().count("restart docker.service") == 2


def test_a_failed_restart_leaves_no_file_where_there_was_none(docker, converge):
    docker.settings.unlink()
    docker.systemd.add("docker", fails=["restart"])
    assert converge()["reason"] == "driver"
    assert "restart docker.service" in docker.systemd.changes()
    assert not docker.settings.exists()


def test_settings_that_dockerd_rejects_are_not_written_and_docker_runs_on(docker, converge):
    docker.reject_settings()
    result = converge()
    assert (docker.settings.read_text(), docker.systemd.changes()) == (SITE_SETTINGS, [])
    assert "unknown directive" in result["msg"]


def test_switching_cdi_on_in_an_early_docker_warns_of_restart_policies(docker, converge):
    assert "stay down whatever their restart policy" in str(succeeds(converge())["warnings"])
    assert "restart policy" not in str(converge().get("warnings"))


def test_adopt_leaves_a_docker_alone_that_would_have_to_restart(docker, host, run_module):
    variables = succeeds(run_module(host, "adopt_info"))["variables"]
    assert (variables["gpu_containers"], variables["container_runtime_docker"]) == (True, False)
    assert (docker.settings.read_text(), docker.systemd.changes()) == (SITE_SETTINGS, [])
