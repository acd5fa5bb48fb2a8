"""A lab: test hosts on a network of their own, with an inventory and a package server."""

import hashlib
import json
import os
import sys
from pathlib import Path

import yaml

from . import image, packages
from .commands import ControlGroup, LabError, run, wait_until
from .host import Host
from .playbook import Playbook

LABS = Path("/var/tmp/slicewise-labs")
SERVER = "192.0.2.254"
REPOSITORY_URL = f"http://{SERVER}"


class Lab:
    """Making one changes nothing, so any process can make one to use a lab that is up."""

    def __init__(self, name, specs, scenario=None):
        if os.geteuid() != 0:
            raise LabError("The lab needs root, for namespaces and mounts.")
        self.name = name
        self.scenario = scenario
        self.folder = LABS / name
        self.netns = f"lab-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        self.common = self.folder / "common"  # Every host has it at /shared.
        self.inventory = self.folder / "inventory.json"
        self.harness_ssh_config = self.folder / "harness_ssh_config"
        self._slurm_suite = self.folder / "slurm_suite"
        self._hosts = {spec["name"]: Host(self, spec, number) for number, spec in enumerate(specs, 1)}

    @classmethod
    def of_scenario(cls, folder, name=None):
        """The lab that the platforms of a Molecule scenario describe."""
        folder = Path(folder).resolve()
        platforms = yaml.safe_load((folder / "molecule.yml").read_text())["platforms"]
        return cls(name or os.environ.get("LAB_NAME") or folder.name, platforms, folder)

    @property
    def slurm_suite(self):
        """The one that was chosen when the lab came up, so that a host made anew has the Slurm of the others."""
        return self._slurm_suite.read_text() if self._slurm_suite.exists() else ""

    def __getitem__(self, name):
        return self._hosts[name]

    def __iter__(self):
        return iter(self._hosts.values())

    def __enter__(self):
        try:
            self.up()
        except BaseException:
            self.down()
            raise
        return self

    def __exit__(self, *_exception):
        self.down()

    def up(self):
        image.install_tools()
        self.down()
        (self.folder / "sockets").mkdir(parents=True)
        self.common.mkdir()
        self.common.chmod(0o755)
        self.folder.chmod(0o700)
        self._slurm_suite.write_text(image.chosen_slurm_suite())
        self._make_network()
        self._write_ssh_configs()
        self._write_inventory()
        self.renew(*self._hosts)
        self._serve_repositories()

    def down(self):
        if not self.folder.exists():
            return
        for host in self:
            host.destroy()
        ControlGroup(self.netns).end()
        run("ip", "netns", "delete", self.netns, check=False)
        run("rm", "-rf", "--one-file-system", self.folder)

    def renew(self, *names):
        """Replace the named hosts with new ones, as they were declared, and return them."""
        hosts = [self[name] for name in names]
        for host in hosts:
            host.destroy()
            host.start()
        for host in hosts:
            host.wait_until_booted()
        return hosts

    def start_playbook(self, playbook, *arguments, **options):
        """Start ansible-playbook on the lab's inventory; see Playbook for the options."""
        return Playbook(self, playbook, arguments, **options)

    def playbook(self, playbook, *arguments, fails=False, **options):
        """Run ansible-playbook to its end. It must succeed, or with `fails` it must not."""
        result = self.start_playbook(playbook, *arguments, **options).wait()
        if (result.returncode != 0) != fails:
            raise AssertionError(f"{playbook} exited with {result.returncode}:\n{result.output}")
        return result

    def control_path(self, host_name):
        return self.folder / "sockets" / host_name

    def _make_network(self):
        run("ip", "netns", "add", self.netns)
        commands = f"link set lo up\nlink add switch up type bridge\naddress add {SERVER}/24 dev switch\n"
        run("ip", "-n", self.netns, "-batch", "-", input=commands)

    def _write_ssh_configs(self):
        for key in ("host_key", "user_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", self.folder / key)
        (self.folder / "known_hosts").write_text(f"* {(self.folder / 'host_key.pub').read_text()}")
        # Every connection starts inside the lab's network and must meet the lab's own host key,
        # so no task, and no reboot, can reach anything but a test host.
        netcat = image.root_filesystem() / "usr/bin/busybox"
        common = "".join(f"Host {host.name}\n  HostName {host.address}\n" for host in self) + (
            "Host *\n"
            f'  ProxyCommand nsenter --net=/run/netns/{self.netns} "{netcat}" nc %h %p\n'
            f"  UserKnownHostsFile {self.folder}/known_hosts\n"
            "  StrictHostKeyChecking yes\n"
            f"  IdentityFile {self.folder}/user_key\n"
            "  IdentitiesOnly yes\n"
            "  KexAlgorithms curve25519-sha256\n"
            "  BatchMode yes\n"
            "  LogLevel ERROR\n"
        )
        (self.folder / "ssh_config").write_text(common)
        shared_connection = f"  ControlMaster auto\n  ControlPersist 600\n  ControlPath {self.control_path('%n')}.root"
        self.harness_ssh_config.write_text(f"{common}  User root\n{shared_connection}\n")

    def _write_inventory(self):
        shared = {
            "ansible_connection": "ssh",
            "ansible_user": "tester",
            "ansible_become": True,
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_pipelining": True,
            "ansible_ssh_timeout": 60,
            "ansible_ssh_host_key_checking": True,
            "ansible_ssh_args": f"-F {self.folder}/ssh_config -o ControlMaster=auto -o ControlPersist=600"
            f" -o ControlPath={self.control_path('%n')}",
            "lab_repository_url": REPOSITORY_URL,
        }
        groups = {"lab": {"vars": shared, "hosts": {}}}
        for host in self:
            groups["lab"]["hosts"][host.name] = {"lab_address": host.address, **host.spec.get("vars", {})}
            for group in host.spec.get("groups", []):
                groups.setdefault(group, {"hosts": {}})["hosts"][host.name] = {}
        self.inventory.write_text(json.dumps(groups, indent=2))

    def _serve_repositories(self):
        repositories = {path: folder for host in self for path, folder in host.spec.get("repositories", {}).items()}
        if not repositories:
            return
        site = self.folder / "www"
        packages.publish({path: self.scenario / folder for path, folder in repositories.items()}, site)
        server = [sys.executable, "-u", "-m", "http.server", "--bind", SERVER, "--directory", site, "80"]
        log = self.folder / "www.log"
        ControlGroup(f"{self.netns}/server").start(["nsenter", f"--net=/run/netns/{self.netns}", *server], log)
        wait_until(lambda: "Serving HTTP" in log.read_text(), "the package server")
