from dataclasses import replace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.dcgm.scrape import check_scrape
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.model import Compute, Gpu, Instance, Profile

SMALL = Profile(19, "1g.10gb", 1, 9728, 14, 7, (), 1, ())
GPUS = [
    Gpu(0, "GPU-aa", "A100", "0000:07:00.0", 0, 0),
    Gpu(
        1,
        "GPU-bb",
        "A100",
        "0000:11:00.0",
        0,
        0,
        enabled=True,
        instances=(Instance(SMALL, 4, (Compute(1, id=0),), id=11),),
    ),
]
WHOLE = 'DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-aa",modelName="A \\"quoted\\", {odd} name",Hostname="a"} 3\n'
SLICE = 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="1",UUID="GPU-bb",GPU_I_PROFILE="1g.10gb",GPU_I_ID="11",hostname="a"} 0.5\n'


@pytest.mark.parametrize(
    "extra",
    [
        "",
        "# HELP DCGM_FI_DEV_GPU_UTIL Load.\n",
        'DCGM_FI_DEV_POWER_USAGE{gpu="1",UUID="GPU-bb"} 90\n',
        'DCGM_FI_DEV_NVSWITCH_TEMPERATURE_CURRENT{nvswitch="0"} 40\n',
        SLICE.replace("hostname", "hpc_job"),
        SLICE.replace('hostname="a"', 'GPU_CI_ID="0"'),
        SLICE.replace("1g.10gb", "1c.1g.10gb+me"),
    ],
)
def test_a_scrape_of_the_hosts_devices_passes(extra):
    assert check_scrape(WHOLE + SLICE + extra, GPUS) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "lacks GPU 0, 1g.10gb at 4 of GPU 1"),
        ("<html>It works</html>", "lacks GPU 0"),
        (WHOLE + WHOLE.replace("GPU-aa", "GPU-bb"), "lacks 1g.10gb at 4 of GPU 1"),
        (WHOLE + SLICE.replace("1g.10gb", "2g.20gb"), "lacks 1g.10gb at 4 of GPU 1 and shows 1 device"),
        (WHOLE + SLICE + SLICE.replace('"11"', '"12"'), "shows 1 device"),
        (WHOLE + SLICE.replace('hostname="a"', 'GPU_CI_ID="1"'), "lacks compute instance 0 of 1g.10gb at 4 of GPU 1"),
    ],
)
def test_a_stale_or_foreign_scrape_is_refused(text, problem):
    with pytest.raises(DriverError, match=problem):
        check_scrape(text, GPUS)


def test_a_device_without_utilisation_is_named():
    memory_only = SLICE.replace("PROF_GR_ENGINE_ACTIVE", "DEV_FB_USED")
    assert check_scrape(WHOLE + memory_only, GPUS) == ["1g.10gb at 4 of GPU 1"]


def test_a_gpu_instance_without_compute_instances_need_not_be_shown():
    gpus = [GPUS[0], replace(GPUS[1], instances=(*GPUS[1].instances, Instance(SMALL, 5, id=12)))]
    assert check_scrape(WHOLE + SLICE, gpus) == ["1g.10gb at 5 of GPU 1"]
