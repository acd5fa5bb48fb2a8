"""The best possible change to one GPU, found by trying every layout. It knows nothing of the planner."""

from __future__ import annotations

import itertools
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from gpusim import MODELS
from gpusim.models import WIDE_1C


class Part(NamedTuple):
    """A compute instance."""

    slices: int
    start: int


class Existing(NamedTuple):
    profile: str
    start: int
    parts: frozenset[Part]
    busy: frozenset[Part] = frozenset()


class Wanted(NamedTuple):
    profile: str
    compute: tuple[int, ...]
    start: int | None = None


class Best(NamedTuple):
    destroyed_gis: int
    destroyed_cis: int
    largest_creatable: int


@lru_cache(maxsize=None)
def profiles(model):
    return {profile.name: profile for profile in MODELS[model].profiles}


def _disjoint(spans):
    cells = [cell for start, size in spans for cell in range(start, start + size)]
    return len(cells) == len(set(cells))


def is_legal(model, layout):
    """Whether a card can hold these (profile name, start) pairs together."""
    card = MODELS[model]
    chosen = [profiles(model)[name] for name, __ in layout]
    return (
        _disjoint((start, profiles(model)[name].size) for name, start in layout)
        and sum(profile.slices for profile in chosen) <= card.slices
        and all(chosen.count(profile) <= profile.max_count for profile in chosen)
        and all(sum(profile.media[engine] for profile in chosen) <= total for engine, total in enumerate(card.media))
    )


def _places(model):
    return [(profile.name, start) for profile in MODELS[model].profiles for start in profile.starts]


@lru_cache(maxsize=None)
def all_layouts(model):
    layouts = [()]
    for place in _places(model):
        layouts += [(*layout, place) for layout in layouts if is_legal(model, (*layout, place))]
    return layouts


@lru_cache(maxsize=None)
def layouts_by_names(model):
    groups = defaultdict(list)
    for layout in all_layouts(model):
        groups[tuple(sorted(name for name, __ in layout))].append(layout)
    return dict(groups)


@lru_cache(maxsize=None)
def all_fillings(model, name):
    """Every set of compute instances that a GPU instance of that profile can hold, without the wide 1c."""
    kinds = {kind.slices: kind for kind in profiles(model)[name].compute if kind.id != WIDE_1C}
    fillings = [frozenset()]
    for kind in kinds.values():
        for start in kind.starts:
            grown = (filling | {Part(kind.slices, start)} for filling in fillings)
            fillings += [one for one in grown if _disjoint((part.start, kinds[part.slices].size) for part in one)]
    return fillings


def largest_creatable(model, layout):
    fitting = [name for name, start in _places(model) if is_legal(model, (*layout, (name, start)))]
    return max((profiles(model)[name].slices for name in fitting), default=0)


@lru_cache(maxsize=None)
def _parts_lost(model, existing, compute):
    """The fewest compute instances that must go to refill a GPU instance, or None if it cannot be done."""
    losses = [
        len(existing.parts - filling)
        for filling in all_fillings(model, existing.profile)
        if sorted(part.slices for part in filling) == sorted(compute) and existing.busy <= filling
    ]
    return min(losses, default=None)


def _cost(model, current, placed):
    """(GPU instances, compute instances) destroyed to reach placed, a map of place to Wanted, or None."""
    gis = cis = 0
    for existing in current:
        wanted = placed.get((existing.profile, existing.start))
        if wanted:
            lost = _parts_lost(model, existing, wanted.compute)
        else:
            lost = None if existing.busy else len(existing.parts)
            gis += 1
        if lost is None:
            return None
        cis += lost
    return gis, cis


def _assignments(layout, wanted):
    """Every way to hand the wanted instances to the places of a layout."""
    names = sorted({name for name, __ in layout})
    places = [place for name in names for place in layout if place[0] == name]
    orders = [set(itertools.permutations(item for item in wanted if item.profile == name)) for name in names]
    for choice in itertools.product(*orders):
        placed = dict(zip(places, itertools.chain(*choice)))
        if all(item.start in (None, start) for (__, start), item in placed.items()):
            yield placed


def best_change(model, current, wanted):
    """The cost of the best way from current to wanted that keeps every busy device, or None if there is none."""
    outcomes = defaultdict(set)
    for layout in layouts_by_names(model).get(tuple(sorted(item.profile for item in wanted)), []):
        for placed in _assignments(layout, wanted):
            cost = _cost(model, current, placed)
            if cost is not None:
                outcomes[cost].add(layout)
    if not outcomes:
        return None
    least = min(outcomes)
    return Best(*least, max(largest_creatable(model, layout) for layout in outcomes[least]))


def seed(host, gpu, model, current):
    """Give a simulated GPU these instances, with a job on each busy device."""
    texts = []
    for existing in current:
        text = f"{existing.profile}@{existing.start}"
        if existing.parts != {Part(profiles(model)[existing.profile].slices, 0)}:
            text += ":" + (",".join(f"{part.slices}c@{part.start}" for part in sorted(existing.parts)) or "none")
        texts.append(text)
    host.seed(gpu, *texts)
    for existing in current:
        for part in existing.busy:
            host.start_job(gpu, existing.start, sorted(existing.parts).index(part))
