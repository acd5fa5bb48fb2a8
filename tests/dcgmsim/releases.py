"""Which entities each release of dcgm-exporter gives a series of a field, and under which labels."""

# The first is the image for DCGM 3. 4.8.3 renamed a label, 4.8.4 added compute instances, and 4.9 moved the sensors.
RELEASES = ((3, 6, 1), (4, 8, 2), (4, 8, 3), (4, 8, 4), (4, 9, 0))

_XIDS = ("DCGM_FI_DEV_XID_ERRORS", "DCGM_EXP_XID_ERRORS_COUNT")
_OF_COMPUTE_INSTANCES = ("DCGM_FI_PROF_", "DCGM_FI_DEV_FB_")
_NOT_UNDER_MIG = ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_ROW_REMAP_FAILURE")  # The driver has no answer.


def subjects(release, name, entities):
    partitioned = {entity["gpu"] for entity in entities if entity["kind"] == "GPU_I"}
    kinds = _kinds_under_mig(release, name)
    return [entity for entity in entities if entity["kind"] in (kinds if entity["gpu"] in partitioned else ["GPU"])]


def labels(release, entity, hostname):
    found = {"gpu": entity["gpu"], "UUID": entity["uuid"], "pci_bus_id": entity["pci"]}
    found.update(device=f"nvidia{entity['gpu']}", modelName=entity["name"])
    if "gi" in entity:
        found.update(GPU_I_PROFILE=entity["profile"], GPU_I_ID=entity["gi"])
    if "ci" in entity:
        found["GPU_CI_ID"] = entity["ci"]
    return {**found, "Hostname" if release < (4, 8, 3) else "hostname": hostname}


def series(name, label_values):
    return name + "{" + ",".join(f'{label}="{value}"' for label, value in label_values.items()) + "}"


def _kinds_under_mig(release, name):
    if name in _NOT_UNDER_MIG:
        return []
    if release < (4, 8, 4):
        return ["GPU_I"]
    if name in _XIDS:
        return ["GPU", "GPU_I", "GPU_CI"]
    if name.startswith(_OF_COMPUTE_INSTANCES):
        return ["GPU_CI"]
    return ["GPU_I"] if release < (4, 9, 0) else ["GPU"]
