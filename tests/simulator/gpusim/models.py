"""The cards of models.txt."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

WIDE_1C = 7
COMPUTE_PROFILE_IDS = {1: 0, 2: 1, 3: 2, 4: 3, 7: 4}
# GPU instance slices -> compute instance slices -> where those may start.
COMPUTE_STARTS = {
    1: {1: (0,)},
    2: {1: (0, 1), 2: (0,)},
    3: {1: (0, 1, 2), 2: (0,), 3: (0,)},
    4: {1: (0, 1, 2, 3), 2: (0, 2), 4: (0,)},
    7: {1: (0, 1, 2, 3, 4, 5, 6), 2: (0, 2, 4), 3: (0, 4), 4: (0,), 7: (0,)},
}

# On a card with the wide 1c, the positions are the leaves of a binary tree, and each profile takes a whole branch.
BRANCH_SIZES = {1: 1, 2: 2, 3: 4, 4: 4, 7: 8}


class ComputeProfile(NamedTuple):
    id: int
    slices: int
    sms: int
    size: int
    starts: tuple[int, ...]


class Profile(NamedTuple):
    name: str
    id: int
    enum_index: int
    slices: int
    max_count: int
    memory_mib: int
    sms: int
    media: tuple[int, ...]
    copy_engines: int
    size: int
    starts: tuple[int, ...]
    compute: tuple[ComputeProfile, ...]


class Model(NamedTuple):
    key: str
    name: str
    pci_id: int
    nvlinks: int
    architecture: int
    memory_mib: int
    slices: int
    units: int
    power_limit_w: int
    profiles: list[Profile]

    @property
    def media(self) -> tuple[int, ...]:
        """The card's media engines: those of its largest profile."""
        return self.profiles[-1].media if self.profiles else (0, 0, 0, 0)


def compute_profiles(
    slices: int, sms: int, slice_sms: int, wide_sms: int, card_has_wide: bool = False
) -> tuple[ComputeProfile, ...]:
    profiles = []
    for size, starts in COMPUTE_STARTS[slices].items():
        fills = size == slices and not (slices == 1 and wide_sms)
        span = BRANCH_SIZES[size] if card_has_wide else size
        profiles.append(
            ComputeProfile(COMPUTE_PROFILE_IDS[size], size, sms if fills else size * slice_sms, span, starts)
        )
    if wide_sms:
        profiles.append(ComputeProfile(WIDE_1C, 1, wide_sms, 2, (0,)))
    return tuple(profiles)


def _profile(fields: list[str], earlier: list[Profile], card_has_wide: bool) -> Profile:
    name, *figures, media, copy_engines, size, starts, wide_sms = fields
    profile_id, enum_index, slices, max_count, memory_mib, sms = map(int, figures)
    return Profile(
        name=name,
        id=profile_id,
        enum_index=enum_index,
        slices=slices,
        max_count=max_count,
        memory_mib=memory_mib,
        sms=sms,
        media=tuple(map(int, media.split("/"))),
        copy_engines=int(copy_engines),
        size=int(size),
        starts=tuple(map(int, starts.split(","))),
        compute=compute_profiles(slices, sms, earlier[0].sms if earlier else sms, int(wide_sms), card_has_wide),
    )


def _load() -> tuple[dict[str, Model], list[str]]:
    models, distinct = {}, []
    for block in Path(__file__).with_name("models.txt").read_text().split("\n\n")[1:]:
        rows = [line.split() for line in block.splitlines()]
        figures = [int(field) for field in rows[0][1:]]
        profiles: list[Profile] = []
        has_wide = any(row[0] == "profile" and int(row[-1]) for row in rows)
        for kind, *fields in rows[1:]:
            if kind == "profile":
                profiles.append(_profile(fields, profiles, has_wide))
            else:
                key, pci_id, nvlinks, *name = fields
                models[key] = Model(key, " ".join(name), int(pci_id, 16), int(nvlinks), *figures, profiles)
        if profiles:
            distinct.append(rows[1][1])
    return models, distinct


# Every product by its key, and one key for each different table of MIG profiles.
MODELS, MIG_MODELS = _load()
