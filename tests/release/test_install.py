"""The collection as users get it: from a tarball or a git URL, into an empty folder."""

import re
import subprocess
import tarfile

import pytest
import yaml
from released import galaxy
from source_tree import PROJECT, copy_source, source_files

SHIPPED = ("plugins/", "roles/", "playbooks/", "meta/", "docs/", "changelogs/", "extensions/awx/")
SHIPPED += ("extensions/kubernetes/", "extensions/systemd/")
SHIPPED_AT_TOP = {"README.md", "CHANGELOG.md", "COPYING", "requirements.txt"}
LEFTOVERS = (
    ".ansible/collections/x",
    ".build/sim/libnvidia-ml.so.1",
    ".venv/bin/python",
    "venv/bin/python",
    "gpu-adopted.yml",
    "gpu-capacity.yml",
    "gpu-selftest.json",
    "inventory.yml",
    "twin/inventory.yml",
    "gpu-metrics.csv",
    "gpu-report/index.html",
    "context/Containerfile",
    "playbooks/apply.retry",
    "plugins/modules/__pycache__/gpu_facts.cpython-313.pyc",
    "roles/mig/.ansible/.lock",
    "slicewise-gpu-0.9.0.tar.gz",
    "tests/output/junit.xml",
)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    used, output = copy_source(tmp_path_factory.mktemp("used")), tmp_path_factory.mktemp("output")
    for name in LEFTOVERS:
        (used / name).parent.mkdir(parents=True, exist_ok=True)
        (used / name).write_text("left over\n")
    galaxy("build", "--output-path", output, cwd=used)
    [path] = output.iterdir()
    return path


@pytest.fixture
def git_url(tmp_path_factory):
    repository = copy_source(tmp_path_factory.mktemp("repository"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
        subprocess.run([*git, *arguments], cwd=repository, check=True)
    return f"git+file://{repository}"


def test_the_tarball_has_the_collection_and_nothing_else(tarball):
    with tarfile.open(tarball) as archive:
        packed = {member.name for member in archive if not member.isdir()}

    wanted = {name for name in source_files() if name.startswith(SHIPPED) or name in SHIPPED_AT_TOP}
    assert packed == wanted | {"MANIFEST.json", "FILES.json"}


def test_the_changelog_has_this_version():
    version = yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"]

    assert version in yaml.safe_load((PROJECT / "changelogs/changelog.yaml").read_text())["releases"]


@pytest.mark.parametrize("source", ["tarball", "git_url"])
def test_apply_runs_from_a_fresh_install(source, request, fleet, host, install_systemd, tmp_path):
    installed = tmp_path / "empty"
    installed.mkdir()
    galaxy("install", request.getfixturevalue(source), cwd=installed)
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm.service", active=True)
    fleet.add("node", host, mig_layout={"3g": 1, "1g": 4})

    run = fleet.play("slicewise.gpu.apply", env={"ANSIBLE_COLLECTIONS_PATH": str(installed)})

    assert run.returncode == 0, run.output
    assert f"{installed}/ansible_collections/slicewise/gpu/roles/" in run.output
    assert sorted(instance.partition("@")[0] for instance in host.layout(0)) == [*["1g.10gb"] * 4, "3g.40gb"]
    assert (host.root / "etc/systemd/system/slicewise-mig.service").is_file()
    # ansible-core 2.16.20 warns of the task that it makes itself from a role's argument spec.
    assert re.findall(r"DEPRECATION WARNING\]: (?!Using a mapping for `action`).*", run.output) == []
