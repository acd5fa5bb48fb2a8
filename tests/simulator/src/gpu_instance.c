/* MIG mode and GPU instances. */
#include "sim.h"

enum { VGPU_GUEST = 2, PROFILE_INDEXES = BRANCH == 450 ? 5 : BRANCH == 470 ? 8 : 18 };

struct profile_figures {
    unsigned id, p2p, slices, max_count, sms, copy_engines, media[MEDIA_ENGINES];
};

struct profile_info {
    struct profile_figures figures;
    unsigned long long memory_mib;
};

struct profile_info_v2 {
    unsigned version;
    struct profile_figures figures;
    unsigned long long memory_mib;
    char name[96];
};

struct gi_info {
    handle device;
    unsigned id, profile_id;
    struct placement placement;
};

static int count_instances(const struct gpu *gpu, const struct profile *profile)
{
    int count = 0;
    for (const struct gi *gi = gpu->gis; gi < gpu->gis + MAX_GIS; gi++)
        count += gi->serial && (!profile || &gpu->profiles[gi->profile] == profile);
    return count;
}

static bool has_mig(const struct gpu *gpu) { return gpu->profile_count && !gpu->graphics_mode; }

API int nvmlDeviceGetMigMode(handle device, unsigned *current, unsigned *pending)
{
    QUERY(device, GPU, current && pending);
    REQUIRE(has_mig(t.gpu), NOT_SUPPORTED);
    *current = t.gpu->current;
    *pending = t.gpu->pending;
    return SUCCESS;
}

/* Ampere resets the GPU for it, which does to the power limit and to ECC what a reboot would. */
static void take_pending_mode(struct gpu *gpu)
{
    gpu->current = gpu->pending;
    if (gpu->needs_reset) {
        gpu->power_cap_mw = 0;
        gpu->ecc = gpu->ecc < 0 ? gpu->ecc : gpu->ecc_pending;
    }
}

static int set_mode(struct target *t, struct request *request)
{
    struct gpu *gpu = t->gpu;
    snprintf(request->subject, sizeof request->subject, request->value ? "enabled" : "disabled");
    REQUIRE(request->value <= 1, INVALID_ARGUMENT);
    REQUIRE(has_mig(gpu) && gpu->virtualization != VGPU_GUEST, NOT_SUPPORTED);
    bool partitioned = count_instances(gpu, NULL);
    REQUIRE(request->value || !partitioned || host.disable_stays_pending, IN_USE);

    gpu->pending = request->value;
    if (gpu->pending == gpu->current)
        return SUCCESS;
    /* A mere open handle stands in the way of a reset only, which Hopper and later do not need. */
    if (partitioned || in_the_way(t->index, -1, -1, !gpu->needs_reset))
        request->status = IN_USE;
    else if (gpu->reset == RESET_REQUIRED || gpu->reset == RESET_NEVER)
        request->status = NEEDS_RESET;
    else if (gpu->reset == RESET_UNSUPPORTED)
        request->status = NOT_SUPPORTED;
    else if (gpu->reset == RESET_WORKS)
        take_pending_mode(gpu);
    return SUCCESS;
}

API int nvmlDeviceSetMigMode(handle device, unsigned mode, int *status)
{
    struct request request = {.action = "set_mode", .needs = GPU | ROOT, .value = mode};
    REQUIRE(status, INVALID_ARGUMENT);
    TRY(perform(__func__, device, &request, set_mode));
    *status = request.status;
    return SUCCESS;
}

static bool lists_profiles(const struct gpu *gpu)
{
    return has_mig(gpu) && (gpu->current || !host.no_profiles_while_off);
}

static int profile_by_index(struct target *t, unsigned index)
{
    REQUIRE(index < PROFILE_INDEXES, INVALID_ARGUMENT);
    REQUIRE(lists_profiles(t->gpu), NOT_SUPPORTED);
    for (t->profile = t->gpu->profiles; t->profile < t->gpu->profiles + t->gpu->profile_count; t->profile++)
        if ((unsigned)t->profile->index == index)
            return SUCCESS;
    return NOT_SUPPORTED;
}

static int profile_by_id(struct target *t, unsigned id)
{
    REQUIRE(lists_profiles(t->gpu), NOT_SUPPORTED);
    for (t->profile = t->gpu->profiles; t->profile < t->gpu->profiles + t->gpu->profile_count; t->profile++)
        if ((unsigned)t->profile->id == id && t->profile->index < PROFILE_INDEXES)
            return SUCCESS;
    return INVALID_ARGUMENT;
}

static struct profile_figures figures_of(const struct target *t)
{
    const struct profile *p = t->profile;
    struct profile_figures figures = {p->id, 0, p->slices, p->max_count, p->sms, p->copy_engines, {0}};
    if (host.wrong_profiles_while_off && !t->gpu->current) /* as an A30 does, by an amount that is not published */
        figures.max_count = (figures.max_count + 1) / 2;
    memcpy(figures.media, p->media, sizeof figures.media);
    return figures;
}

API int nvmlDeviceGetGpuInstanceProfileInfo(handle device, unsigned index, struct profile_info *info)
{
    QUERY(device, GPU, info);
    TRY(profile_by_index(&t, index));
    *info = (struct profile_info){figures_of(&t), t.profile->memory_mib};
    return SUCCESS;
}

#if BRANCH > 470
static int describe_v2(const struct target *t, struct profile_info_v2 *info)
{
    const struct profile *profile = t->profile;
    REQUIRE(info->version == (sizeof *info | 2 << 24), VERSION_MISMATCH);
    *info = (struct profile_info_v2){info->version, figures_of(t), profile->memory_mib, ""};
    if (!host.no_profile_names)
        snprintf(info->name, sizeof info->name, "MIG %s", profile->name);
    return SUCCESS;
}

API int nvmlDeviceGetGpuInstanceProfileInfoV(handle device, unsigned index, struct profile_info_v2 *info)
{
    QUERY(device, GPU, info);
    TRY(profile_by_index(&t, index));
    REQUIRE(t.gpu->current || !host.no_names_while_off, NOT_SUPPORTED);
    return describe_v2(&t, info);
}

API int nvmlDeviceGetGpuInstanceProfileInfoByIdV(handle device, unsigned id, struct profile_info_v2 *info)
{
    QUERY(device, GPU | MIG_ON, info);
    TRY(profile_by_id(&t, id));
    return describe_v2(&t, info);
}
#endif

int list_placements(int starts, int size, struct placement *placements, unsigned *count)
{
    *count = 0;
    for (int start = 0; starts >> start; start++) {
        if (!(starts >> start & 1))
            continue;
        if (placements)
            placements[*count] = (struct placement){start, size};
        ++*count;
    }
    return SUCCESS;
}

#if BRANCH >= 470
API int nvmlDeviceGetGpuInstancePossiblePlacements_v2(handle device, unsigned id, struct placement *placements,
                                                      unsigned *count)
#else
API int nvmlDeviceGetGpuInstancePossiblePlacements(handle device, unsigned id, struct placement *placements,
                                                   unsigned *count)
#endif
{
    QUERY(device, GPU | ROOT, count);
    TRY(profile_by_id(&t, id));
    REQUIRE(!(t.gpu->unplaced >> (t.profile - t.gpu->profiles) & 1), INVALID_ARGUMENT);
    return list_placements(t.profile->starts, t.profile->size, placements, count);
}

static bool fits(const struct gpu *gpu, const struct profile *profile, int start)
{
    int slices = profile->slices, media[MEDIA_ENGINES];
    memcpy(media, profile->media, sizeof media);
    for (const struct gi *gi = gpu->gis; gi < gpu->gis + MAX_GIS; gi++) {
        const struct profile *other = &gpu->profiles[gi->profile];
        if (!gi->serial)
            continue;
        if (span(gi->start, other->size) & span(start, profile->size))
            return false;
        slices += other->slices;
        for (int engine = 0; engine < MEDIA_ENGINES; engine++)
            media[engine] += other->media[engine];
    }
    for (int engine = 0; engine < MEDIA_ENGINES; engine++)
        if (media[engine] > gpu->media[engine])
            return false;
    return slices <= gpu->slices && count_instances(gpu, profile) < profile->max_count;
}

/* The position that the driver picks when left to itself, or -1. */
static int default_start(const struct gpu *gpu, const struct profile *profile)
{
    static const int seven_slice_order[] = {6, 4, 5, 0, 1, 2, 3};
    for (int turn = 0; turn < (gpu->slices == 7 ? 7 : gpu->units); turn++) {
        int start = gpu->slices == 7 ? seven_slice_order[turn] : turn;
        if (profile->starts >> start & 1 && fits(gpu, profile, start))
            return start;
    }
    return -1;
}

/* Ids go by size: 0 whole, 1-2 halves, 3-6 quarters, 7-14 eighths. Which id lies where differs between boards. */
static int place(struct gpu *gpu, const struct profile *profile, int start, int serial)
{
    int parts = gpu->units / profile->size;
    int id = parts - 1 + (start / profile->size ^ (gpu->id_twist ? parts / 2 : 0));
    while (gpu->gis[id].serial) /* a twin's instances have the ids of the real card */
        id = (id + 1) % MAX_GIS;
    gpu->gis[id] = (struct gi){.serial = serial, .profile = profile - gpu->profiles, .start = start};
    return id;
}

API int nvmlDeviceGetGpuInstanceRemainingCapacity(handle device, unsigned id, unsigned *count)
{
    QUERY(device, GPU | ROOT | MIG_ON, count);
    TRY(profile_by_id(&t, id));
    struct gpu trial = *t.gpu;
    const struct profile *profile = &trial.profiles[t.profile - t.gpu->profiles];
    *count = 0;
    for (int start; (start = default_start(&trial, profile)) >= 0; ++*count)
        place(&trial, profile, start, 1);
    return SUCCESS;
}

static int create(struct target *t, struct request *request)
{
    const struct placement *wanted = request->placement;
    REQUIRE(t->gpu->virtualization != VGPU_GUEST, NOT_SUPPORTED);
    TRY(profile_by_id(t, request->value));
    snprintf(request->subject, sizeof request->subject, "%s", t->profile->name);
    request->start = wanted ? (int)wanted->start : default_start(t->gpu, t->profile);
    if (wanted)
        REQUIRE(wanted->start < (unsigned)t->gpu->units && t->profile->starts >> wanted->start & 1 &&
                    wanted->size == (unsigned)t->profile->size,
                INVALID_ARGUMENT);
    REQUIRE(count_instances(t->gpu, NULL) || !in_the_way(t->index, -1, -1, true), IN_USE);
    REQUIRE(request->start >= 0 && fits(t->gpu, t->profile, request->start), INSUFFICIENT_RESOURCES);
    request->created = make_handle(GI, t->index, place(t->gpu, t->profile, request->start, ++host.serial), 0);
    return SUCCESS;
}

static int create_at(const char *call, handle device, unsigned id, const struct placement *placement, handle *instance)
{
    struct request request = {.action = "create_gi", .needs = GPU | ROOT | MIG_ON, .value = id, .placement = placement};
    REQUIRE(instance, INVALID_ARGUMENT);
    TRY(perform(call, device, &request, create));
    *instance = request.created;
    return SUCCESS;
}

API int nvmlDeviceCreateGpuInstance(handle device, unsigned id, handle *instance)
{
    return create_at(__func__, device, id, NULL, instance);
}

#if BRANCH >= 470
API int nvmlDeviceCreateGpuInstanceWithPlacement(handle device, unsigned id, const struct placement *placement,
                                                 handle *instance)
{
    REQUIRE(placement, INVALID_ARGUMENT);
    return create_at(__func__, device, id, placement, instance);
}
#endif

static int destroy(struct target *t, struct request *request)
{
    snprintf(request->subject, sizeof request->subject, "%s", t->profile->name);
    request->start = t->gi->start;
    REQUIRE(t->gpu->virtualization != VGPU_GUEST, NOT_SUPPORTED);
    for (int ci = 0; ci < MAX_CIS; ci++)
        REQUIRE(!t->gi->cis[ci].serial, IN_USE);
    REQUIRE(!in_the_way(t->index, t->gi_id, -1, false), IN_USE);
    *t->gi = (struct gi){0};
    return SUCCESS;
}

API int nvmlGpuInstanceDestroy(handle instance)
{
    return perform(__func__, instance, &(struct request){.action = "destroy_gi", .needs = GI | ROOT}, destroy);
}

API int nvmlDeviceGetGpuInstances(handle device, unsigned id, handle *instances, unsigned *count)
{
    QUERY(device, GPU | ROOT | MIG_ON, instances && count);
    TRY(profile_by_id(&t, id));
    *count = 0;
    for (int gi = 0; gi < MAX_GIS; gi++)
        if (t.gpu->gis[gi].serial && &t.gpu->profiles[t.gpu->gis[gi].profile] == t.profile)
            instances[(*count)++] = make_handle(GI, t.index, gi, 0);
    return SUCCESS;
}

API int nvmlDeviceGetGpuInstanceById(handle device, unsigned id, handle *instance)
{
    QUERY(device, GPU | ROOT | MIG_ON, instance);
    REQUIRE(id < MAX_GIS && t.gpu->gis[id].serial, NOT_FOUND);
    *instance = make_handle(GI, t.index, id, 0);
    return SUCCESS;
}

API int nvmlGpuInstanceGetInfo(handle instance, struct gi_info *info)
{
    QUERY(instance, GI, info);
    *info = (struct gi_info){make_handle(GPU, t.index, 0, 0), t.gi_id, t.profile->id, {t.gi->start, t.profile->size}};
    return SUCCESS;
}
