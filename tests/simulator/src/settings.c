/* Persistence, the power limit, the compute mode and ECC, with what each outlasts. */
#include "sim.h"

enum { COMPUTE_DEFAULT, EXCLUSIVE_THREAD, PROHIBITED, EXCLUSIVE_PROCESS };

/* Without persistence, the driver unloads a GPU when its last client has gone. The kernel module keeps its compute mode. */
bool unloading_loses_power_cap(int index)
{
    const struct gpu *gpu = &host.gpus[index];
    return gpu->power_cap_mw && !gpu->persistence && !held(index, -1, -1, false);
}

static int power_limit(const struct gpu *gpu) { return gpu->power_cap_mw ? gpu->power_cap_mw : gpu->power_limit_mw; }

static int lowest_limit(const struct gpu *gpu) { return gpu->power_min_mw ?: gpu->power_limit_mw / 4; }
static int highest_limit(const struct gpu *gpu) { return gpu->power_max_mw ?: gpu->power_limit_mw; }

READING(nvmlDeviceGetPersistenceMode, t.gpu->persistence)
READING(nvmlDeviceGetPowerManagementLimit, power_limit(t.gpu))
READING(nvmlDeviceGetEnforcedPowerLimit, power_limit(t.gpu))
READING(nvmlDeviceGetPowerManagementDefaultLimit, t.gpu->power_limit_mw)

API int nvmlDeviceGetPowerManagementLimitConstraints(handle device, unsigned *lowest, unsigned *highest)
{
    QUERY(device, GPU, lowest && highest);
    REQUIRE(t.gpu->power_limit_mw >= 0, NOT_SUPPORTED);
    *lowest = lowest_limit(t.gpu);
    *highest = highest_limit(t.gpu);
    return SUCCESS;
}

/* Under MIG the compute mode belongs to each MIG device, and is always the default. The GPU's own is kept for later. */
API int nvmlDeviceGetComputeMode(handle device, unsigned *mode)
{
    QUERY(device, GPU | MIG_DEVICE, mode);
    REQUIRE(t.kind == MIG_DEVICE || !t.gpu->current, NOT_SUPPORTED);
    *mode = t.kind == GPU ? t.gpu->compute_mode : COMPUTE_DEFAULT;
    return SUCCESS;
}

API int nvmlDeviceGetEccMode(handle device, unsigned *current, unsigned *pending)
{
    QUERY(device, GPU, current && pending);
    REQUIRE(t.gpu->ecc >= 0, NOT_SUPPORTED);
    *current = t.gpu->ecc;
    *pending = t.gpu->ecc_pending;
    return SUCCESS;
}

static int set_persistence(struct target *t, struct request *request)
{
    REQUIRE(request->value <= 1, INVALID_ARGUMENT);
    t->gpu->persistence = request->value;
    return SUCCESS;
}

static int set_power_limit(struct target *t, struct request *request)
{
    int usual = t->gpu->power_limit_mw, wanted = request->value;
    REQUIRE(usual >= 0, NOT_SUPPORTED);
    REQUIRE(wanted >= lowest_limit(t->gpu) && wanted <= highest_limit(t->gpu), INVALID_ARGUMENT);
    t->gpu->power_cap_mw = wanted == usual ? 0 : wanted;
    return SUCCESS;
}

static int set_compute_mode(struct target *t, struct request *request)
{
    REQUIRE(request->value <= EXCLUSIVE_PROCESS, INVALID_ARGUMENT);
    REQUIRE(!t->gpu->current && request->value != EXCLUSIVE_THREAD, NOT_SUPPORTED);
    t->gpu->compute_mode = request->value;
    return SUCCESS;
}

static int set_ecc(struct target *t, struct request *request)
{
    REQUIRE(request->value <= 1, INVALID_ARGUMENT);
    REQUIRE(t->gpu->ecc >= 0, NOT_SUPPORTED);
    t->gpu->ecc_pending = request->value;
    return SUCCESS;
}

#define SETTER(name, change, kinds) \
    API int name(handle device, unsigned value) \
    { \
        struct request request = {.action = #change, .needs = (kinds) | ROOT, .value = value}; \
        snprintf(request.subject, sizeof request.subject, "%u", value); \
        return perform(__func__, device, &request, change); \
    }

SETTER(nvmlDeviceSetPersistenceMode, set_persistence, GPU)
SETTER(nvmlDeviceSetPowerManagementLimit, set_power_limit, GPU)
SETTER(nvmlDeviceSetComputeMode, set_compute_mode, GPU | MIG_DEVICE)
SETTER(nvmlDeviceSetEccMode, set_ecc, GPU)
