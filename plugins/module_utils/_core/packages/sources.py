"""Whether a host has a vendor's repository already, so that ours does not stay as a second entry for it."""

from __future__ import annotations

import configparser
import platform
import re
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..base.errors import DriverError
from ..base.host import host_path, read_text, run, write_atomically

_APT_PARTS = "/etc/apt/sources.list.d"
_DNF_FOLDER = "/etc/yum.repos.d"
_OUR_FILES = {
    "apt": (_APT_PARTS + "/{}.sources", "/etc/apt/preferences.d/{}", "/usr/share/keyrings/{}.asc"),
    "dnf": (_DNF_FOLDER + "/{}.repo",),
}


def converge(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Remove our files where the site has the repository, or where `withdraw` asks for it."""
    ours = [host_path(path.format(options["name"])) for path in _OUR_FILES[options["manager"]]]
    url = options["url"]
    if options["withdraw"] or not url:
        is_sites = False
    elif options["manager"] == "apt":
        is_sites = _apt_has(url, options["label"], ours[0])
    else:
        is_sites = _plain(url) in map(_plain, _dnf_urls(ours[0]))
    unwanted = [path for path in ours if path.exists()] if is_sites or options["withdraw"] else []
    for path in () if check_mode else unwanted:
        path.unlink()
    is_respelled = options["manager"] == "apt" and respell(options["name"], check_mode)
    return {
        "changed": bool(unwanted) or is_respelled,
        "is_missing": bool(url) and not is_sites,
        "is_ours": ours[0].exists() and not is_sites,
    }


def respell(name: str, check_mode: bool) -> bool:
    """Give a source from before release 1.3 the address that the role writes now, which clashes with no other."""
    path = host_path(_OUR_FILES["apt"][0].format(name))
    before = read_text(path) or ""
    after = before.replace("/\nSuites: /\n", "/./\nSuites: ./\n")
    if after != before and not check_mode:
        write_atomically(path, after.encode())
    return after != before


def _apt_has(url: str, label: str, our_file: Path) -> bool:
    """apt reads its own sources, apart from ours. A mirror counts too, since our pin would hold it back."""
    with tempfile.TemporaryDirectory() as folder:
        for path in host_path(_APT_PARTS).glob("*"):
            if path != our_file:
                Path(folder, path.name).symlink_to(path)
        ask = ["apt-get", "indextargets", "-o", f"Dir::Etc::SourceParts={folder}", "-o", "Dir::Cache::pkgcache="]
        listed = run([*ask, "--no-release-info", "--format", "$(REPO_URI)$(RELEASE)"])
        if listed.returncode != 0:
            raise DriverError(f"apt cannot read its sources: {listed.stderr.strip().replace(folder, _APT_PARTS)}")
        architecture = run(["dpkg", "--print-architecture"]).stdout.strip()
        if _plain(url.replace("$(ARCH)", architecture)) in map(_plain, listed.stdout.split()):
            return True
        return bool(label) and label in run([*ask, "--format", "$(LABEL)"]).stdout.splitlines()


def _dnf_urls(our_file: Path) -> Iterator[str]:
    for path in sorted(set(host_path(_DNF_FOLDER).glob("*.repo")) - {our_file}):
        file = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            file.read(path, encoding="latin-1")
        except configparser.Error:
            continue  # dnf passes over it too.
        for section in file.values():
            if section.get("enabled", "1").lower() in ("1", "yes", "true", "on"):
                yield from re.split(r"[\s,]+", section.get("baseurl", ""))


def _plain(url: str) -> str:
    """The URL without its scheme, a login, and the slashes and dot that end a flat repository."""
    spelt = re.sub(r"\$\{?basearch\}?", platform.machine(), url)
    return re.sub(r"^[\w+]+:/*([^/@]*@)?|[/.]+$", "", spelt)
