"""What the progress callback says, and when."""

from types import SimpleNamespace

from ansible_collections.slicewise.gpu.plugins.plugin_utils._output.notice import HostOutcome, Notice, printable
from ansible_collections.slicewise.gpu.plugins.plugin_utils._output.task_events import Event, waits_for
from ansible_collections.slicewise.gpu.plugins.plugin_utils._output.transcript import Failure, Transcript
from ansible_collections.slicewise.gpu.plugins.plugin_utils._output.waits import Waits

CLEAN = {"failures": 0, "unreachable": 0, "changed": 0}


def texts(lines):
    return [line.text for line in lines]


def outcome(host, state, reason):
    return HostOutcome(host, state, state, reason)


def summary(*hosts):
    return Notice(["the counts"], hosts, is_summary=True)


def test_a_rescued_failure_is_said_once_with_its_hosts_outcome():
    transcript, failed = Transcript(), outcome("n2", "failed", "The drain failed. It is as it was.")
    transcript.hold(Failure("n2", "Drain", "The drain failed.", ["no such queue"]))
    changed = outcome("n1", "changed", "2 created")

    assert texts(transcript.tell(Notice(hosts=[changed]))) == ["n1 changed: 2 created"]
    assert texts(transcript.tell(Notice(hosts=[failed]))) == [
        "n2 failed: The drain failed. It is as it was.",
        '    in the task "Drain"',
        "    no such queue",
    ]
    assert transcript.fail(Failure("n2", "Fail the host", failed.reason)) == []
    transcript.hold(Failure("n2", "Fail the host", "failed: see the summary.", is_in_summary=True))
    assert texts(transcript.tell(summary(changed, failed))) == ["the counts", "n2 failed: see above"]
    assert transcript.close({"n1": CLEAN, "n2": CLEAN}, is_check=False) == []


def test_a_failure_that_no_outcome_gives_is_never_lost():
    for event in (
        lambda transcript: transcript.tell(Notice(hosts=[outcome("n1", "failed", "Something else failed.")])),
        lambda transcript: transcript.tell(Notice(["0 changed, 1 failed"], is_summary=True)),
        lambda transcript: transcript.close({"n1": CLEAN}, is_check=False),
        Transcript.release,
    ):
        transcript = Transcript()
        transcript.hold(Failure("n1", "Revert", "failed"))
        assert texts(event(transcript))[:2] == ["n1 failed: failed", '    in the task "Revert"']
        assert transcript.release() == []


def test_a_failure_that_a_role_rescues_and_then_raises_again_is_said_once():
    transcript = Transcript()
    transcript.hold(Failure("n1", "Share", "No room."))

    said = transcript.fail(Failure("n1", "Fail the host", "No room."))

    assert texts([*said, *transcript.release()]) == ["n1 failed: No room.", '    in the task "Share"']


def test_a_mark_of_failure_is_said_if_the_summary_never_comes():
    transcript = Transcript()
    transcript.hold(Failure("n1", "Fail the host", "deferred: see the summary.", is_in_summary=True))

    assert "n1 failed: deferred: see the summary." in texts(transcript.close({"n1": CLEAN}, is_check=False))


def test_an_unreachable_host_is_said_at_once_and_only_named_later():
    transcript = Transcript()
    lost = [outcome(host, "deferred", f"unreachable: No route to {host}") for host in ("n1", "n2", "n3")]

    for host in ("n1", "n2", "n3"):
        assert texts(transcript.lose(host, f"No route to {host}")) == [f"{host} unreachable: No route to {host}"]
        assert transcript.lose(host, f"No route to {host}") == []
    assert texts(transcript.tell(summary(*lost))) == ["the counts", "n[1-3] deferred: unreachable: see above"]


def test_a_summary_that_lists_a_failure_in_its_own_words_has_said_it():
    transcript = Transcript()
    for host in ("n1", "n2"):
        transcript.hold(Failure(host, "Read", "No driver."))

    lines = ["In the way:", "  n[1-2]: No driver."]
    assert texts(transcript.tell(Notice(lines, is_summary=True))) == lines


def test_a_long_summary_names_every_host_and_gives_every_failure():
    hosts = [outcome(f"{state}{n}", state, f"reason {n}") for state in ("deferred", "failed") for n in range(25)]

    lines = texts(Notice(hosts=hosts).lines())

    assert lines[20] == "and 5 more deferred: deferred[20-24]"
    assert lines[21:] == [f"failed{n} failed: reason {n}" for n in range(25)]


def test_a_playbook_without_a_summary_ends_with_its_hosts():
    transcript = Transcript()
    transcript.lose("n4", "No route")
    counts = {"n1": {**CLEAN, "changed": 2}, "n2": CLEAN, "n3": {**CLEAN, "failures": 1}, "n4": CLEAN}

    assert texts(transcript.close(counts, is_check=True)) == [
        *("1 would change: n1", "1 unchanged: n2", "1 failed: n3", "1 unreachable: n4"),
    ]
    assert texts(Transcript().close({}, is_check=False)) == ["No host matched."]


def test_a_wait_is_named_soon_and_then_ever_more_seldom():
    waits = Waits()
    for host, awaited in (("n1", "job 7"), ("n2", "job 7"), ("n3", ""), ("n4", "job 8")):
        waits.begin("task", "Drain", host, awaited, now=100)
    waits.end("task", "n4")

    said = {second: texts(lines) for second in range(4000) if (lines := waits.due(100 + second))}

    assert list(said) == [5, 65, 325, 1225, 2125, 3025, 3925]
    assert said[5] == ["n[1-2] waiting for job 7 (5 s)", 'n3 still in the task "Drain" (5 s)']
    assert said[3925][0] == "n[1-2] waiting for job 7 (1 h 5 min)"


def test_a_task_that_is_long_only_by_its_many_hosts_is_named_too():
    waits, said = Waits(), []
    for second in range(40):
        waits.begin("task", "Plan", f"n{second}", "", now=second)
        said += texts(waits.due(second))
        waits.end("task", f"n{second}")

    assert said == ['n30 still in the task "Plan" (30 s)']
    assert waits.due(1000) == []


def test_a_task_with_no_log_does_not_say_what_it_waits_for():
    variables = SimpleNamespace(get_vars=lambda **_scope: {})
    task = SimpleNamespace(vars={"_gpu_waits_for": "job  7"}, no_log=False, get_variable_manager=lambda: variables)
    task.get_play = task.get_loader = lambda: None

    assert waits_for(None, task) == "job 7"
    task.no_log = True
    assert waits_for(None, task) == ""


def test_a_jobs_name_cannot_move_the_cursor():
    assert printable("caf\u00e9\x1b[2J\r\u202e") == "caf\u00e9\\x1b[2J\\r\\u202e"


def test_a_missing_file_of_tasks_gives_its_reason():
    assert Event("n1", None, {"reason": "Could not find\n'own.yml'"}).message == "Could not find 'own.yml'"


def test_a_host_whose_delegate_is_unreachable_is_not_called_unreachable():
    transcript = Transcript()
    assert texts(transcript.lose("head", "No route.", on_behalf_of="n1")) == ["head unreachable: No route."]
    counts = {"n1": {"unreachable": 1, "failures": 0, "changed": 0}}
    assert texts(transcript.close(counts, is_check=False)) == ["1 failed: n1"]
