"""Cases for `promtool test rules`: one host, as each release of dcgm-exporter shows it. One sample a minute.

GPU 0 is whole. GPU 1 has a 4g (id 1) of two compute instances, a 2g (id 5) and a 1g (id 13) with no memory series.
"""

from dcgmsim import releases

MIB = 2**20
TARGET = {"host": "a", "gpu_vendor": "nvidia"}
INSTANCES = {1: ("4g.40gb", (0, 1)), 5: ("2g.20gb", (0,)), 13: ("1g.10gb", (0,))}
SUMMARIES = {
    "GpuXidError": ("warning", "reported XID {xid}."),
    "GpuUncorrectableEccError": ("critical", "had an uncorrectable memory error."),
    "GpuRowRemapFailure": ("critical", "could not remap a failing memory row."),
    "GpuThrottled": ("warning", "is slowed by heat or by its power supply."),
    "GpuSlicesMissing": ("warning", "lacks 1 of the slices in its layout."),
}
# By GPU, GPU instance and compute instance. A place without an entry has that of the place around it.
CALM = {
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE": {
        (0,): "0.25x40",
        (1,): "0x40",
        (1, 1): "0.5x40",
        (1, 1, 0): "1x40",
        (1, 1, 1): "0x40",
    },
    "DCGM_FI_DEV_FB_USED": {(0,): "100x40", (1, 1): "3000x40", (1, 5): "10x40"},
    "DCGM_FI_DEV_FB_FREE": {(0,): "900x40", (1, 1): "1000x40", (1, 5): "990x40"},
    "DCGM_FI_DEV_POWER_USAGE": {(0,): "250x40", (1,): "100x40"},
    "DCGM_FI_DEV_GPU_TEMP": {(): "40x40"},
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": {(): "2x40"},
    "DCGM_FI_DEV_THERMAL_VIOLATION": {(): "0x40"},
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": {(): "0x40"},
    "DCGM_EXP_XID_ERRORS_COUNT": {(): "0x40"},
}


def entities():
    cards = [{"gpu": gpu, "uuid": f"GPU-{gpu}", "pci": f"00000000:0{gpu}:00.0", "name": "A100"} for gpu in (0, 1)]
    found = [{**card, "kind": "GPU"} for card in cards]
    for number, (profile, parts) in INSTANCES.items():
        instance = {**cards[1], "kind": "GPU_I", "gi": number, "profile": profile}
        found += [instance, *({**instance, "kind": "GPU_CI", "ci": part} for part in parts)]
    return found


def scraped(release, planned=3, **changes):
    found = [
        given("up", "1x40"),
        given("gpu:planned_slices:count", f"{planned}x40", gpu=1),
    ]
    for name, values in {**CALM, **changes}.items():
        for entity in releases.subjects(release, name, entities()):
            place = tuple(entity[key] for key in ("gpu", "gi", "ci") if key in entity)
            value = next((values[place[:size]] for size in (3, 2, 1, 0) if place[:size] in values), None)
            if value:
                found.append(given(name, value, **releases.labels(release, entity, "a")))
    return found


def given(metric, values, **labels):
    return {"series": releases.series(metric, {**TARGET, **labels}), "values": values}


def named(name, values):
    return {"series": f'gpu_device:name{{host="a", gpu="1", slice="5", name="{name}"}}', "values": values}


def alerts(minute, **firing):
    """Exactly these alerts fire, each with the labels given."""
    checks = []
    for name, (severity, summary) in SUMMARIES.items():
        expected = [
            {
                "exp_labels": {**TARGET, **labels, "severity": severity},
                "exp_annotations": {"summary": f"GPU {labels['gpu']} of a {summary.format(**labels)}"},
            }
            for labels in ([firing[name]] if name in firing else [])
        ]
        checks.append({"eval_time": f"{minute}m", "alertname": name, "exp_alerts": expected})
    return checks


def gives(minute, expression, label, values):
    samples = [
        {"labels": "{}" if key is None else f'{{{label}="{key}"}}', "value": value} for key, value in values.items()
    ]
    return {"expr": f"sum by ({label}) ({expression})", "eval_time": f"{minute}m", "exp_samples": samples}


def cases_of(release):
    one = {"gpu": "1"}
    yield {
        "name": "totals count each GPU and GPU instance once, and a slice without memory series can be idle",
        "input_series": scraped(release),
        "alert_rule_test": alerts(16),
        "promql_expr_test": [
            gives(6, "gpu:power:watts", "gpu", {0: 250, 1: 100}),
            gives(6, "gpu:slices:count", "gpu", {0: 0, 1: 3}),
            gives(6, "gpu:utilization:ratio", "gpu", {0: 0.25, 1: 2 / 7}),
            gives(6, "gpu_device:memory_used:bytes", "gpu", {0: 100 * MIB, 1: 3010 * MIB}),
            gives(6, "gpu_device:memory_total:bytes", "gpu", {0: 1000 * MIB, 1: 5000 * MIB}),
            gives(6, "gpu_device:idle", "profile", {"whole": 0, "4g.40gb": 0, "2g.20gb": 1, "1g.10gb": 1}),
            gives(6, "gpu_device:info", "name", {None: 4}),
        ],
    }
    faults = {
        "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": {(0,): "2x40", (1,): "2x9 3x30"},
        "DCGM_FI_DEV_THERMAL_VIOLATION": {(0,): "0x40", (1,): "0+30000000000x15 450000000000x24"},
        "DCGM_FI_DEV_XID_ERRORS": {(1, 5): "_x10 64x9 31x20"},
    }
    lasting = {"GpuRowRemapFailure": one, "GpuSlicesMissing": one}
    yield {
        "name": "faults of a partitioned GPU alert once each, and a row that was not remapped outlasts its XID",
        "input_series": scraped(release, planned=4, **faults),
        "alert_rule_test": [
            *alerts(4),
            *alerts(13, GpuXidError={**one, "xid": "64"}, GpuUncorrectableEccError=one, GpuThrottled=one, **lasting),
            *alerts(30, **lasting),
        ],
    }
    if release >= (4, 8, 4):
        yield {
            "name": "XID 64 of the partitioned GPU itself",
            "input_series": scraped(
                release, DCGM_FI_DEV_XID_ERRORS={(1,): "_x10 64x30", (1, 1): "", (1, 5): "", (1, 13): ""}
            ),
            "alert_rule_test": alerts(11, GpuXidError={**one, "xid": "64"}, GpuRowRemapFailure=one),
        }
    # "chat" ends without a stale marker, as when Prometheus restarts.
    names = [named("chat", "_x8 1x3"), named("embed", "_x12 1x5 stale")]
    load = {**CALM["DCGM_FI_PROF_GR_ENGINE_ACTIVE"], (1, 5): "1x10 0x29"}
    yield {
        "name": "a name comes, changes and goes, with no effect on alerts, totals or idleness",
        "input_series": [
            *scraped(release, DCGM_FI_DEV_XID_ERRORS={(1, 5): "13x10 48x29"}, DCGM_FI_PROF_GR_ENGINE_ACTIVE=load),
            *names,
        ],
        "alert_rule_test": [
            *(check for minute in (8, 9, 17, 19, 24) for check in alerts(minute)),
            *(check for minute in (11, 12, 13) for check in alerts(minute, GpuXidError={**one, "xid": "48"})),
        ],
        "promql_expr_test": [
            gives(7, "gpu_device:memory_used:bytes{slice='5'}", "name", {None: 10 * MIB}),
            gives(8, "gpu_device:utilization:ratio{slice='5'}", "name", {"chat": 1}),
            gives(12, "gpu_device:info", "name", {None: 3, "embed": 1}),
            gives(12, "gpu_device:idle{slice='5'}", "name", {"embed": 0}),
            gives(17, "gpu_device:idle{slice='5'}", "name", {"embed": 1}),
            gives(18, "gpu_device:info", "name", {None: 4}),
        ],
    }


def document():
    return {
        "rule_files": ["recording.yml", "alerts.yml"],
        "evaluation_interval": "1m",
        "group_eval_order": ["slicewise.gpu.recording", "slicewise.gpu.alerts"],
        "tests": [
            {**case, "name": f"{'.'.join(map(str, release))}: {case['name']}"}
            for release in releases.RELEASES
            for case in cases_of(release)
        ],
    }
