import json

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.dcgm import output
from ansible_collections.slicewise.gpu.plugins.module_utils._core.dcgm.output import Entity, Field, Group, Place

GPUS = """\
2 GPUs found.
+--------+--------------------------------+
| GPU ID | Device Information             |
+--------+--------------------------------+
| 0      | Name: NVIDIA A30               |
|        | PCI Bus ID: 00000000:17:00.0   |
|        | Device UUID: GPU-aa            |
+--------+--------------------------------+
| 2      | Name: NVIDIA A30               |
|        | PCI Bus ID: 00000000:CA:00.0   |
|        | Device UUID: GPU-bb            |
+--------+--------------------------------+
1 NvSwitch found.
+-----------+
| Switch ID |
+-----------+
| 9         |
+-----------+
"""
SLICES = """\
+-------------------+---------------------------------+
| Instance Hierarchy                                  |
+===================+=================================+
| GPU 1             | GPU GPU-bb (EntityID: 2)        |
| -> I 1/2          | GPU Instance (EntityID: 15)     |
|    -> CI 1/2/0    | Compute Instance (EntityID: 16) |
|    -> CI 1/2/1    | Compute Instance (EntityID: 15) |
| -> I 1/6          | GPU Instance (EntityID: 14)     |
+-------------------+---------------------------------+
"""
GROUPS = """\
+-------------------+--------------------+
| GROUPS                                 |
| 2 groups found.                        |
+===================+====================+
| Groups            |                    |
| -> 5              |                    |
|    -> Group ID    | 5                  |
|    -> Group Name  | a | b, c           |
|    -> Entities    | GPU 0, GPU_I 14, GPU_CI 15, Switch 9 |
| -> 12             |                    |
|    -> Group ID    | 12                 |
|    -> Group Name  | None               |
|    -> Entities    | None               |
+-------------------+--------------------+
"""
PARSERS = [
    output.parse_version,
    output.parse_gpus,
    output.parse_slices,
    output.parse_groups,
    output.parse_new_group_id,
    output.parse_profiling_fields,
    output.parse_fields,
    output.parse_health,
    output.parse_diagnostics,
    lambda text: output.parse_samples(text, 2),
]


@pytest.mark.parametrize("parser", PARSERS)
@pytest.mark.parametrize("text", ["", "\n", "Segmentation fault", "{}", "[]", '{"body": {}}', "| 1 | 2 |\n"])
def test_an_unknown_form_is_never_an_empty_success(parser, text):
    with pytest.raises(DriverError, match="dcgmi"):
        parser(text)


def test_gpus_are_known_by_uuid_and_switches_are_not_gpus():
    assert output.parse_gpus(GPUS) == {Place("GPU-aa"): Entity("GPU", 0), Place("GPU-bb"): Entity("GPU", 2)}


def test_a_gpu_that_dcgm_cannot_read_is_an_error():
    with pytest.raises(DriverError):
        output.parse_gpus(GPUS.replace("Device UUID: GPU-bb", "Return: GPU is lost"))


def test_entity_ids_are_not_the_drivers_ids():
    assert output.parse_slices(SLICES) == {
        Place("GPU-bb", 2): Entity("GPU_I", 15),
        Place("GPU-bb", 2, 0): Entity("GPU_CI", 16),
        Place("GPU-bb", 2, 1): Entity("GPU_CI", 15),
        Place("GPU-bb", 6): Entity("GPU_I", 14),
    }


def test_a_host_without_slices_has_only_the_heading():
    assert output.parse_slices("\n".join(SLICES.splitlines()[:3])) == {}


def test_groups_may_overrun_their_box_and_have_any_name():
    members = (Entity("GPU", 0), Entity("GPU_I", 14), Entity("GPU_CI", 15), Entity("Switch", 9))
    assert output.parse_groups(GROUPS) == [Group(5, "a | b, c", members), Group(12, "None", ())]


def test_a_list_of_groups_that_breaks_off_is_an_error():
    with pytest.raises(DriverError):
        output.parse_groups(GROUPS[: GROUPS.index("| -> 12")])


def test_fields():
    text = "____\nLong Name   Short Name  Field ID\n____\nfb_USDP     FBUSP       254\nnameless            9\n"
    assert output.parse_fields(text) == [Field(254, "fb_USDP", "FBUSP"), Field(9, "nameless", "")]


def test_samples_survive_repeated_headers_blanks_and_cut_values():
    header = "#Entity   GRACT    TVIOL\nID                 ns\n"
    text = f"{header}GPU-I 8   N/A      12\nGPU 1     0.250    1234567...  \n{header}GPU-I 8   1.000    -3\n"
    assert output.parse_samples(text, 2) == {
        Entity("GPU_I", 8): [[None, 12], [1.0, -3]],
        Entity("GPU", 1): [[0.25, None]],
    }


@pytest.mark.parametrize("row", ["GPU 0 1", "GPU 0 1 2 3", "GPU 0 1 Tesla", "GPU 0 1 535.129.03", "GPU 0 1 1_0"])
def test_a_row_that_is_not_numbers_is_an_error(row):
    with pytest.raises(DriverError, match="2 number"):
        output.parse_samples(row, 2)


def diagnostics(title, *tests):
    return json.dumps({title: {"test_categories": [{"category": "Deployment", "tests": list(tests)}]}})


def test_dcgm_3_reports_deployment_tests_in_a_form_of_their_own():
    failed = {"gpu_id": 1, "status": "Fail", "warnings": [None, {"warnings": "Persistence mode is off"}]}
    tests = {"name": "Denylist", "results": [{"status": "Pass"}]}, {"name": "Persistence", "results": [failed]}
    assert output.parse_diagnostics(diagnostics("DCGM GPU Diagnostic", *tests)) == [
        {"entity": None, "name": "Denylist", "status": "pass", "messages": []},
        {"entity": Entity("GPU", 1), "name": "Persistence", "status": "fail", "messages": ["Persistence mode is off"]},
    ]


def test_a_failure_in_the_summary_alone_is_kept():
    test = {
        "name": "software",
        "results": [{"entity_group": "GPU", "entity_id": 0, "status": "Pass"}],
        "test_summary": {"status": "Fail", "warnings": [{"warning": "nouveau is loaded"}]},
    }
    results = output.parse_diagnostics(diagnostics("DCGM Diagnostic", test))
    assert [(result["status"], result["messages"]) for result in results] == [
        ("pass", []),
        ("fail", ["nouveau is loaded"]),
    ]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        pytest.param(
            [None, {"gpu_ids": "1", "status": "Fail", "warnings": "A cell is stuck"}],
            [(Entity("GPU", 1), "fail", ["A cell is stuck"])],
            id="3.0 to 3.2, with a GPU that did not run it",
        ),
        pytest.param(
            [{"status": "Fail", "warnings": "First"}, {"warnings": "Second"}],
            [(None, "fail", ["First"]), (None, "fail", ["Second"])],
            id="3.3.1, two errors of a deployment test",
        ),
        pytest.param(
            [{"gpu_id": -1, "status": "Warn", "warnings": [{"warnings": "Of the host"}]}],
            [(None, "warn", ["Of the host"])],
            id="3.3.9, an error of no GPU",
        ),
    ],
)
def test_each_form_of_dcgm_3s_results(results, expected):
    found = output.parse_diagnostics(diagnostics("DCGM GPU Diagnostic", {"name": "Memory", "results": results}))
    assert [(result["entity"], result["status"], result["messages"]) for result in found] == expected


def test_a_message_in_the_summary_alone_is_kept_and_text_around_the_json_is_not():
    summary = {"status": "Pass", "warnings": [{"warning": "No fabric manager"}]}
    test = {"name": "software", "results": [{"entity_id": 0, "status": "Pass"}], "test_summary": summary}
    results = output.parse_diagnostics(f"A notice\n{diagnostics('DCGM Diagnostic', test)}\nError: at the end")
    assert [result["messages"] for result in results] == [[], ["No fabric manager"]]
