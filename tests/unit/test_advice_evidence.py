"""What advise makes of its sources: each job's device, the hours, the idle slices and what to switch on."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from time import gmtime, strptime

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError, Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import accounting, commands, sacct
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.evidence import gather
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.jobs import History, Job
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.kinds import with_kinds
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.occupancy import (
    unneeded_slices,
    with_enforced_limits,
)
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.site_hosts import SiteHost
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.sources import Sources, choose_sources
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.summary import summary_lines
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.usage import DAY, HOUR
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables
from fleet_facts import gpu, sliced

NOW = 1_800_000_000
SMALL = gpu("a100-80gb", 1, sliced("a100-80gb", "3g.40gb@4", "1g.10gb@0", "1g.10gb@1", "1g.10gb@2"))
A100, A30 = SMALL["name"], gpu("a30", 0)["name"]
MIXED = SiteHost("mixed", [gpu("a100-80gb", 0), SMALL], "mixed", "slurm", {"3g.40gb": "medium"})
SPLIT = SiteHost("split", [gpu("a30", 0, sliced("a30", "2g.12gb@0", "2g.12gb@2"))], "split", "slurm")
SLURM = Sources(3, slurm={"host": "head"})
CONFIG = "AccountingStorageType = accounting_storage/slurmdbd\nAccountingStorageTRES = cpu,gres/gpu\n"


def job(start=0, end=HOUR, **fields):
    return Job("1", "ada", start, start, end, **fields)


@pytest.mark.parametrize(
    ("fields", "expected", "is_guessed"),
    [
        ({"type": "a100"}, (A100, "", 1), False),
        ({"type": "A100_80GB"}, (A100, "", 1), False),
        ({"type": "medium", "node": "mixed"}, (A100, "3g.40gb", 3 / 7), False),
        ({"type": "nvidia_a100_3g.39gb"}, (A100, "3g.40gb", 3 / 7), False),
        ({"type": "a100_1g"}, (A100, "1g.10gb", 1 / 7), False),
        ({"type": "1g.6gb"}, (A30, "1g.6gb", 1 / 4), False),
        ({"node": "split"}, (A30, "2g.12gb", 1 / 2), False),
        ({"node": "split", "gpu_memory_mib": 20000}, (A30, "", 1), True),
        ({"node": "mixed"}, (A100, "", 1), True),
        ({"type": "v100"}, ("", "", 1), True),
    ],
)
def test_a_job_s_device_follows_from_its_type_and_node(fields, expected, is_guessed):
    history, guessed = with_kinds(History("", [job(**fields)]), [MIXED, SPLIT])
    assert ([(one.model, one.profile, one.share) for one in history.jobs], guessed) == ([expected], is_guessed)


def test_a_job_without_a_type_from_before_the_last_change_may_have_had_the_whole_gpu():
    host = SiteHost("split", SPLIT.gpus, "split", changed=HOUR)
    history, _guessed = with_kinds(History("", [job(node="split"), job(HOUR, DAY, node="split")]), [host])
    assert [one.profile for one in history.jobs] == ["", "2g.12gb"]


def test_slices_are_idle_since_the_jobs_last_needed_that_many():
    small = {"model": A100, "profile": "1g.10gb"}
    history = History("", [job(0, 2 * DAY, **small), job(DAY, 5 * DAY, **small)])

    def idle(host):
        return sorted((one.profile, one.count, one.since, one.at_least) for one in unneeded_slices(history, [host]))

    assert idle(MIXED) == [("1g.10gb", 1, 0, True), ("1g.10gb", 1, 2 * DAY, False), ("3g.40gb", 1, 0, True)]
    # A slice is not idle while it has a holder, nor from before it was made.
    held = gpu("a100-80gb", 1, sliced("a100-80gb", "3g.40gb@4!", "1g.10gb@0", "1g.10gb@1"))
    assert idle(SiteHost("mixed", [held], changed=3 * DAY)) == [("1g.10gb", 1, 3 * DAY, True)]


def test_memory_that_the_jobs_held_twice_over_was_no_limit():
    jobs = [job(start, start + HOUR, node="mixed", cpus=4, memory_mib=1000) for start in (0, 10, HOUR)]
    (host,) = with_enforced_limits(History("", jobs), [SiteHost("mixed", [], "mixed", cpus=8, memory_mib=1000)])
    assert (host.cpus, host.memory_mib) == (8, None)


@pytest.fixture
def ask_slurm(monkeypatch):
    """slurmdbd gives the jobs, and of their steps those, that touch the period."""

    def ask(rows=(), config=CONFIG):
        def answer(program, *words, **_variables):
            if program == "scontrol":
                node = "NodeName=mixed CPUEfctv=30 CPUTot=32\n   Gres=gpu:5 RealMemory=9000 State=IDLE\n"
                return config if "config" in words else node
            options = dict(word.partition("=")[::2] for word in words)
            first, last = (strptime(options[key], "%Y-%m-%dT%H:%M:%S")[:6] for key in ("--starttime", "--endtime"))
            touched = [row for row in rows if gmtime(row["Start"])[:6] < last and gmtime(row["End"])[:6] >= first]
            mark = options["--delimiter"]
            return "".join("".join(f"{row.get(name, '')}{mark}" for name in sacct.FIELDS) + "\n" for row in touched)

        monkeypatch.setattr(commands, "ask", answer)
        monkeypatch.setattr(accounting.time, "time", lambda: NOW)
        return json.loads(json.dumps(accounting.read_jobs({"days": 3, "config_dir": "", "bin_dir": ""})))

    return ask


def row(name, start, end, **fields):
    times = {"Submit": NOW - start * HOUR, "Start": NOW - start * HOUR, "End": NOW - end * HOUR}
    return {"JobID": name, "User": "ada", "NodeList": "mixed", **times, **fields}


def test_the_days_of_slurm_s_accounting_add_up(ask_slurm):
    rows = [
        row("1", 100, 2, AllocTRES="gres/gpu=1,gres/gpu:a100=1", AdminComment="a|b\nc"),
        row("1.0", 60, 59, TRESUsageInTot="gres/gpumem=9G,gres/gpuutil=50"),
        row("1.1", 3, 2, TRESUsageInTot="gres/gpumem=1G,gres/gpuutil=5"),
        row("2", 30, 23, AllocTRES="gres/gpu=2,gres/gpu:1g.10gb=2", User="lin"),
        row("3", 3, 2, AllocTRES="gres/gpu=1", NodeList="other[1-2]"),
    ]
    found = gather(SLURM, [MIXED], ask_slurm(rows), {})

    assert [(one.id, one.gpu_memory_mib) for one in found.history.jobs] == [("1", 9216), ("2", None)]
    assert found.history.left_out == {"ran on other nodes": 1}
    assert [(host.cpus, host.memory_mib) for host in found.hosts] == [(30, None)]
    hours = [(one.name, one.given, one.measured, one.used) for one in (*found.usage.by_profile, *found.usage.by_user)]
    assert hours == [("whole", 70, 70, 35), ("1g.10gb", 2, 0, 0), ("ada", 70, 70, 35), ("lin", 2, 0, 0)]
    assert summary_lines(found, ["An answer."])[1:] == [
        "Slurm's accounting on head has 2 jobs from 2027-01-12 to 2027-01-15.",
        "72 GPU hours were given. Of the 97% with a figure, at most 50% were used.",
        "2 devices stayed idle, the first since 2027-01-12 or before.",
    ]


@pytest.mark.parametrize(
    ("config", "rows", "remedy"),
    [
        ("AccountingStorageType = (null)\n", [], "Set up slurmdbd"),
        (CONFIG.replace(",gres/gpu", ""), [row("1", 2, 1, AllocTRES="cpu=1")], "Add gres/gpu to AccountingStorageTRES"),
        (CONFIG, [row("1", 2, 1, AllocTRES="gres/gpu=1", NodeList="other")], "Raise `gpu_advise_days`"),
        (CONFIG, [row("1", 2, 1, AllocTRES="gres/gpu=1")], "AutoDetect=nvml"),
    ],
)
def test_without_usable_history_it_says_what_to_switch_on(ask_slurm, config, rows, remedy):
    assert remedy in gather(SLURM, [MIXED], ask_slurm(rows, config), {}).switch_on[0]


def test_no_slice_is_called_idle_while_a_job_without_a_type_may_have_had_it(ask_slurm):
    found = gather(SLURM, [MIXED], ask_slurm([row("1", 60, 1, AllocTRES="gres/gpu=1")]), {})
    assert found.usage.idle == []
    assert "Add each type to AccountingStorageTRES" in found.history.doubts[0]


@pytest.mark.parametrize(("untyped", "is_in_doubt"), [(2, False), (10, True)])
def test_more_than_a_few_guessed_types_put_the_history_in_doubt(untyped, is_in_doubt):
    history, _guessed = with_kinds(History("", [job()] * untyped + [job(type="a100")] * 100), [MIXED])
    (told,) = history.doubts if is_in_doubt else history.notes
    assert "the column type" in told and bool(history.doubts) is is_in_doubt
    assert not with_kinds(History("", [job()] * 100), [SiteHost("whole", [gpu("a30", 0)])])[0].doubts


@pytest.mark.parametrize(
    ("node", "absent", "is_in_doubt"),
    [("", ["down"], True), ("elsewhere", ["down"], True), ("mixed", ["down"], False), ("", [], False)],
)
def test_jobs_that_may_have_run_on_an_absent_host_put_the_history_in_doubt(node, absent, is_in_doubt):
    history, _guessed = with_kinds(History("", [job(type="a100", node=node)]), [MIXED], absent)
    assert ["down" in doubt for doubt in history.doubts] == [True] * is_in_doubt


def test_a_user_who_sees_only_their_own_jobs_is_refused(ask_slurm, monkeypatch):
    monkeypatch.setattr(accounting.os, "geteuid", lambda: 1000)
    monkeypatch.setattr(accounting.getpass, "getuser", lambda: "ada")
    with pytest.raises(DriverError, match="PrivateData"):
        ask_slurm([row("1", 2, 1, AllocTRES="gres/gpu=1")])


def test_a_source_that_cannot_be_read_is_no_empty_history(ask_slurm):
    with pytest.raises(DriverError, match="accounting could not be read on head: refused"):
        gather(SLURM, [MIXED], {"msg": "refused"}, {})
    both = Sources(3, slurm=SLURM.slurm, monitoring={"host": "server"})
    with pytest.raises(DriverError, match="Prometheus could not be read on server: refused"):
        gather(both, [MIXED], ask_slurm(), {"msg": "refused"})
    found = gather(both, [MIXED], ask_slurm([row("1", 2, 1, AllocTRES="gres/gpu=1")]), {"msg": "refused"})
    assert found.notes == ["Prometheus could not be read on server: refused"]


def device(host, number, profile, **figures):
    place = {"host": host, "gpu_vendor": "nvidia", "gpu": "0", "slice": number, "profile": profile, "model": ""}
    return {**place, "name": "", "minutes": 600, "busy_minutes": 0, "last_busy": None, "is_idle": True, **figures}


def test_prometheus_gives_the_hours_of_hosts_without_a_queue_and_the_idle_devices_of_all(ask_slurm):
    devices = [
        device("split", "1", "2g.12gb", busy_minutes=300, not_idle=NOW - HOUR, last_busy=NOW - HOUR),
        device("split", "2", "2g.12gb", name="chat", not_idle=NOW - 2 * DAY, last_busy=NOW - 2 * DAY),
        device("split", "3", "whole", minutes=60, not_idle=None, is_idle=False),
        device("mixed", "9", "1g.10gb", not_idle=None),
        device("elsewhere", "9", "1g.10gb", not_idle=None),
    ]
    hosts = [MIXED, SiteHost("split", SPLIT.gpus), SiteHost("new", SPLIT.gpus)]
    slurm = ask_slurm([row("1", 2, 1, AllocTRES="gres/gpu:a100=1")])
    found = gather(SLURM, hosts, slurm, {"since": NOW - 3 * DAY, "until": NOW, "devices": devices})

    assert [(one.name, one.given, one.used) for one in found.usage.by_model] == [(A30, 11, 2.5), (A100, 1, 0)]
    assert [(one.host, one.device, NOW - one.since, one.at_least) for one in found.usage.idle] == [
        ("mixed", "GPU 0 slice 9", 3 * DAY, True),
        ("split", "GPU 0 slice 2 (chat)", 2 * DAY, False),
    ]
    assert found.switch_on[-1].startswith("There is no history of new.")


def sources(hostvars, **variables):
    groups = {"monitoring": [name for name in hostvars if name == "server"]}
    hosts = [SiteHost(name, [], scheduler="slurm") for name in hostvars if name != "server"]
    return choose_sources(Variables({"hostvars": hostvars, "groups": groups, **variables}), hosts)


def test_whom_it_asks():
    server = {"monitoring_prometheus_address": "::", "monitoring_prometheus_port": " 9091"}
    found = sources({"a": {}, "b": {"slurm_gres_controller": " head"}, "server": server}, gpu_advise_days="")
    assert (found.days, found.slurm["host"], found.monitoring) == (
        30,
        "head",
        {"host": "server", "url": "http://[::1]:9091"},
    )
    found = sources({"a": {}, "server": {"monitoring_stack": "no"}})
    assert (found.slurm["host"], found.monitoring) == ("a", None)
    found = sources({"a": {}, "server": {}}, gpu_advise_jobs="jobs.csv", gpu_advise_prometheus="me:secret@localhost")
    assert found.for_tasks() == {"days": 30, "slurm": {}, "monitoring": {}}
    with pytest.raises(Invalid, match="Slurm clusters of one, two"):
        sources({"a": {"slurm_gres_controller": "one"}, "b": {"slurm_gres_controller": "two"}})
    with pytest.raises(Invalid, match="must be a URL"):
        sources({}, gpu_advise_prometheus="file:///jobs")


@pytest.mark.parametrize(("status", "message"), [(200, "does not answer as"), (401, "answered 401"), (302, "302")])
def test_a_server_that_is_no_prometheus_is_named_without_its_password(monkeypatch, status, message):
    asked = []

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path.partition("?")[0], self.headers["Authorization"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(Invalid, match=message) as error:
                gather(Sources(1, prometheus=f"http://me:s%40lt@127.0.0.1:{server.server_port}/prom/"), [MIXED], {}, {})
        finally:
            server.shutdown()
    assert asked == [("/prom/api/v1/query", "Basic bWU6c0BsdA==")]
    assert "s%40lt" not in str(error.value)
