"""The first run on a host whose Docker knows nothing of GPUs."""

import json

import pytest

CONFIG = "/etc/docker/daemon.json"
GPU_RUN = "docker run --rm --network none --gpus device=0 localhost/busybox nvidia-smi"
FILES = "find /etc /usr/bin /usr/share/keyrings /var/lib/slicewise /run/cdi -type f -printf '%p %T@\\n' | sort"


@pytest.fixture
def host(lab):
    (fresh,) = lab.renew("fresh")
    return fresh


def role(lab, fails=False, **variables):
    return lab.playbook("role.yml", limit="fresh", variables=variables, fails=fails)


def install_toolkit_by_hand(host):
    host.run(
        "set -e; cd /tmp; url=http://192.0.2.254/toolkit/stable/deb/$(dpkg --print-architecture);"
        " curl -sf $url/Packages | sed -n 's/^Filename: //p' | xargs -I{} curl -sfO $url/{}; dpkg -i *.deb"
    )


def start_docker_with(host, settings):
    host.write("/etc/systemd/system/docker.service.d/site.conf", f"[Service]\n{settings}\n")
    host.run("systemctl daemon-reload && systemctl reset-failed docker && systemctl restart docker")


def test_check_mode_on_a_fresh_host_writes_nothing(lab, host):
    before = host.output(FILES)
    run = lab.playbook("slicewise.gpu.apply", "--check", "--diff", limit="fresh")
    assert run.recap["fresh"]["changed"] > 0
    assert host.output(FILES) == before
    assert host.simulator.journal() == []


def test_docker_is_not_restarted_under_containers_until_that_is_allowed(lab, host):
    host.run(f"docker run --detach --network none --stop-timeout 0 --name web {host.import_image()} sleep 1d")
    run = role(lab, container_runtime_version="1.18.0")
    assert "container_runtime_allow_restart" in run.output
    assert host.output("docker ps --format '{{.Names}}'") == "web"
    assert "nvidia" in json.loads(host.output("docker info --format '{{json .Runtimes}}'"))
    assert host.run(GPU_RUN, check=False).returncode != 0

    # With CDI not wanted, only the record still tells that this dockerd lacks the hook.
    host.run(f"""sed -i 's/"cdi": true/"cdi": false/' {CONFIG}""")
    run = role(lab)
    assert run.recap["fresh"]["changed"] == 0
    assert "container_runtime_allow_restart" in run.output

    role(lab, container_runtime_allow_restart=True)
    assert host.output(GPU_RUN) == host.simulator.uuid(0)

    started = host.unit("docker")["InvocationID"]
    role(lab, container_runtime_default_runtime=True)
    assert host.output("docker info --format '{{.DefaultRuntime}}'") == "nvidia"
    assert host.unit("docker")["InvocationID"] == started


def test_a_bad_daemon_json_is_left_alone(lab, host):
    started = host.unit("docker")["InvocationID"]
    for text, finding in (('{"debug": true,}', "line 1 column"), ('{"log-drivr": "local"}', "log-drivr")):
        host.write(CONFIG, text)
        run = role(lab, fails=True)
        assert CONFIG in run.output
        assert finding in run.output
        assert host.read(CONFIG) == text
    assert host.unit("docker")["InvocationID"] == started


def test_dockerd_that_is_broken_stopped_or_run_with_flags(lab, host):
    install_toolkit_by_hand(host)
    before = host.read(CONFIG)

    start_docker_with(host, f"Restart=no\nExecStartPre=/bin/sh -c '! grep -q cdi {CONFIG}'")
    assert "is as it was, and Docker runs" in role(lab, fails=True).output
    assert host.read(CONFIG) == before
    assert host.active("docker") == ["docker"]

    start_docker_with(host, "ExecStart=\nExecStart=/usr/sbin/dockerd --add-runtime nvidia=nvidia-container-runtime")
    role(lab)
    assert "runtimes" not in json.loads(host.read(CONFIG))
    assert host.active("docker") == ["docker"]

    host.run("systemctl stop docker.service")
    role(lab)
    assert "nvidia" in json.loads(host.read(CONFIG))["runtimes"]
    assert host.active("docker.service", "docker.socket") == ["docker.socket"]
