"""A participant is one role and one line in the registry. These tests add one to a copy of the collection."""

import json

import pytest
from source_tree import copy_source

ENTRY = '    Participant("badge", Kind.FOLLOWER, "slicewise.gpu.badge", "gpu_badge"),\n'
# It keeps the number of slices in a file. `badge_plan` stands in for a plan that its author got wrong.
ROLE = {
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


@pytest.fixture(scope="module")
def with_badge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collections")
    collection = copy_source(folder / "ansible_collections/slicewise/gpu")
    (collection / "roles/badge/tasks").mkdir(parents=True)
    for step, tasks in ROLE.items():
        (collection / f"roles/badge/tasks/{step}.yml").write_text(json.dumps(tasks))
    registry = collection / "plugins/plugin_utils/_rollout/registry.py"
    registry.write_text(registry.read_text().replace("\n)\n", f"\n{ENTRY})\n", 1))
    return {"ANSIBLE_COLLECTIONS_PATH": str(folder)}


@pytest.fixture
def add_badged(add, fleet):
    def add_host(name, **variables):
        badge = fleet.folder / f"{name}.badge"
        badge.write_text("0")
        return add(name, gpu_badge=True, badge_file=str(badge), **variables), badge

    return add_host


def test_a_new_follower_is_planned_synced_and_taken_back_with_the_rest(fleet, add_badged, with_badge):
    (_new_host, new), (stale_host, stale) = add_badged("new"), add_badged("stale")
    stale_host.seed(0, "2g@0", "1g@2", "1g@3")
    cramped_host, cramped = add_badged("cramped", badge_room=2)
    cramped_host.seed(0, "2g@0", "2g@2")
    found = cramped_host.shape()

    run = fleet.play("slicewise.gpu.apply", env=with_badge, gpu_serial="100%")

    assert run.summary == "2 changed, 0 unchanged, 0 deferred, 1 failed, 0 not reached", run.output
    assert "stale changed: the badge is stale" in run.output
    assert "cramped failed: no room on the badge (The host is back as it was.)" in run.output
    assert [badge.read_text() for badge in (new, stale, cramped)] == ["3", "3", "2"]
    assert stale_host.journal() == []
    assert cramped_host.journal()
    assert cramped_host.shape() == found


def test_a_plan_that_is_missing_or_unknown_is_never_converged(fleet, add_badged, with_badge):
    plans = {"missing": "forgotten", "unknown": {"status": "fine"}, "garbled": ["converged"]}
    hosts = [add_badged(name, badge_plan=plan)[0] for name, plan in plans.items()]

    run = fleet.play("slicewise.gpu.apply", env=with_badge)

    assert [run.recap[name]["failed"] for name in plans] == [1, 1, 1]
    assert "broken: badge gave no plan" in run.output
    assert "broken: badge gave a plan with the status 'fine'" in run.output
    assert [host.journal() for host in hosts] == [[], [], []]
