"""One test host: a systemd-nspawn container that is reached over SSH."""

import json
import shlex
import shutil
from pathlib import Path

from . import conda, gpus, image
from .commands import ControlGroup, LabError, run, wait_until

HERE = Path(__file__).parent
MARKER = "/etc/slicewise-test-host"
SPEC_KEYS = {
    *("name", "groups", "vars", "gpus", "driver", "services"),
    *("docker", "files", "enable", "repositories", "conda", "newer_slurm"),
}
CONTAINER_IMAGE = "localhost/busybox"


class Host:
    def __init__(self, lab, spec, number):
        if unknown := set(spec) - SPEC_KEYS:
            raise LabError(f"Unknown keys for host {spec.get('name')}: {sorted(unknown)}")
        self.lab = lab
        self.spec = spec
        self.name = spec["name"]
        self.number = number
        self.address = f"192.0.2.{number}"
        self.folder = lab.folder / "hosts" / self.name
        self._netns = f"{lab.netns}-{number}"

    def __repr__(self):
        return f"<test host {self.name}>"

    @property
    def simulator(self):
        """The simulated GPUs of this host, as seen from outside it."""
        return gpus.simulator(self)

    def run(self, script, check=True, **options):
        """Run a shell script on the host as root."""
        return run("ssh", "-F", self.lab.harness_ssh_config, self.name, script, check=check, **options)

    def output(self, script):
        return self.run(script).stdout.strip()

    def read(self, path):
        return self.run(f"cat {shlex.quote(path)}").stdout

    def write(self, path, text, mode="644"):
        self.run(f"install -Dm {mode} /dev/stdin {shlex.quote(path)}", input=text)

    def exists(self, path):
        return self.output(f"test -e {shlex.quote(path)} && echo yes || echo no") == "yes"

    def unit(self, name=""):
        """The properties of a systemd unit, such as ActiveState; without a name, those of systemd itself."""
        return dict(line.split("=", 1) for line in self.output(f"systemctl show {name}").splitlines())

    def active(self, *units):
        """Those of the units that are running."""
        states = self.run(shlex.join(["systemctl", "is-active", *units]), check=False).stdout.split()
        if len(states) != len(units):
            raise LabError(f"{self.name} did not tell the state of {units}")
        return [unit for unit, state in zip(units, states) if state == "active"]

    def journal(self, *filters):
        """The journal of every boot so far, as dictionaries; filters are journalctl's."""
        lines = self.output(shlex.join(["journalctl", "--merge", "--output=json", *filters])).splitlines()
        return [json.loads(line) for line in lines]

    def boots(self):
        """How often the host has booted since it was made."""
        return len(self.read("/var/log/lab-boots").splitlines())

    def reboot(self, wait=True):
        """Reboot. Return when SSH is back or, with `wait`, when every unit has started or failed."""
        before = self.boots()
        if self.read(MARKER).strip() != self.lab.name or self.output("systemd-detect-virt -c") != "systemd-nspawn":
            raise LabError(f"{self.name} is not a test host of this lab")
        self.run("systemctl --no-block reboot", check=False)
        count = "wc -l </var/log/lab-boots"
        wait_until(lambda: self.run(count, check=False).stdout.strip() == str(before + 1), f"{self.name} to reboot")
        if wait:
            self.wait_until_booted()

    def start_job(self, *place, name="train"):
        """Run a job on GPU [START [COMPUTE_ID]] as the unit NAME.service, and return its pid."""
        self.run(
            f"systemd-run --unit={name} --property=Type=notify gpu-client {name} --job {' '.join(map(str, place))}"
        )
        return int(self.unit(name)["MainPID"])

    def import_image(self, engine="docker"):
        """Give Docker or Podman a small image, and return its name."""
        self.run(
            "set -e; cd $(mktemp -d); mkdir bin; cp /usr/bin/busybox bin; chroot . /bin/busybox --install -s /bin;"
            f" tar -c . | {engine} import - {CONTAINER_IMAGE}"
        )
        return CONTAINER_IMAGE

    def start(self):
        """Make a new disk and boot it, without waiting."""
        for name in ("disk", "work", "root", "docker", "containers", "simulator"):
            (self.folder / name).mkdir(parents=True)
        self._prepare_disk()
        self._connect()
        own_suite = image.NEWER_SLURM_SUITE if self.spec.get("newer_slurm") else image.SUITE
        layers = ":".join(map(str, image.layers(self.lab.slurm_suite or own_suite)))
        command = ["unshare", "--mount", HERE / "boot.sh", self.name, self.folder, layers]
        command += [f"/run/netns/{self._netns}", self.lab.common]
        if "conda" in self.spec:
            command.append(f"--bind-ro={conda.prefix(self.spec['conda'])}:/opt/conda")
        self._processes().start(command, self.folder / "console.log")

    def wait_until_booted(self):
        def booted():
            return self.run("systemctl is-system-running --wait", check=False).stdout.strip() in ("running", "degraded")

        try:
            wait_until(booted, f"{self.name} to boot")
        except LabError as error:
            raise LabError(f"{error}:\n{(self.folder / 'console.log').read_text(errors='replace')[-3000:]}") from None

    def destroy(self):
        """Cut the power and drop the disk. The host stays in the inventory, unreachable."""
        run("ssh", "-F", self.lab.harness_ssh_config, "-O", "exit", self.name, check=False)
        run("ssh", "-o", f"ControlPath={self.lab.control_path(self.name)}", "-O", "exit", self.name, check=False)
        self._processes().end()
        run("ip", "-n", self.lab.netns, "link", "delete", f"port{self.number}", check=False)
        run("ip", "netns", "delete", self._netns, check=False)
        run("rm", "-rf", "--one-file-system", self.folder)

    def put(self, path, text, mode=0o644):
        """Write to the disk of a host that has not booted yet."""
        target = self.folder / "disk" / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        target.chmod(mode)

    def _processes(self):
        return ControlGroup(f"{self.lab.netns}/host{self.number}")

    def _prepare_disk(self):
        disk = self.folder / "disk"
        shutil.copytree(HERE / "guest", disk, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        self.put(MARKER, f"{self.lab.name}\n")
        self.put("/etc/hostname", f"{self.name}\n")
        self.put("/etc/hosts", "127.0.0.1 localhost\n" + "".join(f"{h.address} {h.name}\n" for h in self.lab))
        self.put("/etc/resolv.conf", "")
        self.put("/etc/machine-id", f"{self.number:032x}\n")
        # Debian's mirror cannot be reached from the lab, and apt would wait for it.
        self.put("/etc/apt/sources.list", "")
        self.put("/etc/ssh/lab_host_key", (self.lab.folder / "host_key").read_text(), 0o600)
        self.put("/etc/ssh/lab_authorized_keys", (self.lab.folder / "user_key.pub").read_text())
        gpus.install(self)
        for folder in self.spec.get("files", []):
            shutil.copytree(self.lab.scenario / folder, disk, dirs_exist_ok=True, symlinks=True)
        docker = ["docker.service", "docker.socket"] if self.spec.get("docker") else []
        for unit in ["lab-boots", *docker, *self.spec.get("enable", [])]:
            self.enable(unit)

    def enable(self, unit):
        """Enable a unit on the disk of a host that has not booted yet."""
        unit = unit if unit.endswith((".service", ".socket")) else f"{unit}.service"
        wants = self.folder / "disk/etc/systemd/system/multi-user.target.wants"
        wants.mkdir(exist_ok=True)
        own = (wants.parent / unit).exists()
        (wants / unit).symlink_to(f"/etc/systemd/system/{unit}" if own else f"/usr/lib/systemd/system/{unit}")

    def _connect(self):
        port = f"port{self.number}"
        run("ip", "netns", "add", self._netns)
        # A fixed hardware address keeps the neighbours' ARP caches right when the host is made anew.
        peer = f"peer name eth0 address 02:00:00:00:00:{self.number:02x} netns {self._netns}"
        outside = f"link add {port} type veth {peer}\nlink set {port} master switch up\n"
        run("ip", "-n", self.lab.netns, "-batch", "-", input=outside)
        inside = f"address add {self.address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        run("ip", "-n", self._netns, "-batch", "-", input=inside)
