"""mig_layout against the brute force, on every model, through the real pynvml."""

from collections import Counter

import brute_force
import pytest
from brute_force import Existing, Part, Wanted
from gpusim import MIG_MODELS, MODELS
from hypothesis import given, settings
from hypothesis import strategies as st
from mig_checks import succeeds, unchanged, writes


def fillings(model, name):
    slices = brute_force.profiles(model)[name].slices
    return st.just(frozenset({Part(slices, 0)})) | st.sampled_from(brute_force.all_fillings(model, name))


def layouts(model):
    """Drawn by mix of profiles first, or the many arrangements of small slices would crowd out the large."""
    return st.sampled_from(list(brute_force.layouts_by_names(model).values())).flatmap(st.sampled_from)


@st.composite
def changes(draw, model):
    current = []
    for name, start in draw(layouts(model)):
        parts = draw(fillings(model, name))
        busy = frozenset(part for part in sorted(parts) if draw(st.integers(0, 5)) == 5)
        current.append(Existing(name, start, parts, busy))

    # Unrelated layouts seldom share an instance, so most targets start from part of the current one.
    target = [(existing.profile, existing.start) for existing in current if draw(st.booleans())]
    for place in draw(layouts(model)):
        if brute_force.is_legal(model, (*target, place)):
            target.append(place)
    wanted = []
    for name, start in draw(st.just(target) | st.just(target) | layouts(model)):
        compute = tuple(sorted(part.slices for part in draw(fillings(model, name))))
        wanted.append(Wanted(name, compute, start if draw(st.integers(0, 5)) == 5 else None))
    if draw(st.integers(0, 7)) == 7:
        extra = draw(st.sampled_from(MODELS[model].profiles))
        wanted.append(Wanted(extra.name, (extra.slices,)))
    return current, wanted


def as_layout(model, wanted):
    if all(item == Wanted(item.profile, (brute_force.profiles(model)[item.profile].slices,)) for item in wanted):
        return [{"instances": dict(Counter(item.profile for item in wanted))}]
    instances = []
    for item, count in Counter(wanted).items():
        where = {"count": count} if item.start is None else {"start": item.start}
        instances.append({"profile": item.profile, "compute": [f"{size}c" for size in item.compute], **where})
    return [{"instances": instances}]


@pytest.mark.parametrize("model", MIG_MODELS)
def test_a_plan_is_found_whenever_one_exists_and_destroys_the_least(make_host, run_module, model):
    host = make_host(model)

    @settings(max_examples=40)
    @given(changes(model))
    def check(change):
        current, wanted = change
        host.reboot()
        brute_force.seed(host, 0, model, current)
        host.clear_journal()
        best = brute_force.best_change(model, current, wanted)
        layout = as_layout(model, wanted)

        result = run_module(host, "mig_layout", layout=layout)

        if best is None:
            fits_when_idle = brute_force.best_change(model, [], wanted) is not None
            assert result.get("reason") == ("busy" if fits_when_idle else "invalid"), result
            assert host.journal() == []
            return
        succeeds(result)
        assert not any(entry["refused"] for entry in host.journal()), "a busy instance was touched or a place taken"
        assert result["changed"] == bool(host.journal())
        instances = host.gpus()[0]["instances"]
        reached = [
            Wanted(gi["profile"], tuple(sorted(ci["slices"] for ci in gi["compute"])), gi["start"]) for gi in instances
        ]
        assert Counter(item[:2] for item in reached) == Counter(item[:2] for item in wanted)
        assert {item for item in wanted if item.start is not None} <= set(reached)
        room = brute_force.largest_creatable(model, [(item.profile, item.start) for item in reached])
        assert (len(writes(host, "destroy_gi")), len(writes(host, "destroy_ci")), room) == best
        unchanged(run_module, host, "mig_layout", layout=layout)

    check()


@pytest.mark.parametrize("model", MIG_MODELS)
def test_changing_only_compute_instances_keeps_the_gpu_instance(make_host, run_module, model):
    host = make_host(model)
    splittable = [profile for profile in MODELS[model].profiles if profile.slices > 1]

    @settings(max_examples=8)
    @given(st.data())
    def check(data):
        profile = data.draw(st.sampled_from(splittable))
        before, after = (data.draw(st.sampled_from(brute_force.all_fillings(model, profile.name))) for __ in range(2))
        brute_force.seed(host, 0, model, [Existing(profile.name, profile.starts[-1], before)])
        [old] = host.gpus()[0]["instances"]
        sizes = tuple(sorted(part.slices for part in after))

        succeeds(run_module(host, "mig_layout", layout=as_layout(model, [Wanted(profile.name, sizes)])))

        [new] = host.gpus()[0]["instances"]
        assert new["serial"] == old["serial"]
        assert tuple(sorted(ci["slices"] for ci in new["compute"])) == sizes

    check()


def test_the_brute_force_knows_the_published_layouts():
    """NVIDIA's guide draws 19 full layouts of the A100's five original profiles."""
    original = {"1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"}
    full = [
        layout
        for layout in brute_force.all_layouts("a100-40gb")
        if {name for name, __ in layout} <= original
        and not any(brute_force.is_legal("a100-40gb", (*layout, ("1g.5gb", start))) for start in range(7))
    ]
    assert len(full) == 19
