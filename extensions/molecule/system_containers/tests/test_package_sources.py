"""The vendor's repository beside the host's own, under real apt and real dnf."""

import pytest

SERVER = "http://192.0.2.254"
ROCKY = 'NAME="Rocky Linux"\nID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.5"\n'
OURS = "find /etc/apt /etc/yum.repos.d /usr/share/keyrings -name 'slicewise-*' 2>/dev/null || true"
CUDA = {
    "vendor_packages_names": ["datacenter-gpu-manager"],
    "vendor_packages_repository": {
        "name": "nvidia-cuda",
        "url": "file:///srv/cuda",
        "key_url": "file:///srv/gpgkey",
        "apt_label": "NVIDIA CUDA",
        "dnf_packages": "datacenter-gpu-manager*",
    },
}


@pytest.fixture
def host(lab):
    (fresh,) = lab.renew("fresh")
    fresh.run("systemctl stop docker.socket docker.service")
    return fresh


def run(lab, playbook="role.yml", fails=False, **variables):
    return lab.playbook(playbook, limit="fresh", variables=variables, fails=fails)


def publish(lab, host, kind, version):
    host.write("/usr/local/bin/publish", (lab.scenario / "publish.sh").read_text(), "755")
    host.run(f"publish {kind} {version}")


def test_the_sites_source_is_used_and_a_second_one_from_an_earlier_run_goes(lab, host):
    host.run(f"curl -sf {SERVER}/gpgkey >/usr/share/keyrings/site.asc")
    url = f"{SERVER}/toolkit/stable/deb/"
    architecture = host.output("dpkg --print-architecture")
    host.write(
        "/etc/apt/sources.list.d/site.list", f"deb [signed-by=/usr/share/keyrings/site.asc] {url}{architecture} /\n"
    )
    earlier = f"Types: deb\nURIs: {url}$(ARCH)/\nSuites: /\nSigned-By: /usr/share/keyrings/slicewise.asc\n"
    host.write("/etc/apt/sources.list.d/slicewise-nvidia-container-toolkit.sources", earlier)
    assert host.run("apt-get update", check=False).returncode != 0
    run(lab)
    assert host.output(OURS) == ""
    host.run("apt-get update && nvidia-ctk --version")


def test_a_source_that_apt_rejects_is_taken_out_again(lab, host):
    host.write("/etc/apt/sources.list.d/site.list", f"# deb {SERVER}/toolkit/stable/deb/amd64 /\n")
    host.write("/srv/other-key", "not a key\n")
    run(lab, fails=True, container_runtime_repository_key_url="file:///srv/other-key")
    assert host.output(OURS) == ""
    host.run("apt-get update")


def test_an_upgrade_takes_dcgm_from_our_source_and_leaves_the_driver(lab, host):
    publish(lab, host, "deb", 1)
    host.run("dpkg -i /srv/cuda/nvidia-driver_1_all.deb")
    run(lab, "packages.yml", **CUDA)
    # The pin as the first release wrote it.
    pin = "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 100\n"
    host.write("/etc/apt/preferences.d/slicewise-nvidia-cuda", pin)
    source = "/etc/apt/sources.list.d/slicewise-nvidia-cuda.sources"
    written = host.output(f"cat {source}")
    host.write(source, written.replace("./", "/").replace("cuda//", "cuda/") + "\n")  # And its source.
    run(lab, "packages.yml", **CUDA)
    assert host.output(f"cat {source}") == written
    publish(lab, host, "deb", 2)
    host.run("apt-get update && apt-get --yes dist-upgrade")
    assert host.output("dpkg-query --show datacenter-gpu-manager nvidia-driver").split()[1::2] == ["2", "1"]


def test_apt_works_when_the_site_adds_the_repository_later(lab, host):
    publish(lab, host, "deb", 1)
    run(lab, "packages.yml", **CUDA)
    run(lab)
    host.run(f"cp /srv/gpgkey /usr/share/keyrings/cuda.asc; curl -sf {SERVER}/gpgkey >/usr/share/keyrings/site.asc")

    # As cuda-keyring and the toolkit's list file have them, and as people write them by hand.
    for suite in ("./", "/"):
        entries = (
            f"deb [signed-by=/usr/share/keyrings/cuda.asc] file:///srv/cuda/ {suite}\n"
            f"deb [signed-by=/usr/share/keyrings/site.asc] {SERVER}/toolkit/stable/deb/$(ARCH) {suite}\n"
        )
        host.write("/etc/apt/sources.list.d/site.list", entries)
        assert "W: " not in host.output("apt-get update 2>&1")

    run(lab, "packages.yml", **CUDA)
    assert "cuda" not in host.output(OURS)


def test_dnf_installs_signed_packages_and_leaves_the_driver(lab, host):
    host.run("rm -f /etc/debian_version /etc/os-release /usr/lib/os-release")
    host.write("/etc/os-release", ROCKY)
    host.write("/etc/redhat-release", "Rocky Linux release 9.5 (Blue Onyx)\n")
    host.write("/etc/dnf/vars/releasever", "9\n")
    publish(lab, host, "rpm", 1)
    host.run("rpm -i /srv/cuda/noarch/nvidia-driver-1-1.noarch.rpm")
    host.write(
        "/etc/yum.repos.d/site.repo", "[site]\nbaseurl=file:///srv/cuda/\nenabled=0\ngpgkey=file:///srv/gpgkey\n"
    )
    assert [run(lab, "packages.yml", **CUDA).recap["fresh"]["changed"] > 0 for _run in "12"] == [True, False]
    publish(lab, host, "rpm", 2)
    host.run("dnf --assumeyes --refresh upgrade")
    assert host.output("rpm -q --queryformat '%{VERSION} ' datacenter-gpu-manager nvidia-driver") == "2 1"

    host.run("rpm -e datacenter-gpu-manager; sed -i /enabled/d /etc/yum.repos.d/site.repo")
    run(lab, "packages.yml", **CUDA)
    assert host.output(OURS) == ""
    host.run("rpm -q datacenter-gpu-manager")
