"""Slurm's programs as a stand-in, for the cases that are too many or too slow for the real cluster of system_slurm.

The rules for states and reasons are those of slurmctld 24.11. Those for reservations are the same from 23.02 to 26.05.
It shares no code with the collection.
"""

import itertools
import json
import math
import re
import shutil
import socketserver
import subprocess
import sys
import threading
import time
import types
from contextlib import contextmanager
from pathlib import Path

SITE = "ClusterName=test\nSlurmctldHost=head\nInclude slicewise.conf\n"
DATABASE = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=limits\n"
# What squeue prints for a plain job that waits, where it is not N/A.
WAITING = {"State": "PENDING", "Reason": "Resources", "SubmitTime": "1000", "EligibleTime": "1000", "Partition": "all"}
WAITING.update(Dependency="(null)", ReqNodes="", ExcNodes="", NodeList="", Feature="(null)", Reservation="(null)")
WAITING.update(NumNodes="1", NumTasks="1", NumCPUs="1", MinMemory="1M", OverSubscribe="OK", UserName="ml", Name="wrap")
REPEATS = {"HOURLY": 3600, "DAILY": 86400, "WEEKLY": 7 * 86400}
CLIENT = """#!{python} -S
import json, socket, sys
with socket.create_connection(("127.0.0.1", {port})) as server:
    server.sendall(json.dumps(["{program}", *sys.argv[1:]]).encode() + b"\\n")
    status, output, errors = json.load(server.makefile())
print(output, end="")
print(errors, end="", file=sys.stderr)
sys.exit(status)
"""


class Killed(BaseException):
    """The run ends here, with no chance to tidy up."""


class Slurm:
    def __init__(self, root, monkeypatch):
        from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import host, waiting
        from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import commands

        self.root = Path(root)
        self.folder = self.root / "etc/slurm"
        self.nodes, self.partitions, self.qos = {}, {}, {}
        self.reservations = {}
        self.ends, self.suspended = {}, {}  # By job: the end of its limit, and the minutes that it has left.
        self.waiting_in, self.waiting_for = [], {}
        self.queue = []  # Jobs, as the columns in which they differ from WAITING.
        self.tres, self.release = [], "24.11.5"
        self.environments = []  # For each of Slurm's programs that ran, its name and what `env` gave it.
        self.active = {"slurmctld", "slurmd"}
        self.changes = []
        self.memory = 512000
        self.keeps_reasons = False  # Without slurmdbd, a node that returns to service keeps its reason.
        self._seconds = itertools.count(1700000000)
        self.invocation = 0
        self.before_call = lambda argv: None
        self.fatal = None  # slurmctld does not start with this text in its files.
        self.put("etc/slurm/slurm.conf", SITE)
        self.put("etc/slurm/slicewise.conf", "")
        (self.root / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        monkeypatch.setenv("SLICEWISE_ROOT", str(root))
        programs = types.SimpleNamespace(**{**vars(subprocess), "run": self._run})
        monkeypatch.setattr(host, "subprocess", programs)
        clock = types.SimpleNamespace(now=0, time=time.time, monotonic=lambda: clock.now)
        clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
        monkeypatch.setattr(waiting, "time", clock)
        monkeypatch.setattr(commands, "_ENVIRONMENT", {})

    @contextmanager
    def installed(self, folder):
        """Put the programs in a folder, for modules that run in processes of their own."""
        run = self._run

        class Call(socketserver.StreamRequestHandler):
            def handle(self):
                answer = run(json.loads(self.rfile.readline()))
                self.wfile.write(json.dumps([answer.returncode, answer.stdout, answer.stderr]).encode())

        with socketserver.TCPServer(("127.0.0.1", 0), Call) as server:
            for program in ("scontrol", "squeue", "slurmd", "systemctl", "journalctl"):
                script = CLIENT.format(python=sys.executable, port=server.server_address[1], program=program)
                (folder / program).write_text(script)
                (folder / program).chmod(0o755)
            (folder / "env").symlink_to(shutil.which("env"))
            threading.Thread(target=server.serve_forever).start()
            try:
                yield self
            finally:
                server.shutdown()

    def put(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def add(self, name, state="IDLE", reason="", gres="", jobs=()):
        base, *flags = state.split("+")
        node = types.SimpleNamespace(base=base, flags=flags, reason=reason, gres=gres, jobs=list(jobs), started=1000)
        node.fields, node.reason_time = {}, next(self._seconds)
        self.nodes[name] = node
        return node

    def state(self, name):
        node = self.nodes[name]
        return "+".join([node.base, *node.flags]), node.reason

    def register(self, name, fault=None):
        node = self.nodes[name]
        node.started = int(time.time())
        node.flags = [flag for flag in node.flags if flag not in ("INVALID_REG", "NOT_RESPONDING")]
        if fault:
            node.flags = [*dict.fromkeys([*node.flags, "DRAIN"]), "INVALID_REG"]
            node.reason, node.reason_time = fault, next(self._seconds)

    def fall_silent(self, name):
        node = self.nodes[name]
        node.base, node.reason = "DOWN", " : ".join(filter(None, (node.reason, "Not responding")))
        node.flags.append("NOT_RESPONDING")
        node.reason_time = next(self._seconds)

    def fail_health_check(self, name):
        """LBNL's Node Health Check drains a node under the reason that it has, unless that is its own or `none`."""
        words = self.nodes[name].reason.split() or ["none"]
        self._update(name, "DRAIN", "NHC: bad DIMM" if words[0] in ("none", "NHC:") else " ".join(words))

    def resume(self, name):
        self._update(name, "RESUME")

    def reserve(self, name, nodes, start, end, flags=""):
        self.reservations[name] = types.SimpleNamespace(nodes=nodes, start=start, end=end, flags=flags)

    def let_pass(self, seconds):
        """Move every date back. Jobs end at their limits, and reservations that are over are purged."""
        self.ends = {job: end - seconds for job, end in self.ends.items()}
        for node in self.nodes.values():
            node.jobs = [job for job in node.jobs if self.ends.get(job, math.inf) > time.time()]
            node.base = "IDLE" if node.base == "MIXED" and not node.jobs else node.base
        for one in self.reservations.values():
            one.start, one.end = one.start - seconds, one.end - seconds
        self.reservations = {name: one for name, one in self.reservations.items() if one.end > time.time()}

    def _run(self, argv, **_options):
        argv = list(argv)
        given = []
        while argv[0] == "env" or "=" in argv[0]:
            given.append(argv.pop(0))
        if argv[0] in ("scontrol", "squeue", "sacctmgr", "slurmd"):
            self.environments.append((argv[0], dict(word.split("=", 1) for word in given[1:])))
        self.before_call(argv)
        program = getattr(self, f"_{argv[0]}", None)
        if program is None:
            raise FileNotFoundError(argv[0])
        try:
            return subprocess.CompletedProcess(argv, 0, program(*argv[1:]) or "", "")
        except RuntimeError as refusal:
            return subprocess.CompletedProcess(argv, 1, "", str(refusal))

    def _scontrol(self, *words):
        words = [word for word in words if word not in ("--all", "--details")]
        if words == ["--version"]:
            return f"slurm {self.release}\n"
        if words[:2] == ["show", "hostnames"]:
            return ""
        if "slurmctld" not in self.active:
            raise RuntimeError("Unable to contact slurm controller")
        if words[0] != "show":
            self.changes.append(" ".join(words))
            keys = dict(word.split("=", 1) for word in words[1:])
            return self._update(**keys) if "NodeName" in keys else self._change_reservation(words[0], **keys)
        if words[1] == "reservations":
            return "".join(map(self._shown_reservation, self.reservations)) or "No reservations in the system\n"
        if words[1] == "config":
            return "SelectTypeParameters    = CR_CORE_MEMORY\n"
        if words[1] == "partitions":
            return "".join(f"PartitionName={name}\n   {_row(fields)}\n\n" for name, fields in self.partitions.items())
        if not set(words[2:]) <= set(self.nodes):
            raise RuntimeError(f"Node {words[2]} not found")
        return "\n".join(self._shown(name) for name in words[2:] or self.nodes)

    def _shown_reservation(self, name):
        one = self.reservations[name]
        state = "ACTIVE" if one.start <= time.time() <= one.end else "INACTIVE"
        lines = [
            f"ReservationName={name} StartTime={one.start} EndTime={one.end} Duration=1-01:00:00",
            f"Nodes={one.nodes} NodeCnt=1 CoreCnt=32 Features=(null) PartitionName=(null) Flags={one.flags}",
            "TRES=cpu=64",
            f"Users=root Groups=(null) Accounts=(null) Licenses=(null) State={state} BurstBuffer=(null)",
            "MaxStartDelay=(null)",
            "Comment=Nodes=other StartTime=soon",
        ]
        return "\n   ".join(lines) + "\n\n"

    def _change_reservation(self, verb, ReservationName, StartTime="", EndTime="", Nodes=None, Users=None, Flags=""):
        present, now = self.reservations.get(ReservationName), time.time()
        if (present is None) != (verb == "create"):
            raise RuntimeError("Duplicate reservation name" if present else "Requested reservation is invalid")
        if verb == "delete":
            del self.reservations[ReservationName]
            return
        start, end = (int(re.fullmatch("uts([0-9]+)", text)[1]) for text in (StartTime, EndTime))
        nodes, flags = (present.nodes, present.flags) if present else (Nodes, f"{Flags},SPEC_NODES".lstrip(","))
        if present and present.start <= now:
            raise RuntimeError("Reservation already started")
        if not (present or Users):
            raise RuntimeError("Reservation request lacks users, groups or accounts")
        if start < now - (60 if present else 600) or end <= start:
            raise RuntimeError("Invalid time specified")
        for other in self.reservations.values():
            if other is present or nodes not in _names(other.nodes) or re.search("MAINT|OVERLAP", flags + other.flags):
                continue
            period = next((seconds for flag, seconds in REPEATS.items() if flag in other.flags), None)
            shifts = range(0, end - other.start, period) if period else [0]
            if any(other.start + shift < end and start < other.end + shift for shift in shifts):
                raise RuntimeError("Requested reservation overlaps with another reservation")
        if "IGNORE_JOBS" not in flags and any(self.ends.get(job, math.inf) > start for job in self.nodes[nodes].jobs):
            raise RuntimeError("Requested nodes are busy")
        self.reserve(ReservationName, nodes, start, end, flags)

    def _shown(self, name):
        node = self.nodes[name]
        lines = [
            f"NodeName={name} Arch=x86_64",
            f"Gres={node.gres or '(null)'}",
            f"State={self.state(name)[0]} {_row(node.fields)}",
        ]
        lines.append(f"BootTime=900 SlurmdStartTime={node.started}")
        if node.reason:
            first, *rest = node.reason.split("\n")
            lines += [f"Reason={first} [root@{node.reason_time}]", *(" " * 7 + line for line in rest)]
        return "\n   ".join([*lines, "Comment=State=IDLE Gres=gpu:99"]) + "\n"

    def _update(self, NodeName, State=None, Reason=None):
        node = self.nodes[NodeName]
        if State in ("RESUME", "UNDRAIN") and "INVALID_REG" in node.flags:
            raise RuntimeError("Invalid node state specified")
        reason = re.sub(r'^"|"\Z', "", Reason or "")
        if reason == node.reason and State in (None, node.base, *node.flags):
            return
        if reason:
            node.reason, node.reason_time = reason, next(self._seconds)
        cleared = {"DRAIN": ("DRAIN", "FAIL"), "RESUME": ("DRAIN", "FAIL"), "UNDRAIN": ("DRAIN",)}.get(State, ())
        node.flags = [flag for flag in node.flags if flag not in cleared] + (["DRAIN"] if State == "DRAIN" else [])
        if State == "DOWN":
            node.base, node.jobs = "DOWN", []
        if State == "RESUME" and node.base == "DOWN":
            node.base = "IDLE"
        if node.base != "DOWN" and not {"DRAIN", "FAIL"}.intersection(node.flags) and not self.keeps_reasons:
            node.reason = ""

    def _squeue(self, *words):
        if "--states=PENDING" in words:
            return "".join(f"{job}|ml|N/A|gres/{wish}|N/A|N/A|\n" for job, wish in self.waiting_for.items())
        if words[-1].startswith("--Format="):
            columns = [column.split(":") for column in words[-1].partition("=")[2].split(",")]
            jobs = ({**WAITING, "ArrayJobID": job["JobID"], **job} for job in self.queue)
            return "".join("".join(job.get(name, "N/A") + end for name, end in columns) + "\n" for job in jobs)
        if words[-1].startswith("--nodelist="):
            form = words[-2].partition("=")[2]
            return "".join(self._job_line(form, job) for job in self.nodes[words[-1].split("=")[1]].jobs)
        return "\n".join(self.waiting_in)

    def _job_line(self, form, job):
        left = self.suspended.get(job, max(0, self.ends.get(job, 0) - int(time.time())) // 60)
        days = f"{left // 1440}-" if left >= 1440 else ""
        cells = {"i": job, "u": "ml", "T": "SUSPENDED" if job in self.suspended else "RUNNING"}
        cells["L"] = f"{days}{left // 60 % 24:02}:{left % 60:02}:00" if job in self.ends else "UNLIMITED"
        cells["e"] = str(self.ends.get(job, "NONE"))
        return re.sub("%(.)", lambda letter: cells[letter[1]], form) + "\n"

    def _sacctmgr(self, *words):
        if "tres" in words:
            return "".join(f"{'|'.join(name.split('/'))}|{number}\n" for number, name in enumerate(self.tres, 1001))
        if "show" in words:
            return "".join(
                f"{name}|{','.join(f'{tres}={count}' for tres, count in qos['limits'].items())}|{qos['flags']}\n"
                for name, qos in self.qos.items()
            )
        self.changes.append(" ".join(words[1:]))
        given = dict(word.split("=", 1) for word in words if "=" in word)
        qos = self.qos.setdefault(given["Name"], {"limits": {}, "flags": ""})
        for tres, count in re.findall(r"([^,=]+)=(-?\d+)", given.get("MaxTRESPerUser", "")):
            # Like 25.11.0 to 25.11.5, which end a name at its first + or -.
            name = self.tres[int(tres) - 1001] if tres.isdecimal() else re.split("[+-]", tres)[0]
            if name not in self.tres:
                raise RuntimeError(f"no TRES known by type {name}")
            qos["limits"][name] = count
        qos["limits"] = {tres: count for tres, count in qos["limits"].items() if count != "-1"}
        qos["flags"] = given.get("Flags+", "" if "Flags-" in given else qos["flags"])
        return ""

    def _slurmd(self, _option):
        hardware = "CPUs=64 Boards=1 SocketsPerBoard=2 CoresPerSocket=16 ThreadsPerCore=2"
        return f"NodeName=any {hardware} RealMemory={self.memory} Gres=gpu:found:9\nUpTime=1-00:00:00\n"

    def _journalctl(self, *_words):
        return "slurmctld: fatal: the file is wrong\n"

    def _systemctl(self, verb, *words):
        daemon = words[-1].split(".")[0] if words else None
        if verb == "is-active" and daemon not in self.active:
            raise RuntimeError("inactive")
        if verb == "show":
            return f"InvocationID={self.invocation}\n"
        if verb in ("stop", "restart", "reload"):
            self.changes.append(f"{verb} {daemon}")
        if verb in ("stop", "restart"):
            self.active.discard(daemon)
        if verb == "restart":
            if daemon == "slurmctld":
                self.load()
            else:
                self.invocation += 1
            self.active.add(daemon)
        return ""

    def load(self):
        """Start slurmctld with its files."""
        statements = list(self._statements("slurm.conf"))
        if self.fatal and any(self.fatal in text for text in statements):
            raise RuntimeError("Job for slurmctld.service failed")
        defaults, defined = {"nodename": {}, "partitionname": {}}, {"nodename": {}, "partitionname": {}}
        for text in statements:
            keys = {key.lower(): value.strip('"') for key, value in re.findall(r'(\w+) *= *("[^"]*"|\S+)', text)}
            self.tres += [name for name in _names(keys.get("accountingstoragetres", "")) if name not in self.tres]
            kind = next(iter(keys))
            if kind in defined and keys[kind].upper() == "DEFAULT":
                defaults[kind].update(keys)
            elif kind in defined:
                for position, name in enumerate(_names(keys[kind])):
                    if name in defined[kind]:
                        raise RuntimeError(f"Duplicated {kind} {name}")
                    address = (
                        _names(keys["nodeaddr"])[position] if "nodeaddr" in keys else keys.get("nodehostname", name)
                    )
                    features = [side[key] for side in (keys, defaults[kind]) for key in side if "feature" in key]
                    defined[kind][name] = {**defaults[kind], **keys, "nodeaddr": address, "features": features}
        present = {name: keys for name, keys in defined["nodename"].items() if keys.get("state") != "FUTURE"}
        self.nodes = {name: self.nodes.get(name) or self.add(name) for name in present}
        for name, keys in present.items():
            self.nodes[name].gres = keys.get("gres", "")
            self.nodes[name].fields = _printed(keys, RealMemory="1", Weight="1", NodeAddr=None, CoresPerSocket="1")
            self.nodes[name].fields["AvailableFeatures"] = next(iter(keys["features"]), "(null)")
        self.partitions = {
            name: _printed(keys, State="UP", MaxTime="UNLIMITED", AllowGroups="ALL", SelectTypeParameters="NONE")
            for name, keys in defined["partitionname"].items()
        }

    def _statements(self, name):
        path = self.folder / name.replace("%c", "test")
        text = re.sub(r"(?<!\\)#.*", "", path.read_text(encoding="utf-8") if path.exists() else "")
        for line in re.sub(r"\\ *\n", "", text).replace("\\#", "#").splitlines():
            if line.lower().split()[:1] == ["include"]:
                yield from self._statements(line.split()[1])
            elif line.strip():
                yield line


def _names(hostlist):
    names = []
    for prefix, spans in re.findall(r"([^,\[]+)(?:\[(.*?)\])?", hostlist):
        for first, _dash, last in (span.partition("-") for span in spans.split(",")):
            numbers = range(int(first), int(last or first) + 1) if first else [""]
            names += [prefix + str(number).zfill(len(first)) for number in numbers]
    return names


def _printed(keys, **defaults):
    return {field: keys.get(field.lower(), default) for field, default in defaults.items()}


def _row(fields):
    return " ".join(f"{key}={value}" for key, value in fields.items())
