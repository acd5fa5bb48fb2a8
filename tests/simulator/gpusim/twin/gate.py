"""What a twin's host has in place of ssh. It never starts a shell, and runs only modules that stay on the host.

Ansible calls it with the host's folder, the options of ssh, and last the command.
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
import uuid

from gpusim.host import Host

# These find every file under the host's own root, and every program in its own bin folder.
ALLOWED = re.compile(
    r"ansible\.modules\.(ping|setup)|ansible_collections\.slicewise\.gpu\.plugins\.modules\."
    r"((gpu|mig|amd)_\w+|adopt_info|compute_instance|dcgm_service)"
)
MODULE_NAME = re.compile(rb"""(?:mod_name|module_fqn)=['"]([\w.]+)['"]""")
PIPED_PYTHON = re.compile(r"python[\d.]*'?( && sleep 0)?$")
SHUTDOWN = "/twin/shutdown"
REFUSAL = "A twin runs only the collection's GPU modules, since {} would act on this machine itself."


def run_module(host: Host, payload: bytes) -> int:
    names = {name.decode() for name in MODULE_NAME.findall(payload)}
    if names and all(map(ALLOWED.fullmatch, names)):
        return subprocess.run([str(host.python)], input=payload, cwd=host.root, check=False).returncode
    if names == {"ansible.modules.find"} and re.search(rb"patterns\W+shutdown\W", payload):  # Of the reboot action.
        print(json.dumps({"files": [{"path": SHUTDOWN}]}))
        return 0
    what = ", ".join(sorted(name.rpartition(".")[2] for name in names))
    print(json.dumps({"failed": True, "msg": REFUSAL.format(f"the module {what}" if what else "this program")}))
    return 1


def reboot(host: Host) -> None:
    """Reset the GPUs, and run the collection's boot units. The layout comes first, since it can reset a GPU."""
    host.reboot()
    for name in ("mig", "settings"):
        if (host.root / f"etc/systemd/system/multi-user.target.wants/slicewise-{name}.service").is_symlink():
            program = host.root / f"var/lib/slicewise/boot/{name}.pyz"
            subprocess.run([str(host.python), str(program), name], stdout=sys.stderr, check=False)
    (host.folder / "boot_id").write_text(str(uuid.uuid4()))


def answer(host: Host, command: str) -> int:
    wrapped = re.match(r"\S*sh -c ", command)
    command = shlex.split(command)[2] if wrapped else command
    if wrapped and PIPED_PYTHON.search(command):
        return run_module(host, sys.stdin.buffer.read())
    if command.startswith(f"{SHUTDOWN} "):
        reboot(host)
        return 0
    boot_id = host.folder / "boot_id"
    replies = {
        "cat /proc/sys/kernel/random/boot_id": boot_id.read_text() if boot_id.exists() else "first",
        "whoami": "root",
        "echo ~": "/root",
    }
    reply = replies.get(re.sub(r"(?<=~)\S+| && sleep 0$", "", command))
    print(reply or REFUSAL.format("a command or a copied file"))
    return 0 if reply else 1


if __name__ == "__main__":
    # With -O, Ansible asks after a shared connection, and there is none.
    sys.exit(255 if "-O" in sys.argv[2:-1] else answer(Host(sys.argv[1]), sys.argv[-1]))
