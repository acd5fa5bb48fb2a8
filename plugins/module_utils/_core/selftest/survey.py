"""Whether a GPU can be tested and put back, and what can be observed without a write."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .. import exclusion, runs
from ..errors import GpuError, Invalid
from ..holders.holder import is_waitable
from ..holders.rule import BusyRule
from ..mig.driver import Driver
from ..mig.holders import mark
from ..mig.model import Gpu
from ..mig.nvml import Nvml, session, text
from ..plans import Status, boot_records, refusal
from ..selection import parse_selection
from ..services import left_stopped
from ..settings.driver import read_settings
from ..settings.model import Settings
from ..settings.planner import VOLATILE, is_off_default
from ..values import name_list, shown
from .bench import require_idle
from .findings import Findings, report
from .modes import profile_list_in_words
from .original import Original, coming, described

KEY = "selftest"  # In the record of an interrupted change.

_NOT_IN_R470 = (
    "nvmlDeviceGetGpuInstanceProfileInfoV",
    "nvmlGpuInstanceCreateComputeInstanceWithPlacement",
    "nvmlDeviceGetComputeRunningProcesses_v3",
)


def survey(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plan. What is wrong with the host is a status, not a failure."""
    result: dict[str, Any] = {}
    try:
        result.update(stamp=runs.last_stamp(), records=boot_records(), drift=["services"] if left_stopped() else [])
        rule = BusyRule(options["protect"], options["services"])
        with session() as nvml:
            gpu = chosen(options["gpu"], mark(Driver(nvml).snapshot(), rule))
            original = on_record(gpu)
            result["interrupted"] = original is not None
            original = original or testable(gpu, read_settings(nvml, gpu), rule)
            findings = observations(nvml)
            if not gpu.enabled:
                findings.note("profiles_while_off", profile_list_in_words(gpu))
            findings.skip_rest("It takes a write to the driver.")
            result["report"] = report(gpu, driver_version(nvml), findings, {})
        waitable = is_waitable(gpu.all_holders)
        result.update(disruptive=True, waitable=waitable, coming_gpus=[coming(gpu, original)])
        require_idle(gpu)
    except GpuError as error:
        return {**result, **error.details, **refusal(error)}
    return {**result, "status": Status.DIFFERS.value, "summary": f"selftest of {gpu.label}"}


def chosen(value: Any, gpus: Sequence[Gpu]) -> Gpu:
    advice = "Give one index, GPU UUID or PCI address, as in `-e gpu_selftest_gpu=0`."
    if not name_list(value):
        raise Invalid(f"`gpu_selftest_gpu` is not set. {advice}")
    try:
        selection = parse_selection(value)
        picked = selection.pick(gpus)
    except Invalid as error:
        cause = str(error).partition(" Give `all`")[0].replace("`gpus`", "`gpu_selftest_gpu`")
        raise Invalid(f"{cause} {advice}") from None
    if selection.is_all or len(picked) != 1:
        raise Invalid(f"`gpu_selftest_gpu` must name one GPU, and holds {shown(value)}. {advice}")
    if exclusion.is_excluded(picked[0]):
        raise Invalid(f"{picked[0].label} is in `gpu_exclude`, so it is never written to. Choose another GPU.")
    return picked[0]


def on_record(gpu: Gpu) -> Original | None:
    """The GPU as it was before a selftest that was cut short."""
    record = runs.INTERRUPTED.read()
    if not record:
        return None
    if KEY not in record:
        raise Invalid("An earlier change of this host was interrupted. Run `apply` before the selftest.")
    original = record[KEY]
    if (original["gpu"], original["model"]) != (gpu.pci_address, gpu.name):
        raise Invalid(
            f"A selftest of the {original['model']} at {original['gpu']} was interrupted. "
            "Run it on that GPU again, which puts it back, or run `apply`."
        )
    return original


def testable(gpu: Gpu, settings: Settings, rule: BusyRule) -> Original:
    """Describe the GPU for the way back, or refuse one to which there would be none."""
    if not gpu.supported or gpu.is_vgpu:
        raise Invalid(f"{gpu.label} {'is a vGPU' if gpu.is_vgpu else 'does not support MIG'}. Choose another GPU.")
    for what, is_pending in (("MIG mode", gpu.pending != gpu.enabled), ("ECC", settings.ecc != settings.ecc_pending)):
        if is_pending:
            raise Invalid(
                f"{gpu.label} has a change of {what} pending, which the selftest could bring into force. "
                "Reboot the host, or cancel that change."
            )
    is_persistent = settings.persistence is not False and "nvidia-persistenced.service" not in rule.units
    for key in () if is_persistent else VOLATILE:
        if settings.requested(key) is not None and is_off_default(settings, key, settings.requested(key)):
            raise Invalid(
                f"{gpu.label} would lose its {key} once the services are stopped. "
                "Turn persistence on, and leave nvidia-persistenced out of `mig_services`."
            )
    return described(gpu, settings)


def observations(nvml: Nvml) -> Findings:
    findings = Findings()
    findings.skip("lost_gpu", "A GPU cannot be made to fall off the bus.")
    findings.skip("reset_and_ecc", "ECC could not be put back without a reboot, so only the power limit is watched.")
    if driver_version(nvml).startswith("470."):
        present = [symbol for symbol in _NOT_IN_R470 if hasattr(nvml.binding.nvmlLib, symbol)]
        findings.note("old_drivers", f"It has {', '.join(present) or 'none of them'}.", not present)
    else:
        findings.skip("old_drivers", "The driver is not R470.")
    return findings


def driver_version(nvml: Nvml) -> str:
    return text(nvml.call("SystemGetDriverVersion"))
