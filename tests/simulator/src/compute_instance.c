/* Compute instances, and the MIG devices that they appear as. */
#include "sim.h"

enum { WIDE_1C = 7, CI_PROFILE_INDEXES = BRANCH <= 470 ? 5 : 9 };

struct ci_profile_info {
    unsigned id, slices, max_count, sms, copy_engines, media[MEDIA_ENGINES];
};

struct ci_profile_info_v2 {
    unsigned version;
    struct ci_profile_info figures;
    char name[96];
};

struct ci_info {
    handle device, gi;
    unsigned id, profile_id;
    struct placement placement;
};

struct attributes {
    unsigned sms, copy_engines, media[MEDIA_ENGINES], gi_slices, ci_slices;
    unsigned long long memory_mib;
};

void ci_name(const struct profile *profile, const struct ci_profile *ci_profile, char *name, size_t size)
{
    if (ci_profile->slices == profile->slices)
        snprintf(name, size, "%s", profile->name);
    else
        snprintf(name, size, "%dc.%s", ci_profile->slices, profile->name);
}

/* A compute profile's id equals its enum index on every card seen so far. */
static int find_profile(struct target *t, unsigned id)
{
    struct ci_profile *first = t->profile->ci_profiles;
    REQUIRE(id < CI_PROFILE_INDEXES, INVALID_ARGUMENT);
    for (t->ci_profile = first; t->ci_profile < first + t->profile->ci_profile_count; t->ci_profile++)
        if ((unsigned)t->ci_profile->id == id)
            return SUCCESS;
    return NOT_SUPPORTED;
}

static struct ci_profile_info figures_of(const struct target *t)
{
    const struct ci_profile *p = t->ci_profile;
    struct ci_profile_info info = {p->id, p->slices, p->max_count, p->sms, t->profile->copy_engines, {0}};
    memcpy(info.media, t->profile->media, sizeof info.media);
    return info;
}

API int nvmlGpuInstanceGetComputeInstanceProfileInfo(handle gi, unsigned index, unsigned engine,
                                                     struct ci_profile_info *info)
{
    QUERY(gi, GI, info && engine == 0);
    TRY(find_profile(&t, index));
    *info = figures_of(&t);
    return SUCCESS;
}

static bool fits(const struct gi *gi, const struct profile *profile, const struct ci_profile *wanted, int start)
{
    int alike = 0, slices = wanted->slices;
    for (const struct ci *ci = gi->cis; ci < gi->cis + MAX_CIS; ci++) {
        const struct ci_profile *other = &profile->ci_profiles[ci->profile];
        if (!ci->serial)
            continue;
        if (span(ci->start, other->size) & span(start, wanted->size))
            return false;
        alike += other == wanted;
        slices += other->slices;
    }
    return alike < wanted->max_count && slices <= profile->slices;
}

static bool has_wide_1c(const struct gpu *gpu)
{
    for (const struct profile *p = gpu->profiles; p < gpu->profiles + gpu->profile_count; p++)
        for (int i = 0; i < p->ci_profile_count; i++)
            if (p->ci_profiles[i].id == WIDE_1C)
                return true;
    return false;
}

/* How many places, of any profile, are free and lie outside the given positions. */
static int room_beside(const struct gi *gi, const struct profile *profile, int positions)
{
    int room = 0;
    for (const struct ci_profile *p = profile->ci_profiles; p < profile->ci_profiles + profile->ci_profile_count; p++)
        for (int start = 0; start < MAX_CIS; start++)
            room += p->starts >> start & 1 && !(span(start, p->size) & positions) && fits(gi, profile, p, start);
    return room;
}

/* The lowest free position. A card with the wide 1c takes the lowest of those that keep the most room. */
static int default_start(const struct gi *gi, const struct target *t)
{
    int best = -1, most = -1;
    for (int start = 0; start < MAX_CIS; start++) {
        if (!(t->ci_profile->starts >> start & 1) || !fits(gi, t->profile, t->ci_profile, start))
            continue;
        int room = has_wide_1c(t->gpu) ? room_beside(gi, t->profile, span(start, t->ci_profile->size)) : 0;
        if (room > most)
            best = start, most = room;
    }
    return best;
}

static int place(struct gi *gi, const struct target *t, int start, int serial)
{
    int id = 0;
    while (gi->cis[id].serial)
        id++;
    gi->cis[id] = (struct ci){serial, t->ci_profile - t->profile->ci_profiles, start};
    return id;
}

API int nvmlGpuInstanceGetComputeInstanceRemainingCapacity(handle gi, unsigned id, unsigned *count)
{
    QUERY(gi, GI | ROOT, count);
    TRY(find_profile(&t, id));
    struct gi trial = *t.gi;
    *count = 0;
    for (int start; (start = default_start(&trial, &t)) >= 0; ++*count)
        place(&trial, &t, start, 1);
    return SUCCESS;
}

static int create(struct target *t, struct request *request)
{
    const struct placement *wanted = request->placement;
    request->start = t->gi->start;
    TRY(find_profile(t, request->value));
    ci_name(t->profile, t->ci_profile, request->subject, sizeof request->subject);
    if (wanted)
        REQUIRE(wanted->start < MAX_CIS && t->ci_profile->starts >> wanted->start & 1 &&
                    wanted->size == (unsigned)t->ci_profile->size,
                INVALID_ARGUMENT);
    int start = wanted ? (int)wanted->start : default_start(t->gi, t);
    REQUIRE(start >= 0 && fits(t->gi, t->profile, t->ci_profile, start), INSUFFICIENT_RESOURCES);
    request->created = make_handle(CI, t->index, t->gi_id, place(t->gi, t, start, ++host.serial));
    return SUCCESS;
}

static int create_at(const char *call, handle gi, unsigned id, const struct placement *placement, handle *instance)
{
    struct request request = {.action = "create_ci", .needs = GI | ROOT, .value = id, .placement = placement};
    REQUIRE(instance, INVALID_ARGUMENT);
    TRY(perform(call, gi, &request, create));
    *instance = request.created;
    return SUCCESS;
}

API int nvmlGpuInstanceCreateComputeInstance(handle gi, unsigned id, handle *instance)
{
    return create_at(__func__, gi, id, NULL, instance);
}

#if BRANCH > 470
API int nvmlGpuInstanceCreateComputeInstanceWithPlacement(handle gi, unsigned id, const struct placement *placement,
                                                          handle *instance)
{
    REQUIRE(placement, INVALID_ARGUMENT);
    return create_at(__func__, gi, id, placement, instance);
}

API int nvmlGpuInstanceGetComputeInstancePossiblePlacements(handle gi, unsigned id, struct placement *placements,
                                                            unsigned *count)
{
    QUERY(gi, GI | ROOT, count);
    TRY(find_profile(&t, id));
    return list_placements(t.ci_profile->starts, t.ci_profile->size, placements, count);
}

API int nvmlGpuInstanceGetComputeInstanceProfileInfoV(handle gi, unsigned index, unsigned engine,
                                                      struct ci_profile_info_v2 *info)
{
    char name[48];
    QUERY(gi, GI, info && engine == 0);
    REQUIRE(info->version == (sizeof *info | 2 << 24), VERSION_MISMATCH);
    TRY(find_profile(&t, index));
    *info = (struct ci_profile_info_v2){info->version, figures_of(&t), ""};
    ci_name(t.profile, t.ci_profile, name, sizeof name);
    if (!host.no_profile_names)
        snprintf(info->name, sizeof info->name, "MIG %s", name);
    return SUCCESS;
}
#endif

static int destroy(struct target *t, struct request *request)
{
    ci_name(t->profile, t->ci_profile, request->subject, sizeof request->subject);
    request->start = t->gi->start;
    REQUIRE(!in_the_way(t->index, t->gi_id, t->ci_id, false), IN_USE);
    *t->ci = (struct ci){0};
    return SUCCESS;
}

API int nvmlComputeInstanceDestroy(handle instance)
{
    return perform(__func__, instance, &(struct request){.action = "destroy_ci", .needs = CI | ROOT}, destroy);
}

API int nvmlGpuInstanceGetComputeInstances(handle gi, unsigned id, handle *instances, unsigned *count)
{
    QUERY(gi, GI | ROOT, instances && count);
    TRY(find_profile(&t, id));
    *count = 0;
    for (int ci = 0; ci < MAX_CIS; ci++)
        if (t.gi->cis[ci].serial && &t.profile->ci_profiles[t.gi->cis[ci].profile] == t.ci_profile)
            instances[(*count)++] = make_handle(CI, t.index, t.gi_id, ci);
    return SUCCESS;
}

API int nvmlGpuInstanceGetComputeInstanceById(handle gi, unsigned id, handle *instance)
{
    QUERY(gi, GI | ROOT, instance);
    REQUIRE(id < MAX_CIS && t.gi->cis[id].serial, NOT_FOUND);
    *instance = make_handle(CI, t.index, t.gi_id, id);
    return SUCCESS;
}

#if BRANCH >= 470
API int nvmlComputeInstanceGetInfo_v2(handle instance, struct ci_info *info)
{
    QUERY(instance, CI, info);
    *info = (struct ci_info){make_handle(MIG_DEVICE, t.index, t.gi_id, t.ci_id), make_handle(GI, t.index, t.gi_id, 0),
                             t.ci_id, t.ci_profile->id, {t.ci->start, t.ci_profile->size}};
    return SUCCESS;
}

API int nvmlDeviceGetAttributes_v2(handle device, struct attributes *attributes)
{
    QUERY(device, GPU | MIG_DEVICE, attributes);
    REQUIRE(t.kind == MIG_DEVICE, NOT_SUPPORTED);
    *attributes = (struct attributes){t.ci_profile->sms, t.profile->copy_engines, {0},
                                      t.profile->slices, t.ci_profile->slices,    t.profile->memory_mib};
    memcpy(attributes->media, t.profile->media, sizeof attributes->media);
    return SUCCESS;
}
#endif

API int nvmlDeviceGetMaxMigDeviceCount(handle device, unsigned *count)
{
    QUERY(device, GPU, count);
    *count = t.gpu->current ? t.gpu->slices : 0;
    return SUCCESS;
}

/* Devices are numbered afresh at every call, so a new one can shift the indexes of the others. */
API int nvmlDeviceGetMigDeviceHandleByIndex(handle device, unsigned index, handle *mig_device)
{
    struct {
        int serial;
        handle device;
    } found[MAX_CIS];
    unsigned count = 0;
    QUERY(device, GPU | MIG_ON, mig_device);
    REQUIRE(index < (unsigned)t.gpu->slices, INVALID_ARGUMENT);
    for (int slot = 0; slot < MAX_GIS * MAX_CIS; slot++) {
        int gi = slot / MAX_CIS, ci = slot % MAX_CIS, serial = t.gpu->gis[gi].cis[ci].serial;
        if (!serial)
            continue;
        unsigned position = count++;
        for (; host.newest_first && position && found[position - 1].serial < serial; position--)
            found[position] = found[position - 1];
        found[position].serial = serial;
        found[position].device = make_handle(MIG_DEVICE, t.index, gi, ci);
    }
    REQUIRE(index < count, host.invalid_empty_slots ? INVALID_ARGUMENT : NOT_FOUND);
    *mig_device = found[index].device;
    return SUCCESS;
}

API int nvmlDeviceIsMigDeviceHandle(handle device, unsigned *is_mig)
{
    QUERY(device, GPU | MIG_DEVICE, is_mig);
    *is_mig = t.kind == MIG_DEVICE;
    return SUCCESS;
}

API int nvmlDeviceGetGpuInstanceId(handle device, unsigned *id)
{
    QUERY(device, GPU | MIG_DEVICE, id);
    REQUIRE(t.kind == MIG_DEVICE, NOT_SUPPORTED);
    *id = t.gi_id;
    return SUCCESS;
}

API int nvmlDeviceGetComputeInstanceId(handle device, unsigned *id)
{
    QUERY(device, GPU | MIG_DEVICE, id);
    REQUIRE(t.kind == MIG_DEVICE, NOT_SUPPORTED);
    *id = t.ci_id;
    return SUCCESS;
}

API int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle device, handle *parent)
{
    QUERY(device, MIG_DEVICE, parent);
    *parent = make_handle(GPU, t.index, 0, 0);
    return SUCCESS;
}
