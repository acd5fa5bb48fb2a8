"""On the host that Molecule converged: GPU 0 has two 3g slices and GPU 1 is whole."""

import json
import re

import pytest
from lab.commands import wait_until

IMAGE = "localhost/busybox"
SPEC = "/run/cdi/nvidia.yaml"
BOOT_UNITS = "slicewise-mig.service slicewise-containers.service"
DOCKER_UNIT = """
[Unit]
After=docker.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=docker start chat
[Install]
WantedBy=multi-user.target
"""
QUADLET = f"""
[Unit]
After=slicewise-containers.service
[Container]
ContainerName=ocr
Image={IMAGE}
Exec=sleep 1d
AddDevice=slicewise.gpu/slice=ocr
Network=none
StopTimeout=0
[Install]
WantedBy=multi-user.target
"""


@pytest.fixture(scope="module")
def converged(lab):
    host = lab["converged"]
    host.import_image("docker")
    host.import_image("podman")
    return host


@pytest.fixture
def host(converged):
    converged.simulator.clear_journal()
    yield converged
    converged.run("docker ps -aq | xargs -r docker rm -f; podman rm --all --force --time 0")


def apply(lab, fails=False, **variables):
    return lab.playbook("slicewise.gpu.apply", limit="converged", variables=variables, fails=fails)


def seen_by(host, run_command):
    return host.output(f"{run_command} --rm --network none {IMAGE} nvidia-smi").split()


def start(host, run_command, name):
    host.run(f"{run_command} --detach --network none --name {name} {IMAGE} sleep 1d")


def names_in_spec(host):
    return set(host.output(f"sed -n 's/.* name: \"\\([0-9:]*\\)\"/\\1/p' {SPEC}").split())


def reloads(host):
    return host.unit()["UnitsLoadTimestampMonotonic"]


def test_every_way_to_name_a_slice_gives_that_slice(host):
    second = host.simulator.uuid(0, 4)
    for command in (
        """docker run --gpus '"device=0:1"'""",
        f"docker run --gpus device={second}",
        "docker run --runtime nvidia --device nvidia.com/gpu=0:1",
        "podman run --device nvidia.com/gpu=0:1",
    ):
        assert seen_by(host, command) == [second], command
    assert " create " in host.read("/var/log/nvidia-container-runtime.log")


def test_daemon_json_keeps_every_other_key(host):
    assert json.loads(host.read("/etc/docker/daemon.json")) == {
        "log-driver": "local",
        "log-opts": {"max-size": "10m"},
        "features": {"buildkit": True, "cdi": True},
        "runtimes": {"nvidia": {"args": [], "path": "nvidia-container-runtime"}},
    }


def test_the_smoke_test_runs_on_each_device_and_can_fail(lab, host):
    variables = {"container_runtime_smoke_image": IMAGE}
    run = lab.playbook("role.yml", limit="converged", variables=variables)
    for engine in ("docker", "podman"):
        assert all(f"(item={engine} {selector})" in run.output for selector in ("0:0", "0:1", "1"))

    # A hook that gives nothing: the container runs, and sees no device.
    host.write("/tmp/hook", "#!/bin/sh\n", mode="755")
    host.run("mount --bind /tmp/hook /usr/bin/nvidia-container-runtime-hook")
    try:
        run = lab.playbook("role.yml", limit="converged", variables=variables, fails=True)
    finally:
        host.run("umount /usr/bin/nvidia-container-runtime-hook")
    assert "failed: [converged] (item=docker 0:0)" in run.output


def test_idle_containers_keep_their_slices(lab, host):
    start(host, """docker run --gpus '"device=0:0"'""", "notebook")
    start(host, "podman run --device nvidia.com/gpu=0:1", "inference")
    run = apply(lab, fails=True, mig_layout=[{"gpus": [0], "instances": {"7g": 1}}])
    assert "container notebook" in run.output
    assert "container inference" in run.output
    assert host.simulator.journal() == []


def test_a_container_that_no_engine_knows_keeps_its_slice(lab, host):
    gpu = host.simulator.gpus()[0]
    first = 3 + 135 * gpu["minor"] + 9 * gpu["instances"][1]["id"]
    nodes = [f"nvidia{gpu['minor']}", *(f"nvidia-caps/nvidia-cap{minor}" for minor in (first, first + 1))]
    devices = " ".join(f"--device /dev/{node}" for node in nodes)
    host.run("install -D /usr/bin/busybox /srv/trainer/bin/sleep")
    host.run(f"ctr run --detach --null-io --cpu-shares 0 {devices} --rootfs /srv/trainer trainer /bin/sleep 1d")
    try:
        run = apply(lab, fails=True, mig_layout=[{"gpus": [0], "instances": {"7g": 1}}])
    finally:
        host.run("ctr task rm --force trainer; ctr container rm trainer")
    assert re.search(r"converged deferred: .*3g.40gb at 4 .*container trainer \(/default/trainer", run.output)
    assert host.simulator.journal() == []


def test_a_second_run_disturbs_no_container(lab, host):
    start(host, """docker run --gpus '"device=0:0"'""", "notebook")
    before = reloads(host), host.unit("docker")["InvocationID"], host.unit("docker")["ExecReload"]
    assert apply(lab).recap["converged"]["changed"] == 0
    assert (reloads(host), host.unit("docker")["InvocationID"], host.unit("docker")["ExecReload"]) == before


def test_new_units_put_off_the_reload_under_legacy_containers_and_work_at_boot(lab, host):
    before = reloads(host)
    host.run(f"systemctl disable {BOOT_UNITS}; cd /etc/systemd/system; rm {BOOT_UNITS}; systemctl daemon-reload")
    assert reloads(host) != before, "reloads() must see a reload"
    start(host, """docker run --gpus '"device=0:0"'""", "notebook")
    start(host, "docker run --device nvidia.com/gpu=0:1", "safe")
    before = reloads(host)
    run = apply(lab)
    assert reloads(host) == before
    assert "container safe" not in run.output
    assert "is put off" in run.output
    assert "container notebook" in run.output

    host.reboot()
    assert host.output("systemctl is-system-running") == "running"
    written = int(host.unit("slicewise-containers")["ActiveEnterTimestampMonotonic"])
    assert 0 < written <= int(host.unit("docker")["ExecMainStartTimestampMonotonic"])
    assert seen_by(host, "docker run --device nvidia.com/gpu=0:1") == [host.simulator.uuid(0, 4)]
    host.run(f"podman run --rm --network none --device nvidia.com/gpu=0:1 {IMAGE} test -c /dev/nvidia-uvm")


def test_a_gpu_is_split_under_the_exporter_and_the_spec_follows(lab, host):
    start(host, "docker run --gpus all", "dcgm-exporter")
    start(host, "docker run --privileged", "monitor")
    host.run(f"install -D {SPEC} /etc/cdi/nvidia.yaml")
    assert names_in_spec(host) == {"0:0", "0:1", "1"}

    apply(lab, mig_layout={"3g": 2})
    assert host.simulator.layout(1) == ["3g.40gb@0", "3g.40gb@4"]
    assert names_in_spec(host) == {"0:0", "0:1", "1:0", "1:1"}
    assert len(seen_by(host, "podman run --device nvidia.com/gpu=1:1")) == 1
    # An old copy in /etc would have kept the whole GPU's name alive.
    assert host.run(f"podman run --rm --device nvidia.com/gpu=1 {IMAGE} true", check=False).returncode != 0
    assert host.read("/etc/cdi/nvidia.yaml") == host.read(SPEC)
    assert lab.playbook("role.yml", limit="converged").recap["converged"]["changed"] == 0


def test_a_container_that_starts_during_a_change_keeps_its_slice(lab, host):
    host.simulator.inject("pause", write=2)
    layout = {"3g": 1, "1g": 1}
    run = lab.start_playbook("../system_mig/module.yml", limit="converged", variables={"mig_layout": layout})
    try:
        wait_until(lambda: host.simulator.journal() or run.returncode is not None, "the change to begin")
        doomed = host.simulator.journal()[0]["start"]  # Both GPUs have the same slices, and so the same plan.
        start(host, f"docker run --gpus device={host.simulator.uuid(1, doomed)}", "latecomer")
    finally:
        host.simulator.inject("none")

    assert run.wait().returncode == 0, run.output
    destroyed = [(one["gpu"], one["start"]) for one in host.simulator.journal() if one["action"] == "destroy_gi"]
    assert destroyed == [(0, doomed), (1, 4 - doomed)]


def test_a_container_keeps_its_slice_after_the_indexes_shift(lab, host):
    host.simulator.seed(0, "1g@6")
    start(host, """docker run --gpus '"device=0:0"'""", "notebook")
    host.simulator.seed(0, "1g@6", "4g@0")
    assert seen_by(host, """docker run --gpus '"device=0:0"'""") == [host.simulator.uuid(0, 0)]

    layout = [{"gpus": [0], "instances": {"1g": 5}}]
    lab.playbook("../system_mig/module.yml", limit="converged", variables={"mig_layout": layout})
    destroyed = [entry["start"] for entry in host.simulator.journal() if entry["action"] == "destroy_gi"]
    assert destroyed == [0]


def test_missing_capability_nodes_fail_and_leave_no_slice_that_cannot_work(lab, host):
    host.simulator.seed(0, "7g@0")
    host.run("mv /usr/bin/nvidia-smi /tmp")
    try:
        run = lab.playbook("role.yml", limit="converged", fails=True)
    finally:
        host.run("mv /tmp/nvidia-smi /usr/bin")
    assert "/dev/nvidia-caps/nvidia-cap3," in run.output
    assert not host.exists(SPEC)


def test_services_come_back_on_their_named_slices_after_a_reshape_and_a_reboot(lab, host):
    def layout(*others):
        return [
            {"gpus": [0], "instances": [{"profile": "2g", "name": "chat"}, {"profile": "1g", "name": "ocr"}, *others]}
        ]

    def start_of(profile):
        return [int(one.partition("@")[2]) for one in host.simulator.layout(0) if one.startswith(profile)]

    def seen():
        commands = ("docker exec chat nvidia-smi", "podman exec ocr nvidia-smi")
        return [host.run(command, check=False).stdout.strip() for command in commands]

    host.simulator.configure(fresh_uuids=True)
    apply(lab, mig_layout=layout({"profile": "3g"}))
    (chat,), (ocr,) = start_of("2g"), start_of("1g")
    host.run(
        f"docker create --name chat --network none --stop-timeout 0 --device slicewise.gpu/slice=chat {IMAGE} sleep 1d"
    )
    host.write("/etc/systemd/system/chat.service", DOCKER_UNIT)
    host.write("/etc/containers/systemd/ocr.container", QUADLET)
    try:
        host.run("systemctl daemon-reload; systemctl enable --now chat; systemctl start ocr")
        before = [host.simulator.uuid(0, chat), host.simulator.uuid(0, ocr)]
        wait_until(lambda: seen() == before, "both services")

        apply(lab, mig_layout=layout({"profile": "1g", "count": 3}))
        assert (seen(), len(start_of("1g"))) == (before, 4)
        host.reboot()
        after = [host.simulator.uuid(0, chat), host.simulator.uuid(0, ocr)]
        assert set(after).isdisjoint(before)
        wait_until(lambda: seen() == after, "both services on their slices")
    finally:
        host.run("rm /etc/containers/systemd/ocr.container; systemctl stop ocr; systemctl disable --now chat")
        host.simulator.configure(fresh_uuids=False)


def test_a_name_gives_its_own_slice_or_none_through_every_door_and_beside_a_dead_gpu(lab, host):
    def change(playbook, chat, size="3g", fails=False):
        starts = {"chat": chat, "payroll": 4 - chat}
        slices = [{"profile": size, "start": start, "name": name} for name, start in starts.items()]
        variables = {"mig_layout": [{"gpus": [0], "instances": slices}], "gpu_containers": False}
        lab.playbook(f"../system_mig/{playbook}.yml", limit="converged", variables=variables, fails=fails)

    def seen_by_chat():
        return host.run("docker start --attach chat", check=False).stdout.split()

    change("module", chat=0)
    host.run(f"docker create --name chat --network none --device slicewise.gpu/slice=chat {IMAGE} nvidia-smi")
    assert seen_by_chat() == [host.simulator.uuid(0, 0)]
    change("module", chat=4)
    assert seen_by_chat() == [host.simulator.uuid(0, 4)]

    host.simulator.inject("kill_after", write=8)  # The last, after which each node is another slice's.
    change("module", chat=0, size="2g", fails=True)
    assert (host.simulator.layout(0), seen_by_chat()) == (["2g.20gb@0", "2g.20gb@4"], [])
    change("role", chat=0, size="2g")
    assert seen_by_chat() == [host.simulator.uuid(0, 0)]

    host.simulator.configure_gpu(1, lost=True)
    try:
        host.reboot()
        assert host.active("slicewise-containers"), "The unit gave up waiting for the dead GPU"
        assert seen_by_chat() == [host.simulator.uuid(0, 0)]
        assert len(seen_by(host, "podman run --device nvidia.com/gpu=0:1")) == 1
    finally:
        host.simulator.configure_gpu(1, lost=False)
        host.reboot()


def test_teardown_leaves_a_spec_of_whole_gpus(lab, host):
    lab.playbook("slicewise.gpu.teardown", variables={"gpu_hosts": "converged"})
    assert host.simulator.layouts() == [None, None]
    assert names_in_spec(host) == {"0", "1"}
    assert not host.exists("/run/cdi/slicewise.json")


@pytest.mark.parametrize("release", ["1.14.6", "1.17.8"])
def test_the_spec_of_an_older_toolkit_is_taken_and_outlasts_a_reboot(lab, host, release):
    host.write("/etc/lab-toolkit-release", release)
    host.run(f"rm -f {SPEC} /etc/cdi/*")
    apply(lab)
    assert names_in_spec(host) >= {"0", "0:0", "0:1", "1"}
    host.run(f"install -D {SPEC} /etc/cdi/nvidia.yaml")
    assert lab.playbook("role.yml", limit="converged").recap["converged"]["changed"] == 0
    host.reboot()
    assert host.output("ls /etc/cdi") == "nvidia.yaml"
    assert seen_by(host, "podman run --device nvidia.com/gpu=0:1") == [host.simulator.uuid(0, 4)]


def test_the_sites_settings_give_the_spec_its_place_kind_and_names(lab, host):
    host.write("/etc/lab-toolkit-release", "1.20.0")
    settings = {"VENDOR": "example.org", "DEVICE_NAME_STRATEGIES": '"type-index"', "DEVICE_IDS": "0:1"}
    lines = [f"NVIDIA_CTK_CDI_GENERATE_{name}={value}" for name, value in settings.items()]
    lines.append("NVIDIA_CTK_CDI_OUTPUT_FILE_PATH=/var/run/cdi/site.json")
    host.write("/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env", "\n".join(lines))
    assert [lab.playbook("role.yml", limit="converged").recap["converged"]["changed"] for _run in "12"] == [1, 0]
    assert [device["name"] for device in json.loads(host.read("/run/cdi/site.json"))["devices"]] == ["all", "mig0:1"]
    assert seen_by(host, "podman run --device example.org/gpu=mig0:1") == [host.simulator.uuid(0, 4)]
    host.run("rm -r /etc/nvidia-container-toolkit /run/cdi/site.json")


def test_a_container_that_this_docker_would_not_restart_is_named(lab, host):
    start(host, "docker run --restart always --device nvidia.com/gpu=0:1", "chat")
    start(host, "docker run --restart always", "web")
    assert "whatever their restart policy: chat." in " ".join(apply(lab).output.split())
