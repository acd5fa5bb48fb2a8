"""What amdgpu decides: which modes it lists and accepts, and which devices a mode gives.

The state is a plain dictionary. `kernel` in it is "6.12", or "6.14" for a driver that lists only the modes
that the memory mode allows and accepts CPX in NPS2.
"""

import errno
import zlib

MODES_BY_XCCS = {8: ["SPX", "DPX", "QPX", "CPX"], 6: ["SPX", "TPX", "CPX"], 4: ["SPX", "DPX", "CPX"]}
FIRST_RENDER_MINOR = 128
FIRST_GPU_NODE = 2  # Two CPU sockets come first.


def partition_count(gpu):
    if gpu["guest"]:
        return 1
    return {None: 1, "SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4, "CPX": gpu["xccs"]}[gpu["compute"]]


def accepts(state, gpu, mode):
    if mode not in MODES_BY_XCCS[gpu["xccs"]]:
        return False
    ranges = int(gpu["memory"][3:])
    if gpu["apu"] and ranges == 4:
        ranges = 3
    if mode == "CPX" and state["kernel"] != "6.12":
        return gpu["xccs"] % ranges == 0
    return ranges in {"SPX": (1,), "DPX": (1, 2), "TPX": (1, 3), "QPX": (1, 4), "CPX": (1, 3, 4)}[mode]


def listed_modes(state, gpu):
    return [mode for mode in MODES_BY_XCCS[gpu["xccs"]] if state["kernel"] == "6.12" or accepts(state, gpu, mode)]


def render_minors(state):
    """The minors of each GPU. They are handed out at load, eight to a GPU that can be split, until none is left."""
    minors, first = [[] for _gpu in state["gpus"]], FIRST_RENDER_MINOR
    for index in state["probe_order"]:
        gpu = state["gpus"][index]
        wanted = 0 if gpu["driver"] != "amdgpu" else 8 if gpu["compute"] else 1
        minors[index] = list(range(first, min(first + wanted, FIRST_RENDER_MINOR + state["drm_minors"])))
        first += wanted
    return minors


def kfd_nodes(state):
    """The GPU nodes of the topology. A GPU that was switched leaves the list and joins it again at the end."""
    minors = render_minors(state)
    nodes = []
    for index in state["kfd_order"]:
        gpu = state["gpus"][index]
        for partition, minor in enumerate(minors[index][: partition_count(gpu)] if gpu["in_kfd"] else []):
            gpu_id = 1000 + zlib.crc32(f"{index} {gpu['compute']}".encode()) % 500 * 128 + index * 8 + partition
            number = FIRST_GPU_NODE + len(nodes)
            nodes.append({"number": number, "gpu": index, "partition": partition, "minor": minor, "gpu_id": gpu_id})
    return nodes


def store_compute_partition(state, index, text):
    """Handle a write to current_compute_partition, and return its errno."""
    gpu, mode = state["gpus"][index], text[:3].upper()
    fault = _next_fault(state, index, mode)
    if gpu["guest"]:
        return errno.EACCES
    if gpu["in_reset"]:
        return errno.EPERM
    if mode == gpu["compute"]:
        return 0
    if not accepts(state, gpu, mode):
        return errno.EINVAL
    if state["processes"]:
        return errno.EBUSY  # Any process on any GPU of the host.
    if fault == "ignored":
        return 0
    if fault == "kill":
        return errno.EINTR
    if fault not in (None, "EIO"):
        return getattr(errno, fault)
    # The hardware has switched by the time that KFD fails to come back.
    gpu.update(compute=mode, in_kfd=fault != "EIO")
    state["kfd_order"].remove(index)
    state["kfd_order"].append(index)
    return errno.EIO if fault else 0


def boot(state):
    """The driver stores no compute mode: it picks one from the memory mode."""
    state.update(processes={}, kfd_order=list(state["probe_order"]))
    for gpu in state["gpus"]:
        if gpu["compute"] and not gpu["guest"]:
            automatic = {"NPS1": "SPX", "NPS2": "DPX", "NPS4": "TPX" if gpu["apu"] else "CPX"}
            gpu.update(compute=automatic[gpu["memory"]], in_kfd=True)


def _next_fault(state, index, mode):
    for fault in state["faults"]:
        if fault["gpu"] == index and fault["mode"] in (None, mode) and fault["times"] > 0:
            fault["times"] -= 1
            return fault["result"]
    return None
