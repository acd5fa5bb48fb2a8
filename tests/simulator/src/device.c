/* Finding devices, their identity, memory and processes. */
#include "sim.h"

#if BRANCH == 450
#define DRIVER_VERSION "450.80.02"
#define CUDA_VERSION 11000
#define NVML_VERSION "11." DRIVER_VERSION
#elif BRANCH == 470
#define DRIVER_VERSION "470.256.02"
#define CUDA_VERSION 11040
#define NVML_VERSION "11." DRIVER_VERSION
#else
#define DRIVER_VERSION "580.95.05"
#define CUDA_VERSION 13000
#define NVML_VERSION "13." DRIVER_VERSION
#endif

enum { NVSWITCH_BUS = 0xF0, MAX_NVLINKS = 18 };

struct pci_info {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct memory {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct process {
    unsigned pid;
    unsigned long long memory;
    unsigned gi, ci;
};

API int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    TRY(enter(__func__));
    return copy_text(version, size, DRIVER_VERSION);
}

API int nvmlSystemGetNVMLVersion(char *version, unsigned size) { return copy_text(version, size, NVML_VERSION); }

API int nvmlSystemGetCudaDriverVersion(int *version)
{
    TRY(enter(__func__));
    *version = CUDA_VERSION;
    return SUCCESS;
}

API int nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }

API int nvmlDeviceGetCount_v2(unsigned *count)
{
    TRY(enter(__func__));
    *count = host.gpu_count;
    return SUCCESS;
}

API int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *device)
{
    TRY(enter(__func__));
    REQUIRE(device && index < (unsigned)host.gpu_count, INVALID_ARGUMENT);
    REQUIRE(!host.gpus[index].lost, GPU_IS_LOST);
    *device = make_handle(GPU, index, 0, 0);
    return SUCCESS;
}

static int place_of(const struct target *t) { return 1 + (t->gi->profile * 16 + t->gi->start) * MAX_CIS + t->ci->start; }

static const char *known_uuid(const struct target *t)
{
    for (const struct known_uuid *known = t->gpu->known_uuids; known < t->gpu->known_uuids + MAX_CIS; known++)
        if (known->place == place_of(t))
            return known->uuid;
    return NULL;
}

/* As on hardware, a slice made again in the same place gets the same UUID, unless fresh_uuids is set. */
static void format_uuid(const struct target *t, char *uuid, size_t size)
{
    if (t->kind == GPU) {
        snprintf(uuid, size, "%s", t->gpu->uuid);
    } else if (BRANCH < 470) {
        snprintf(uuid, size, "MIG-%s/%d/%d", t->gpu->uuid, t->gi_id, t->ci_id);
    } else if (known_uuid(t)) {
        snprintf(uuid, size, "%s", known_uuid(t));
    } else {
        unsigned place = 1 + t->gi_id * MAX_CIS + t->ci->start + (host.fresh_uuids ? t->ci->serial * 128 : 0);
        snprintf(uuid, size, "MIG-%08x%s", (place + t->gpu->pci_bus * 0x100000u) * 2654435761u, t->gpu->uuid + 12);
    }
}

static bool has_uuid(handle device, const char *wanted)
{
    struct target t;
    char uuid[96];
    if (resolve(device, GPU | MIG_DEVICE, &t))
        return false;
    format_uuid(&t, uuid, sizeof uuid);
    return strcmp(uuid, wanted) == 0;
}

API int nvmlDeviceGetHandleByUUID(const char *uuid, handle *device)
{
    TRY(enter(__func__));
    REQUIRE(uuid && device, INVALID_ARGUMENT);
    for (int gpu = 0; gpu < host.gpu_count; gpu++) {
        if (has_uuid(*device = make_handle(GPU, gpu, 0, 0), uuid))
            return SUCCESS;
        for (int slot = 0; slot < MAX_GIS * MAX_CIS; slot++)
            if (has_uuid(*device = make_handle(MIG_DEVICE, gpu, slot / MAX_CIS, slot % MAX_CIS), uuid))
                return SUCCESS;
    }
    *device = NULL;
    return NOT_FOUND;
}

API int nvmlDeviceGetHandleByPciBusId_v2(const char *address, handle *device)
{
    unsigned domain, bus, slot;
    TRY(enter(__func__));
    REQUIRE(address && sscanf(address, "%x:%x:%x", &domain, &bus, &slot) == 3, INVALID_ARGUMENT);
    for (int gpu = 0; gpu < host.gpu_count; gpu++)
        if (domain == (unsigned)host.gpus[gpu].pci_domain && slot == (unsigned)host.gpus[gpu].pci_slot &&
            bus == (unsigned)host.gpus[gpu].pci_bus)
            return nvmlDeviceGetHandleByIndex_v2(gpu, device);
    return NOT_FOUND;
}

API int nvmlDeviceGetUUID(handle device, char *buffer, unsigned size)
{
    char uuid[96];
    QUERY(device, GPU | MIG_DEVICE, buffer);
    format_uuid(&t, uuid, sizeof uuid);
    return copy_text(buffer, size, uuid);
}

API int nvmlDeviceGetName(handle device, char *buffer, unsigned size)
{
    char name[128], profile[48];
    QUERY(device, GPU | MIG_DEVICE, buffer);
    if (t.kind == GPU || host.no_profile_names)
        return copy_text(buffer, size, t.gpu->name);
    ci_name(t.profile, t.ci_profile, profile, sizeof profile);
    snprintf(name, sizeof name, "%s MIG %s", t.gpu->name, profile);
    return copy_text(buffer, size, name);
}

API int nvmlDeviceGetVbiosVersion(handle device, char *buffer, unsigned size)
{
    QUERY(device, GPU, buffer);
    return copy_text(buffer, size, t.gpu->vbios);
}

static int fill_pci(struct pci_info *pci, const struct gpu *card)
{
    unsigned domain = card->pci_domain, bus = card->pci_bus & 255, slot = card->pci_slot & 31;
    *pci = (struct pci_info){"", domain, bus, slot, card->pci_device_id, card->pci_subsystem_id, ""};
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "%04X:%02X:%02X.0", domain & 0xFFFF, bus, slot);
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:%02X.0", domain, bus, slot);
    return SUCCESS;
}

API int nvmlDeviceGetPciInfo_v3(handle device, struct pci_info *pci)
{
    QUERY(device, GPU, pci);
    return fill_pci(pci, t.gpu);
}

static int check_link(const struct gpu *gpu, unsigned link)
{
    REQUIRE(link < MAX_NVLINKS, INVALID_ARGUMENT);
    return link < (unsigned)gpu->nvlinks ? SUCCESS : NOT_SUPPORTED;
}

API int nvmlDeviceGetNvLinkState(handle device, unsigned link, unsigned *active)
{
    QUERY(device, GPU, active);
    TRY(check_link(t.gpu, link));
    *active = !t.gpu->current; /* MIG turns NVLink off */
    return SUCCESS;
}

API int nvmlDeviceGetNvLinkRemotePciInfo_v2(handle device, unsigned link, struct pci_info *pci)
{
    QUERY(device, GPU, pci);
    TRY(check_link(t.gpu, link));
    if (t.gpu->nvlink_peer < 0)
        return fill_pci(pci, &(struct gpu){.pci_bus = NVSWITCH_BUS + link % 4, .pci_device_id = 0x1AF110DE});
    return fill_pci(pci, &host.gpus[t.gpu->nvlink_peer]);
}

static bool runs_on(const struct client *c, const struct target *t)
{
    return c->kind != HOLDER && c->gpu == t->index && (t->kind == GPU || (c->gi == t->gi_id && c->ci == t->ci_id)) &&
           present(c);
}

static bool may_see_all_of(const struct target *t) { return t->kind != GPU || !t->gpu->current || privileged(); }

API int nvmlDeviceGetMemoryInfo(handle device, struct memory *memory)
{
    QUERY(device, GPU | MIG_DEVICE, memory);
    REQUIRE(may_see_all_of(&t), NO_PERMISSION);
    memory->total = MIB * (t.kind == GPU ? t.gpu->memory_mib : t.profile->memory_mib);
    memory->used = 0;
    for (struct client *c = host.clients; c < host.clients + host.client_count; c++)
        if (runs_on(c, &t) && c->memory_mib > 0)
            memory->used += MIB * c->memory_mib;
    memory->free = memory->total - memory->used;
    return SUCCESS;
}

#if BRANCH >= 470
API int nvmlDeviceGetNvLinkRemoteDeviceType(handle device, unsigned link, unsigned *type)
{
    enum { TO_GPU = 0, TO_SWITCH = 2 };
    QUERY(device, GPU, type);
    TRY(check_link(t.gpu, link));
    *type = t.gpu->nvlink_peer < 0 ? TO_SWITCH : TO_GPU;
    return SUCCESS;
}

static int list_processes(const struct target *t, int kind, unsigned *count, struct process *processes)
{
    REQUIRE(may_see_all_of(t), NO_PERMISSION);
    unsigned room = processes ? *count : 0;
    *count = 0;
    for (struct client *c = host.clients; c < host.clients + host.client_count; c++) {
        if (c->kind != kind || !runs_on(c, t))
            continue;
        if (*count < room)
            processes[*count] = (struct process){c->pid, c->memory_mib < 0 ? ~0ULL : MIB * c->memory_mib, c->gi, c->ci};
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

#define PROCESS_LIST(name, kind) \
    API int name(handle device, unsigned *count, struct process *processes) \
    { \
        QUERY(device, GPU | MIG_DEVICE, count); \
        return list_processes(&t, kind, count, processes); \
    }

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v2, COMPUTE)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, GRAPHICS)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, MPS)
#endif

#if BRANCH > 470
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, COMPUTE)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, GRAPHICS)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, MPS)

API int nvmlDeviceGetMemoryInfo_v2(handle device, struct memory_v2 *memory)
{
    struct memory plain;
    TRY(nvmlDeviceGetMemoryInfo(device, &plain));
    *memory = (struct memory_v2){memory->version, plain.total, 0, plain.free, plain.used};
    return SUCCESS;
}
#endif
