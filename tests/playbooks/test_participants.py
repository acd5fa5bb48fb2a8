"""A participant is one role and one line in the registry. These tests add one of each kind to a copy of the source."""

import json

import pytest
from source_tree import copy_source

ENTRIES = """\
    Participant("badge", Kind.FOLLOWER, "badge", "the badge", "gpu_badge"),
    Participant("firmware", Kind.STATE, "firmware", "the firmware", "gpu_firmware"),
    Participant("queue", Kind.SCHEDULER, "queue", "the queue", "gpu_queue"),
"""
# It keeps the number of slices in a file. `badge_plan` stands in for a plan that its author got wrong.
BADGE = {
    "plan": [
        {"slicewise.gpu.gpu_facts": {}},
        {
            "ansible.builtin.set_fact": {"_gpu_plan_badge": "{{ badge_plan | default(honest) }}"},
            "vars": {
                "shown": "{{ lookup('ansible.builtin.file', badge_file) | int }}",
                "slices": "{{ ansible_facts.gpus[0].devices | length }}",
                "honest": {
                    "status": "{{ 'converged' if shown | int == slices | int else 'differs' }}",
                    "summary": "the badge is stale",
                },
            },
            "when": "badge_plan | default('') != 'forgotten'",
        },
    ],
    "sync": [
        {"slicewise.gpu.gpu_facts": {}},
        {
            "ansible.builtin.fail": {"msg": "no room on the badge"},
            "when": "ansible_facts.gpus[0].devices | length > badge_room | default(9)",
        },
        {
            "ansible.builtin.copy": {
                "content": "{{ ansible_facts.gpus[0].devices | length | string }}",
                "dest": "{{ badge_file }}",
            }
        },
    ],
}


def noted(step):
    return {"ansible.builtin.shell": f"echo {step} >> {{{{ steps_file }}}}"}


def planned(name, step, **plan):
    """It differs until that step has been noted."""
    status = f"{{{{ 'converged' if '{step}' in lookup('ansible.builtin.file', steps_file) else 'differs' }}}}"
    return [{"ansible.builtin.set_fact": {f"_gpu_plan_{name}": {"status": status, "summary": name, **plan}}}]


# It takes the steps around a reboot. The reboot itself is left out, since the connection is local.
ASK = {
    "ansible.builtin.include_role": {"name": "slicewise.gpu.rollout", "tasks_from": "ask_for_reboot"},
    "vars": {"_gpu_reboot": {"needed": False}},
}
FIRMWARE = {
    "plan": planned("firmware", "resume", disruptive=True, writes=True),
    "change": [noted("change"), ASK],
    **{step: [noted(step)] for step in ("stage", "prepare", "resume", "revert")},
}
# Its drain goes through `queue_head`, with one of our modules or with one of Ansible's.
QUEUE = {
    "plan": planned("queue", "sync", disruptive=True, waits=True),
    "drain": [
        {"slicewise.gpu.gpu_facts": {}, "delegate_to": "{{ queue_head }}", "when": "queue_module == 'ours'"},
        {"ansible.builtin.ping": {}, "delegate_to": "{{ queue_head }}", "when": "queue_module == 'theirs'"},
        noted("drain"),
    ],
    **{step: [noted(step)] for step in ("sync", "revert", "release")},
}


@pytest.fixture(scope="module")
def with_toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collections")
    collection = copy_source(folder / "ansible_collections/slicewise/gpu")
    for role, steps in {"badge": BADGE, "firmware": FIRMWARE, "queue": QUEUE}.items():
        (collection / f"roles/{role}/tasks").mkdir(parents=True)
        for step, tasks in steps.items():
            (collection / f"roles/{role}/tasks/{step}.yml").write_text(json.dumps(tasks))
    registry = collection / "plugins/plugin_utils/_rollout/registry.py"
    registry.write_text(registry.read_text().replace("\n)\n", f"\n{ENTRIES})\n", 1))
    return {"ANSIBLE_COLLECTIONS_PATH": str(folder)}


@pytest.fixture
def add_badged(add, fleet):
    def add_host(name, **variables):
        badge = fleet.folder / f"{name}.badge"
        badge.write_text("0")
        return add(name, gpu_badge=True, badge_file=str(badge), **variables), badge

    return add_host


def test_a_new_follower_is_planned_synced_and_taken_back_with_the_rest(fleet, add_badged, with_toys):
    (_new_host, new), (stale_host, stale) = add_badged("new"), add_badged("stale")
    stale_host.seed(0, "2g@0", "1g@2", "1g@3")
    cramped_host, cramped = add_badged("cramped", badge_room=2)
    cramped_host.seed(0, "2g@0", "2g@2")
    found = cramped_host.shape()

    run = fleet.play("slicewise.gpu.apply", env=with_toys, gpu_serial="100%")

    assert run.summary == "2 changed, 0 unchanged, 0 deferred, 1 failed, 0 not reached", run.output
    assert "stale changed: the badge is stale" in run.output
    assert "cramped failed: no room on the badge (The host is back as it was.)" in run.output
    assert [badge.read_text() for badge in (new, stale, cramped)] == ["3", "3", "2"]
    assert stale_host.journal() == []
    assert cramped_host.journal()
    assert cramped_host.shape() == found


def test_a_plan_that_is_missing_or_unknown_is_never_converged(fleet, add_badged, with_toys):
    plans = {"missing": "forgotten", "unknown": {"status": "fine"}, "garbled": ["converged"]}
    hosts = [add_badged(name, badge_plan=plan)[0] for name, plan in plans.items()]

    run = fleet.play("slicewise.gpu.apply", env=with_toys)

    assert [run.recap[name]["failed"] for name in plans] == [1, 1, 1]
    assert "broken: badge gave no plan" in run.output
    assert "broken: badge gave a plan with the status 'fine'" in run.output
    assert [host.journal() for host in hosts] == [[], [], []]


@pytest.fixture
def add_noting(add, fleet):
    def add_host(name, **variables):
        steps = fleet.folder / f"{name}.steps"
        steps.write_text("")
        return add(name, steps_file=str(steps), **variables), lambda: steps.read_text().split()

    return add_host


def test_a_new_state_and_a_new_scheduler_take_every_step_that_they_have_a_file_for(fleet, add_noting, with_toys):
    host, steps = add_noting("node", gpu_firmware=2, gpu_queue=True, queue_head="node", queue_module="none")

    run = fleet.play("slicewise.gpu.apply", env=with_toys)

    assert steps() == ["drain", "stage", "change", "prepare", "resume", "sync", "release"], run.output
    assert (run.returncode, len(host.layout(0))) == (0, 3)


def test_a_scheduler_that_loses_its_connection_never_goes_on_undrained(fleet, add, add_noting, with_toys, unreachable):
    add("head", **unreachable)
    nodes = {
        name: add_noting(name, gpu_queue=True, queue_head="head", queue_module=name) for name in ("ours", "theirs")
    }

    run = fleet.play("slicewise.gpu.apply", env=with_toys, gpu_hosts="ours,theirs", gpu_serial="100%")

    assert [(host.journal(), steps()) for host, steps in nodes.values()] == [([], ["release"]), ([], [])], run.output
    assert "ours failed: Lost the connection" in run.output
    assert "theirs failed: The change was cut short." in run.output
