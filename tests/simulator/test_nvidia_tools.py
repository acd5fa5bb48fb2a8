"""The calls that nvidia-ctk and the device plugin make, through NVIDIA's own binding."""

import pynvml
import pytest


@pytest.fixture
def open_host(enter_host):
    def open_(host):
        enter_host(host)
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(len(host.gpus()))]

    yield open_
    pynvml.nvmlShutdown()


@pytest.mark.parametrize(("newest_first", "indexes"), [(False, [0, 1]), (True, [1, 0])])
def test_the_index_of_a_mig_device_is_the_one_that_finds_it(make_host, open_host, newest_first, indexes):
    host = make_host("a30", "a30", "a30", newest_first=newest_first)
    host.seed(2, "2g@0", "1g@2")
    gpu = open_host(host)[2]
    slices = [pynvml.nvmlDeviceGetHandleByUUID(host.uuid(2, start)) for start in (0, 2)]

    assert list(map(pynvml.nvmlDeviceGetIndex, [gpu, *slices])) == [2, *indexes]


def test_compute_capability_brand_and_topology(make_host, open_host):
    gpus = open_host(make_host("a30", "l40s", "h200", "b200", "rtx-pro-6000"))

    assert list(map(pynvml.nvmlDeviceGetCudaComputeCapability, gpus)) == [(8, 0), (8, 9), (9, 0), (10, 0), (12, 0)]
    assert pynvml.nvmlDeviceGetBrand(gpus[0]) == pynvml.NVML_BRAND_NVIDIA
    assert pynvml.nvmlDeviceGetTopologyCommonAncestor(gpus[0], gpus[1]) == pynvml.NVML_TOPOLOGY_NODE
    assert pynvml.nvmlDeviceGetTopologyCommonAncestor(gpus[0], gpus[4]) == pynvml.NVML_TOPOLOGY_SYSTEM
    with pytest.raises(pynvml.NVMLError_NotSupported):
        pynvml.nvmlDeviceGetGpuFabricInfo(gpus[0], pynvml.byref(pynvml.c_nvmlGpuFabricInfo_t()))


def test_the_health_check_times_out_until_a_card_is_lost(host, open_host):
    [gpu] = open_host(host)
    events = pynvml.nvmlEventSetCreate()
    pynvml.nvmlDeviceRegisterEvents(gpu, pynvml.nvmlDeviceGetSupportedEventTypes(gpu), events)

    with pytest.raises(pynvml.NVMLError_Timeout):
        pynvml.nvmlEventSetWait_v2(events, 1)
    host.configure_gpu(0, lost=True)
    with pytest.raises(pynvml.NVMLError_GpuIsLost):
        pynvml.nvmlEventSetWait_v2(events, 1)
    pynvml.nvmlEventSetFree(events)
