/* The library's life cycle, the shared state, handles, the journal and injected faults. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim.h"

_Thread_local struct host host;
static _Thread_local uint64_t loaded_stamp;
static const volatile uint64_t *current_stamp; /* mapped, so that a query of unchanged state makes no system call */
static char folder[PATH_MAX - 16];
static _Atomic int users;
static int calls = -1; /* the file that notes each call, on a host that counts them */

static int open_file(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC);
}

static off_t copy_offset(uint64_t stamp) { return sizeof stamp + (stamp & 1) * sizeof host; }

/* Returns the locked state file with its valid copy loaded, or -1. */
static int lock_and_load(bool writing)
{
    struct stat status;
    int file = open_file("state", writing ? O_RDWR : O_RDONLY);
    if (file < 0)
        return -1;
    if (flock(file, writing ? LOCK_EX : LOCK_SH) == 0 && fstat(file, &status) == 0 &&
        status.st_size == sizeof loaded_stamp + 2 * sizeof host && pread(file, &loaded_stamp, sizeof loaded_stamp, 0) > 0 &&
        pread(file, &host, sizeof host, copy_offset(loaded_stamp)) == sizeof host)
        return file;
    close(file);
    return -1;
}

static void commit(int file)
{
    loaded_stamp++;
    if (pwrite(file, &host, sizeof host, copy_offset(loaded_stamp)) != sizeof host ||
        pwrite(file, &loaded_stamp, sizeof loaded_stamp, 0) < 0)
        abort();
}

API int nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    const char *chosen = getenv("GPUSIM_STATE");
    snprintf(folder, sizeof folder, "%s", chosen && *chosen ? chosen : "/var/lib/gpusim");
    int file = lock_and_load(false);
    REQUIRE(file >= 0, DRIVER_NOT_LOADED);
    void *mapped = mmap((void *)current_stamp, sizeof loaded_stamp, PROT_READ,
                        MAP_SHARED | (current_stamp ? MAP_FIXED : 0), file, 0);
    flock(file, LOCK_UN); /* the mapping would keep the lock past close() */
    close(file);
    REQUIRE(mapped != MAP_FAILED, UNKNOWN);
    current_stamp = mapped;

    if (!users) {
        if (calls >= 0)
            close(calls);
        calls = open_file("calls", O_WRONLY | O_APPEND);
    }
    /* The kernel module does not load on a host that has no card. */
    int error = host.init_error ?: host.gpu_count ? SUCCESS : DRIVER_NOT_LOADED;
    if (host.failing_inits && (file = lock_and_load(true)) >= 0) {
        if (host.failing_inits && --host.failing_inits == 0)
            host.init_error = SUCCESS;
        commit(file);
        close(file);
    }
    if (!error)
        users++;
    return error;
}

API int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
API int nvmlInit(void) { return nvmlInitWithFlags(0); }

static void unload_idle_gpus(void)
{
    for (int gpu = 0, file; gpu < host.gpu_count; gpu++) {
        if (!unloading_loses_power_cap(gpu) || (file = lock_and_load(true)) < 0)
            continue;
        if (unloading_loses_power_cap(gpu)) {
            host.gpus[gpu].power_cap_mw = 0;
            commit(file);
        }
        close(file);
    }
}

API int nvmlShutdown(void)
{
    REQUIRE(users, UNINITIALIZED);
    if (--users == 0)
        unload_idle_gpus();
    return SUCCESS;
}

static int refusal(const char *call)
{
    for (struct refusal *r = host.refusals; r < host.refusals + MAX_REFUSALS; r++)
        if (r->code && strncmp(call, r->call, strlen(r->call)) == 0)
            return r->code;
    return SUCCESS;
}

int enter(const char *call)
{
    REQUIRE(users, UNINITIALIZED);
    if (calls >= 0)
        dprintf(calls, "%s\n", call);
    if (*current_stamp != loaded_stamp) {
        int file = lock_and_load(false);
        REQUIRE(file >= 0, UNKNOWN);
        close(file);
    }
    return refusal(call);
}

/* Which calls a GPU refuses while it waits for a reset is not published, so there are two degrees. */
bool answers(const struct gpu *gpu, const char *call)
{
    static const char *const identity[] = {"GetName", "GetUUID", "GetPciInfo", "GetMinorNumber", "GetMigMode"};
    if (gpu->current == gpu->pending || gpu->unreadable_while_pending == NOTHING)
        return true;
    for (unsigned i = 0; i < sizeof identity / sizeof *identity; i++)
        if (strstr(call, identity[i]))
            return gpu->unreadable_while_pending == CONTENTS;
    return false;
}

bool privileged(void) { return host.privilege == BY_EUID ? geteuid() == 0 : host.privilege == PRIVILEGED; }

/* A handle only names ids, so like the driver's it points at whatever has those ids now. */
static const uintptr_t HANDLE_TAG = 0x51;

handle make_handle(int kind, int gpu, int gi, int ci)
{
    return (handle)(HANDLE_TAG << 16 | kind << 12 | gpu << 8 | gi << 4 | ci);
}

int resolve(handle object, int needs, struct target *t)
{
    uintptr_t bits = (uintptr_t)object;
    *t = (struct target){.kind = bits >> 12 & 15, .index = bits >> 8 & 15, .gi_id = -1, .ci_id = -1};
    REQUIRE(bits >> 16 == HANDLE_TAG && t->kind & needs && t->index < host.gpu_count, INVALID_ARGUMENT);
    t->gpu = &host.gpus[t->index];
    REQUIRE(!t->gpu->lost, GPU_IS_LOST);
    REQUIRE(!(needs & ROOT) || privileged(), NO_PERMISSION);
    REQUIRE(!(needs & MIG_ON) || t->gpu->current, NOT_SUPPORTED);
    if (t->kind == GPU)
        return SUCCESS;
    t->gi_id = bits >> 4 & 15;
    REQUIRE(t->gi_id < MAX_GIS && t->gpu->gis[t->gi_id].serial, INVALID_ARGUMENT);
    t->gi = &t->gpu->gis[t->gi_id];
    t->profile = &t->gpu->profiles[t->gi->profile];
    if (t->kind == GI)
        return SUCCESS;
    t->ci_id = bits & 15;
    REQUIRE(t->ci_id < MAX_CIS && t->gi->cis[t->ci_id].serial, INVALID_ARGUMENT);
    t->ci = &t->gi->cis[t->ci_id];
    t->ci_profile = &t->profile->ci_profiles[t->ci->profile];
    return SUCCESS;
}

/* The state counts the journal's valid bytes, so an entry becomes real in the same commit as its effect. */
static void record(const struct target *t, const struct request *request, int result, bool killed)
{
    char line[256];
    int length = snprintf(line, sizeof line,
                          "{\"action\": \"%s\", \"gpu\": %d, \"subject\": \"%s\", \"start\": %d, \"result\": %d, "
                          "\"status\": %d, \"killed\": %s, \"pid\": %d}\n",
                          request->action, t->index, request->subject, request->start, result, request->status,
                          killed ? "true" : "false", getpid());
    int journal = open_file("journal", O_WRONLY);
    if (pwrite(journal, line, length, host.journal_bytes) != length)
        abort();
    close(journal);
    host.journal_bytes += length;
}

int perform(const char *call, handle object, struct request *request, int (*change)(struct target *, struct request *))
{
    REQUIRE(users, UNINITIALIZED);
    for (enter(call); host.fault == PAUSE && host.writes + 1 >= host.fault_at; enter(call))
        usleep(10000);
    if (host.write_delay_ms)
        usleep(host.write_delay_ms * 1000);
    int file = lock_and_load(true);
    REQUIRE(file >= 0, NO_PERMISSION);

    host.writes++;
    bool due = host.writes == host.fault_at || (host.fault == FAIL_FROM && host.writes > host.fault_at);
    int fault = due && host.fault != PAUSE ? host.fault : NO_FAULT;
    int refused = refusal(call);
    bool killed = fault == KILL_BEFORE || fault == KILL_AFTER;

    struct target t;
    request->start = -1;
    int result = resolve(object, request->needs, &t);
    if (!result) {
        struct gpu before = *t.gpu;
        result = change(&t, request);
        if (refused || fault == FAIL || fault == FAIL_FROM || fault == KILL_BEFORE || fault == NO_EFFECT)
            *t.gpu = before;
    }
    if (refused)
        result = refused;
    else if (fault != NO_FAULT && fault != KILL_AFTER && fault != NO_EFFECT)
        result = host.fault_code;

    record(&t, request, result, killed);
    commit(file);
    if (killed)
        raise(SIGKILL);
    close(file);
    return result;
}

bool present(const struct client *client)
{
    if (!client->while_alive)
        return client->refusals >= 0;
    char path[32], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", client->pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && name_end[2] != 'Z';
}

/* A client that has the GPU, or the instance where gi or ci is not -1. */
static struct client *holder(int gpu, int gi, int ci, bool listed_only)
{
    for (struct client *c = host.clients; c < host.clients + host.client_count; c++)
        if (c->gpu == gpu && (gi < 0 || c->gi == gi) && (ci < 0 || c->ci == ci) &&
            !(listed_only && c->kind == HOLDER) && present(c))
            return c;
    return NULL;
}

bool held(int gpu, int gi, int ci, bool listed_only) { return holder(gpu, gi, ci, listed_only); }

/* As held(), for a write. A passing client counts the refusal. */
bool in_the_way(int gpu, int gi, int ci, bool listed_only)
{
    struct client *c = holder(gpu, gi, ci, listed_only);
    if (c && c->refusals && --c->refusals == 0)
        c->refusals = -1;
    return c;
}

int copy_text(char *buffer, unsigned size, const char *text)
{
    REQUIRE(buffer, INVALID_ARGUMENT);
    REQUIRE(strlen(text) < size, INSUFFICIENT_SIZE);
    strcpy(buffer, text);
    return SUCCESS;
}

API const char *nvmlErrorString(int code)
{
    switch (code) {
    case SUCCESS: return "Success";
    case UNINITIALIZED: return "Uninitialized";
    case INVALID_ARGUMENT: return "Invalid Argument";
    case NOT_SUPPORTED: return "Not Supported";
    case NO_PERMISSION: return "Insufficient Permissions";
    case NOT_FOUND: return "Not Found";
    case INSUFFICIENT_SIZE: return "Insufficient Size";
    case DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case TIMEOUT: return "Timeout";
    case GPU_IS_LOST: return "GPU is lost";
    case NEEDS_RESET: return "GPU requires reset";
    case IN_USE: return "In use by another client";
    case INSUFFICIENT_RESOURCES: return "Insufficient Resources";
    default: return "Unknown Error";
    }
}
