"""Stand-in Debian packages in signed, flat apt repositories, the form that NVIDIA's have."""

import platform
import shutil
import tempfile
from pathlib import Path

from .commands import run


def publish(repositories, site):
    """Build each {URL path: folder of package trees} under `site`, all signed with one new key.

    The public key is /gpgkey, and `gpgkey` beside each index. `{arch}` and `{machine}` in a path
    become this machine's architecture as dpkg and as uname spell it.
    """
    names = {"arch": run("dpkg", "--print-architecture").stdout.strip(), "machine": platform.machine()}
    site.mkdir()
    with tempfile.TemporaryDirectory() as home:
        gpg = ["gpg", "--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", ""]
        try:
            run(*gpg, "--quick-generate-key", "Test repository", "ed25519", "sign", "never")
            run(*gpg, "--armor", "--output", site / "gpgkey", "--export")
            for path, trees in repositories.items():
                repository = site / path.format(**names)
                repository.mkdir(parents=True, exist_ok=True)
                for control in sorted(trees.glob("*/DEBIAN/control")):
                    build(control.parent.parent, repository)
                for index, kind in (("Packages", "packages"), ("Release", "release")):
                    (repository / index).write_text(run("apt-ftparchive", kind, ".", cwd=repository).stdout)
                run(*gpg, "--clearsign", "--output", repository / "InRelease", repository / "Release")
                (repository / "gpgkey").write_text((site / "gpgkey").read_text())
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def build(tree, destination):
    """Build a .deb from a folder with DEBIAN/control and the package's files. Links are followed."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "package"
        shutil.copytree(tree, copy, ignore=shutil.ignore_patterns("__pycache__"))
        # dpkg-deb refuses modes that a checkout gets under some umasks.
        run("chmod", "-R", "u=rwX,go=rX,a-s", copy)
        run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", copy, destination)
