import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.slicewise.gpu.plugins.filter.slurm_gres import slurm_gres
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import hostlists
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import gres
from hypothesis import given
from hypothesis import strategies as st

A100 = "NVIDIA A100-SXM4-80GB"
H100 = "NVIDIA H100 80GB HBM3"
RTX_PRO = "NVIDIA RTX PRO 6000 Blackwell Server Edition"


def gpu(name, profiles=None, vendor="nvidia"):
    devices = [{"profile": profile} for profile in ([None] if profiles is None else profiles)]
    enabled = profiles is not None and vendor == "nvidia"
    return {"vendor": vendor, "index": 0, "name": name, "mig": {"enabled": enabled}, "devices": devices}


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (A100, "a100"),
        ("A100-PCIE-40GB", "a100"),
        (H100, "h100"),
        ("NVIDIA GH200 480GB", "gh200"),
        ("NVIDIA L40S", "l40s"),
        ("Tesla V100-SXM2-16GB", "v100"),
        ("NVIDIA RTX A6000", "a6000"),
        ("NVIDIA RTX 6000 Ada Generation", "rtx_6000_ada"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "rtx_4070_ti_super"),
        (RTX_PRO, "rtx_pro_6000"),
        ("Quadro 4000", "quadro_4000"),
        ("NVIDIA TITAN V", "titan_v"),
    ],
)
def test_a_whole_gpu_has_a_short_name(name, short):
    assert slurm_gres([gpu(name), gpu(name)]) == f"gpu:{short}:2"


@pytest.mark.parametrize(
    ("name", "profiles", "value"),
    [
        ("AMD Instinct MI300X OAM", None, "gpu:mi300x:1"),
        ("Aqua Vanjaram [Instinct MI300X]", ["cpx"] * 8, "gpu:mi300x_cpx:8"),
        ("Vega 20 [Radeon Pro VII/Radeon Instinct MI50 32GB]", None, "gpu:mi50:1"),
        ("AMD Radeon RX 6700 XT", None, "gpu:rx_6700_xt:1"),
        (None, None, "gpu:amd:1"),
    ],
)
def test_amd_devices(name, profiles, value):
    assert slurm_gres([gpu(name, profiles, "amd")]) == value


def test_whole_gpus_come_before_slices():
    assert slurm_gres([gpu(A100, ["1g.10gb"] * 7), gpu(A100)]) == "gpu:a100:1,gpu:1g.10gb:7"
    assert slurm_gres([]) == ""


def test_a_slice_that_would_take_the_whole_gpus_type_gets_its_full_name():
    value = slurm_gres([gpu(RTX_PRO), gpu(RTX_PRO, ["1g.24gb"] * 4)])
    assert value == "gpu:rtx_pro_6000:1,gpu:nvidia_rtx_pro_6000_blackwell_server_edition_1g.24gb:4"
    assert slurm_gres([gpu(RTX_PRO, ["1g.24gb"] * 4)]) == "gpu:1g.24gb:4"


@pytest.mark.parametrize(
    ("types", "value"),
    [
        ({"1G.10GB ": " a100_1g.10gb"}, "gpu:a100:1,gpu:a100_1g.10gb:1"),
        ({A100: "sxm4-80gb"}, "gpu:sxm4-80gb:1,gpu:1g.10gb:1"),
        ({"1g.10gb": False, "a100": "sxm4", "h100": "unused"}, "gpu:sxm4:1"),
    ],
)
def test_a_site_renames_types_and_leaves_some_out(types, value):
    assert slurm_gres([gpu(A100), gpu(A100, ["1g.10gb"])], types) == value


@pytest.mark.parametrize(
    "types",
    [{"1g.10gb": "small"}, {"1g.10gb": "h100_1g.10gb"}, {"1g.10gb": "1g.", "h100": "h100"}, {"1g.10gb": False}],
)
def test_names_that_autodetect_would_mix_up_are_refused_but_fine_in_a_static_list(types):
    gpus = [gpu(H100), gpu(H100, ["1g.10gb"] * 2)]
    with pytest.raises(AnsibleFilterError, match="slurm_gres_mode: static"):
        slurm_gres(gpus, types)
    assert slurm_gres(gpus, types, autodetect=False).startswith("gpu:h100:1")


@pytest.mark.parametrize(
    "name", ["a:b", "a,b", "a b", "a#b", "x\nNodeName=y", "$(id)", "{{ x }}", 4090, "10gb", "", None]
)
def test_a_type_that_slurm_would_read_as_syntax_is_refused(name):
    with pytest.raises(AnsibleFilterError, match="cannot take as a GRES type"):
        slurm_gres([gpu(A100)], {"a100": name}, autodetect=False)


def test_types_with_one_checksum_are_refused():
    with pytest.raises(AnsibleFilterError, match=r"1g\.23gb and 4g\.20gb"):
        slurm_gres([gpu("NVIDIA B200", ["1g.23gb"]), gpu("NVIDIA A100-PCIE-40GB", ["4g.20gb"])])


def test_a_gpu_with_mig_on_and_no_slices_is_never_offered():
    assert slurm_gres([gpu(A100, []), gpu(A100, ["7g.80gb"])]) == "gpu:7g.80gb:1"
    assert slurm_gres([gpu(A100, []), gpu(A100)], autodetect=False) == "gpu:a100:1"
    with pytest.raises(AnsibleFilterError, match="MIG on and no slices"):
        slurm_gres([gpu(A100, []), gpu(A100)])


@pytest.mark.parametrize("gpus", [None, "gpus", [{"index": 0}], [{**gpu(A100), "devices": None}]])
def test_what_is_not_complete_facts_is_refused(gpus):
    with pytest.raises(AnsibleFilterError):
        slurm_gres(gpus)


PROFILES = st.lists(
    st.sampled_from(["1g.5gb", "1g.10gb", "1g.10gb+me", "3g.40gb", "1c.3g.40gb"]), min_size=1, max_size=4
)
MODELS = st.sampled_from([A100, H100, RTX_PRO, "NVIDIA A10", "NVIDIA GH200 480GB", "NVIDIA H200"])


@given(st.lists(st.builds(gpu, MODELS, st.none() | PROFILES), min_size=1, max_size=4))
def test_slurms_matching_gives_every_device_a_type_of_its_own_kind(gpus):
    unused = [name for name, count in gres.gpu_counts(slurm_gres(gpus)).items() for __ in range(count)]
    detected = []
    for entry in gpus:
        name = entry["name"].lower().replace(" ", "_")
        for device in entry["devices"]:
            full = f"{name.split('-')[0]}_{device['profile']}" if device["profile"] else name
            detected.append((full, device["profile"] or gres.model_name(entry)))
    for full, short in sorted(detected, key=lambda pair: (-len(pair[0]), pair[0])):
        taken = min((name for name in unused if name in full), key=lambda name: (-len(name), name))
        unused.remove(taken)
        assert taken in (short, full)
    assert unused == []


@pytest.mark.parametrize(
    ("value", "counts"),
    [
        ("gpu:3g.40gb:8(S:0-1),gpu:a100:2(S:0,2),shard:16", {"3g.40gb": 8, "a100": 2}),
        ("gpu:4,gpu", {"": 5}),
        ("gpu:a100:no_consume:1,gpu:v100", {"a100": 1, "v100": 1}),
        ("(null)", {}),
    ],
)
def test_counts_in_a_gres_value(value, counts):
    assert gres.gpu_counts(value) == counts


def test_lists_of_nodes():
    assert hostlists.expand("gpu[08-10,3],r[1-2]n[1-2], big") == [
        *("gpu08", "gpu09", "gpu10", "gpu3", "r1n1", "r1n2", "r2n1", "r2n2", "big")
    ]


@pytest.mark.parametrize("nodes", ["n[1-99999999999]", "n[3-1]", "n[a]"])
def test_a_wrong_or_endless_list_of_nodes_is_refused(nodes):
    with pytest.raises(Invalid):
        hostlists.expand(nodes)


def test_devices_without_a_type_are_a_bare_count_and_never_mix_with_others():
    assert slurm_gres([gpu(A100), gpu(A100)], {"a100": "no type"}) == "gpu:2"
    with pytest.raises(AnsibleFilterError, match="on all of a node's devices or on none"):
        slurm_gres([gpu(A100), gpu("NVIDIA H100")], {"a100": "no type"})
