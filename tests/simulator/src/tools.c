/* What nvidia-ctk, the device plugin and GPU feature discovery ask, beyond the calls of the other files. */
#include <stdlib.h>
#include <unistd.h>

#include "sim.h"

enum { ADA = 8, HOPPER = 9 };
enum { BRAND_NVIDIA = 14 };
enum { TOPOLOGY_INTERNAL = 0, TOPOLOGY_NODE = 40, TOPOLOGY_SYSTEM = 50 };
enum { SINGLE_BIT_ECC = 1, DOUBLE_BIT_ECC = 2, XID = 8, EVENTS = SINGLE_BIT_ECC | DOUBLE_BIT_ECC | XID };

READING(nvmlDeviceGetBrand, BRAND_NVIDIA)

/* For a MIG device, the index that nvmlDeviceGetMigDeviceHandleByIndex takes. */
API int nvmlDeviceGetIndex(handle device, unsigned *index)
{
    QUERY(device, GPU | MIG_DEVICE, index);
    *index = t.index;
    if (t.kind == GPU)
        return SUCCESS;
    for (*index = 0;; ++*index) {
        handle found;
        TRY(nvmlDeviceGetMigDeviceHandleByIndex(make_handle(GPU, t.index, 0, 0), *index, &found));
        if (found == device)
            return SUCCESS;
    }
}

/* The device plugin asks a MIG device's parent. Of Blackwell, the cards with four slices are the RTX PRO. */
API int nvmlDeviceGetCudaComputeCapability(handle device, int *major, int *minor)
{
    QUERY(device, GPU, major && minor);
    int architecture = t.gpu->architecture;
    *major = architecture <= ADA ? 8 : architecture == HOPPER ? 9 : t.gpu->slices == 4 ? 12 : 10;
    *minor = architecture == ADA ? 9 : 0;
    return SUCCESS;
}

API int nvmlDeviceGetTopologyCommonAncestor(handle device, handle other_device, unsigned *level)
{
    struct target other;
    QUERY(device, GPU, level);
    TRY(resolve(other_device, GPU, &other));
    bool same_node = t.gpu->numa_node == other.gpu->numa_node;
    *level = t.index == other.index ? TOPOLOGY_INTERNAL : same_node ? TOPOLOGY_NODE : TOPOLOGY_SYSTEM;
    return SUCCESS;
}

#if BRANCH > 470
/* No simulated card is part of an NVLink fabric that spans hosts. */
API int nvmlDeviceGetGpuFabricInfo(handle device, void *info)
{
    QUERY(device, GPU, info);
    return NOT_SUPPORTED;
}
#endif

API int nvmlDeviceGetSupportedEventTypes(handle device, unsigned long long *types)
{
    QUERY(device, GPU, types);
    *types = EVENTS;
    return SUCCESS;
}

/* An event set is a bit for each GPU that is registered. */
API int nvmlEventSetCreate(unsigned **set)
{
    TRY(enter(__func__));
    REQUIRE(set, INVALID_ARGUMENT);
    return (*set = calloc(1, sizeof **set)) ? SUCCESS : UNKNOWN;
}

API int nvmlDeviceRegisterEvents(handle device, unsigned long long types, unsigned *set)
{
    QUERY(device, GPU, set);
    REQUIRE(!(types & ~(unsigned long long)EVENTS), NOT_SUPPORTED);
    *set |= 1u << t.index;
    return SUCCESS;
}

/* No event ever comes, but a card can fall off the bus. */
API int nvmlEventSetWait_v2(unsigned *set, void *event, unsigned timeout_ms)
{
    for (unsigned left = timeout_ms;;) {
        TRY(enter(__func__));
        REQUIRE(set && event, INVALID_ARGUMENT);
        for (int gpu = 0; gpu < host.gpu_count; gpu++)
            REQUIRE(!(*set >> gpu & 1 && host.gpus[gpu].lost), GPU_IS_LOST);
        REQUIRE(left, TIMEOUT);
        unsigned step = left < 100 ? left : 100;
        usleep(step * 1000);
        left -= step;
    }
}

API int nvmlEventSetFree(unsigned *set)
{
    TRY(enter(__func__));
    free(set);
    return SUCCESS;
}
