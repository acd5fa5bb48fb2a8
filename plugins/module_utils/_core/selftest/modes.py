"""The trials that change the MIG mode, or ask for it."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from ..base.driver_root import device_root
from ..base.errors import DriverError, RebootRequired
from ..base.host import host_path
from ..mig.goals import whole_slice
from ..nvidia.model import Gpu
from ..nvidia.nvml import IN_USE
from ..settings.model import POWER_LIMIT
from .gpu_under_test import GpuUnderTest, by_size
from .results import Results, shareable
from .settings import lower_limit

NO_RESET = "The MIG mode does not change without a reboot: the host refuses the reset, or a client holds the GPU."
_NEED_A_SWITCH = ("mode_changes", "profiles_while_off", "reset_for_mode", "open_gpu", "disable_over_instances")


def try_modes(tested: GpuUnderTest, results: Results) -> bool:
    """Go to the other mode and back, and end with MIG on. Return False if it cannot be turned on."""
    first, limit = tested.read(), tested.settings().power_limit_w
    if first.enabled:
        tested.hold_only()
    try:
        other = _switch_under_a_limit(tested, results, not first.enabled)
    except RebootRequired:  # The executor has cancelled the request, and read that back.
        results.note("cancel_pending_mode", "It was cancelled.")
        for name in _NEED_A_SWITCH:
            results.skip(name, NO_RESET)
    else:
        off, on = (other, first) if first.enabled else (first, other)
        _compare_profiles(results, off, on)
        _try_open_gpu(tested, results)
        _try_disabling_over_instances(tested, results)
        results.skip("cancel_pending_mode", "The driver left no mode pending.")
        tested.switch_mode(False)
        tested.switch_mode(True)
        results.note("mode_changes", "MIG went off and on.")
    tested.set(POWER_LIMIT, limit)
    return tested.read().enabled


def _switch_under_a_limit(tested: GpuUnderTest, results: Results, enabled: bool) -> Gpu:
    before = tested.settings()
    marker = before.power_limit_w if before.power_limit_w != before.default_power_w else lower_limit(before)
    if marker is None:
        results.skip("reset_for_mode", "The power limit cannot be lowered.")
        return tested.switch_mode(enabled)
    try:
        tested.set(POWER_LIMIT, marker)
    except DriverError as error:  # A hypervisor may lock it. The write has been undone, or else there is more to say.
        if error.details.get("left"):
            raise
        for name in ("reset_for_mode", "power_limit_under_mig"):
            results.skip(name, f"The driver takes no power limit. {shareable(str(error))}")
        return tested.switch_mode(enabled)
    gpu = tested.switch_mode(enabled)
    found = tested.settings().power_limit_w
    observed = f"A limit of {marker:g} W became {found} W. The default is {before.default_power_w} W."
    results.note("reset_for_mode", observed, found == (before.default_power_w if gpu.keeps_mode else marker))
    return gpu


def _compare_profiles(results: Results, off: Gpu, on: Gpu) -> None:
    """The planner takes a list that is not empty for complete. Only a name that it has guessed may change."""
    shapes = [
        {(one.id, one.slices, one.total, one.starts, one.size, one.engines) for one in gpu.profiles}
        for gpu in (off, on)
    ]
    names = {profile.id: profile.name for profile in on.profiles}
    renamed = [one for one in off.profiles if one.name != names.get(one.id)]
    if off.profiles and shapes[0] != shapes[1]:
        ids = ", ".join(map(str, sorted({shape[0] for shape in shapes[0] ^ shapes[1]})))
        results.note("profiles_while_off", f"The profiles with the ids {ids} change with the mode.", False, True)
    elif renamed:
        observed = ", ".join(f"{one.name} becomes {names[one.id]}" for one in renamed)
        results.note("profiles_while_off", f"{observed}.", False, not all(one.is_guess for one in renamed))
    else:
        results.note("profiles_while_off", profile_list_in_words(off))


def profile_list_in_words(off: Gpu) -> str:
    if not off.profiles:
        return "The list is empty, or contradicts itself and is not used."
    return f"It lists {len(off.profiles)} profiles, {'without' if off.profiles[0].is_guess else 'with'} names."


def _try_open_gpu(tested: GpuUnderTest, results: Results) -> None:
    holder = _holder_of(host_path(f"{device_root()}/dev/nvidia{tested.read().minor}"))
    if holder is None:
        results.skip("open_gpu", "The GPU has no device node that can be opened.")
        return
    with holder:
        before, status, after = _request_other_mode(tested, results)
    is_blocked = after.enabled == before.enabled
    observed = f"The mode {'did not change' if is_blocked else 'changed'}, with status {status}."
    results.note("open_gpu", observed, is_blocked == before.keeps_mode)
    _finish_pending(tested)


def _try_disabling_over_instances(tested: GpuUnderTest, results: Results) -> None:
    tested.hold_only(whole_slice(by_size(tested.switch_mode(True))[0]))
    _before, status, after = _request_other_mode(tested, results)
    state = "MIG went off" if not after.enabled else "nothing changed" if after.pending else "the mode was left pending"
    results.note("disable_over_instances", f"Code {status}, and {state}.", after.enabled and status == IN_USE)
    _finish_pending(tested)
    tested.switch_mode(True)


def _request_other_mode(tested: GpuUnderTest, results: Results) -> tuple[Gpu, int, Gpu]:
    """Return the GPU before, the driver's answer, and the GPU after it. A mode left pending is then cancelled."""
    with tested.probing("request the other MIG mode") as before:
        status = tested.driver.set_mode(before, not before.enabled)
    after = tested.driver.identify(before.index)
    if after.pending != after.enabled:
        with tested.probing("cancel the pending mode"):
            tested.driver.set_mode(after, after.enabled)
        now = tested.driver.identify(before.index)
        is_cancelled = now.pending == now.enabled
        results.note("cancel_pending_mode", f"It was {'' if is_cancelled else 'not '}cancelled.", is_cancelled, True)
    return before, status, after


def _finish_pending(tested: GpuUnderTest) -> None:
    """A mode that cannot be cancelled is let through, now that nothing stands in its way."""
    gpu = tested.read()
    if gpu.pending != gpu.enabled:
        tested.switch_mode(gpu.pending)


def _holder_of(node: Path) -> subprocess.Popen[bytes] | None:
    """Start a process that only has the node open. It ends when its input does, and so also if this one is killed."""
    if not node.is_char_device():
        return None
    try:
        with node.open("rb", buffering=0) as file:
            waiting = [sys.executable, "-c", "import sys; sys.stdin.read()"]
            # Not the module's run_command, which waits for the program to end.
            return subprocess.Popen(  # pylint: disable=ansible-bad-function
                waiting, stdin=subprocess.PIPE, pass_fds=[file.fileno()]
            )
    except OSError:
        return None
