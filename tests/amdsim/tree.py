"""Writes the state out as the files that amdgpu and KFD show."""

import errno
import shlex
import shutil
import sys
from pathlib import Path

from . import kernel

MIB = 1024**2
IDLE_VRAM = 16 * MIB
REFUSED = f"errno:{errno.EPERM}"  # The shim turns this into a failed read.
KFD = "sys/class/kfd/kfd"


def render(root, state, only_gpu):
    nodes = kernel.kfd_nodes(state)
    for index, minors in enumerate(kernel.render_minors(state)):
        if only_gpu in (None, index):
            _render_gpu(root, state, index, minors)
    shutil.rmtree(root / KFD, ignore_errors=True)
    if any(gpu["driver"] == "amdgpu" for gpu in state["gpus"]):
        _write(root / "sys/module/amdgpu", {"initstate": "live", "version": state["driver_version"]})
        _write(root, {"proc/sys/kernel/osrelease": f"{state['kernel']}.0-sim"})
        _render_topology(root / KFD / "topology/nodes", state, nodes)
        _render_processes(root / KFD / "proc", state, nodes)


def _write(directory, files):
    for name, value in files.items():
        if value is not None:
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")


def _properties(**values):
    return "\n".join(f"{name} {value}" for name, value in values.items() if value is not None)


def _render_gpu(root, state, index, minors):
    gpu = state["gpus"][index]
    directory = root / "sys/bus/pci/devices" / gpu["address"]
    shutil.rmtree(directory, ignore_errors=True)
    _write(directory, _pci_files(gpu, index))
    if gpu["class"] == 0x030000:
        audio = {"vendor": "0x1002", "device": "0xab28", "class": "0x040300"}
        _write(directory.with_suffix(".1"), audio)
    if gpu["driver"]:
        driver = root / "sys/bus/pci/drivers" / gpu["driver"]
        driver.mkdir(parents=True, exist_ok=True)
        (directory / "driver").symlink_to(f"../../drivers/{gpu['driver']}")
    if gpu["driver"] != "amdgpu":
        return

    used = IDLE_VRAM + sum(use["mib"] * MIB for p in state["processes"].values() for use in p if use["gpu"] == index)
    _write(
        directory,
        {
            "product_name": gpu["product_name"],
            "serial_number": gpu["serial"],
            "unique_id": gpu["unique_id"],
            "vbios_version": gpu["vbios"],
            "mem_info_vram_total": gpu["vram"],
            "mem_info_vram_used": used,
            "power/runtime_status": "suspended" if gpu["suspended"] else "active",
        },
    )
    _write(directory, _sensor_files(gpu, f"hwmon/hwmon{index + 3}"))
    _write(directory, {f"drm/renderD{minor}/dev": f"226:{minor}" for minor in minors[:1]})
    # The nodes of partitions exist whether or not the mode uses them.
    _write(root / "dev/dri", {f"renderD{minor}": "" for minor in minors})
    if gpu["compute"]:
        _render_partition_files(root, directory, state, index)


def _pci_files(gpu, index):
    return {
        "vendor": "0x1002",
        "device": f"0x{gpu['device']:04x}",
        "class": f"0x{gpu['class']:06x}",
        "revision": f"0x{gpu['revision']:02x}",
        "subsystem_vendor": f"0x{gpu['subsystem'][0]:04x}",
        "subsystem_device": f"0x{gpu['subsystem'][1]:04x}",
        "numa_node": index // 4 if gpu["compute"] else -1,
        "local_cpulist": "2-3,6-7" if index >= 4 else "0-1,4-5",
        "current_link_speed": "Unknown" if gpu["suspended"] else gpu["link"][0],
        "current_link_width": 63 if gpu["suspended"] else gpu["link"][1],
    }


def _sensor_files(gpu, hwmon):
    graphics, memory = gpu["clocks"]
    files = {
        "gpu_busy_percent": gpu["load"],
        "power_dpm_force_performance_level": "auto",
        "pp_dpm_sclk": f"S: {graphics}Mhz *\n0: 1500Mhz \n1: 2100Mhz ",
        "pp_dpm_mclk": f"0: 50Mhz \n1: {memory}Mhz *",
        f"{hwmon}/power1_cap": gpu["power_cap"],
        **{f"{hwmon}/{name}": value for name, value in gpu["power"].items()},
    }
    labels = {}
    for label, value in gpu["temperatures"].items():
        channel = f"{hwmon}/temp{['edge', 'junction', 'mem'].index(label) + 1}"
        files[f"{channel}_input"], labels[f"{channel}_label"] = value, label
    if gpu["pwm"] is not None:
        files.update({f"{hwmon}/pwm1": gpu["pwm"], f"{hwmon}/pwm1_max": 255})
    if gpu["hwmon_clocks"]:
        files.update({f"{hwmon}/freq1_input": graphics * 10**6, f"{hwmon}/freq2_input": memory * 10**6})
    if gpu["suspended"] or gpu["in_reset"]:
        files = dict.fromkeys(files, REFUSED if gpu["in_reset"] else "")
    return {f"{hwmon}/name": "amdgpu", **labels, **files}


def _render_partition_files(root, directory, state, index):
    gpu = state["gpus"][index]
    files = {
        "current_compute_partition": REFUSED if gpu["in_reset"] else gpu["compute"],
        "current_memory_partition": REFUSED if gpu["in_reset"] else gpu["memory"],
        "available_memory_partition": gpu["memory_modes"],
    }
    if not gpu["guest"]:
        files["available_compute_partition"] = ", ".join(kernel.listed_modes(state, gpu))
    if state["kernel"] != "6.12":
        files["compute_partition_config/supported_xcp_configs"] = ", ".join(kernel.MODES_BY_XCCS[gpu["xccs"]])
    _write(directory, files)

    # Every write reaches the journal, also one to the memory mode, which nothing should ever touch.
    program = [sys.executable, "-S", "-m", "amdsim", str(root), "store", str(index)]
    search_path = shlex.quote(str(Path(__file__).parent.parent))
    for name in ("current_compute_partition", "current_memory_partition"):
        _write(
            directory, {f"{name}.store": f'#!/bin/sh\nPYTHONPATH={search_path} exec {shlex.join(program)} {name} "$1"'}
        )
        (directory / f"{name}.store").chmod(0o755)


def _render_topology(directory, state, nodes):
    for number in range(kernel.FIRST_GPU_NODE):
        properties = _properties(cpu_cores_count=4, simd_count=0, location_id=0, domain=0, drm_render_minor=0)
        _write(directory / str(number), {"gpu_id": 0, "properties": properties})
    for node in nodes:
        gpu = state["gpus"][node["gpu"]]
        count = kernel.partition_count(gpu)
        domain, bus, slot = (int(part, 16) for part in gpu["address"][:-2].split(":"))
        newer = state["kernel"] != "6.12"
        unique_id = gpu["unique_id"] and int(gpu["unique_id"], 16) + (node["partition"] << 32 if newer else 0)
        properties = _properties(
            cpu_cores_count=0,
            simd_count=152 * gpu["xccs"] // count,
            vendor_id=0x1002,
            device_id=gpu["device"],
            location_id=bus << 8 | slot << 3 | node["partition"] << state["partition_shift"],
            domain=domain,
            drm_render_minor=node["minor"],
            unique_id=unique_id,
            num_xcc=gpu["xccs"] // count,
        )
        memory = _properties(heap_type=1, size_in_bytes=gpu["vram"] // count)
        files = {"gpu_id": node["gpu_id"], "properties": properties, "mem_banks/0/properties": memory}
        _write(directory / str(node["number"]), files)


def _render_processes(directory, state, nodes):
    directory.mkdir(parents=True)
    for pid, uses in state["processes"].items():
        # KFD makes a vram file for every node that the process may use, not only for those that it does use.
        files = {f"vram_{node['gpu_id']}": 0 for node in nodes}
        for queue, use in enumerate(uses):
            (gpu_id,) = (n["gpu_id"] for n in nodes if (n["gpu"], n["partition"]) == (use["gpu"], use["partition"]))
            files.update({f"vram_{gpu_id}": use["mib"] * MIB, f"queues/{queue}/gpuid": gpu_id})
        _write(directory / pid, files)
