/* What the simulator's source files share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

#define API __attribute__((visibility("default")))
#define MIB (1024ULL * 1024ULL)

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    GPU_IS_LOST = 15,
    NEEDS_RESET = 16,
    IN_USE = 19,
    INSUFFICIENT_RESOURCES = 23,
    VERSION_MISMATCH = 25,
    UNKNOWN = 999,
};

/* Kinds of handle, and what a call asks of its caller and of the GPU. */
enum { GPU = 1, MIG_DEVICE = 2, GI = 4, CI = 8, ROOT = 16, MIG_ON = 32 };

typedef void *handle;

struct placement {
    unsigned start, size;
};

/* What a handle points at. */
struct target {
    int kind, index, gi_id, ci_id;
    struct gpu *gpu;
    struct gi *gi;
    struct ci *ci;
    struct profile *profile;
    struct ci_profile *ci_profile;
};

/* One write: its arguments, and what the journal says of it. */
struct request {
    const char *action;
    int needs;
    unsigned value;
    const struct placement *placement;
    handle created;
    int status, start;
    char subject[48];
};

extern _Thread_local struct host host;

#define TRY(call) \
    do { \
        int failure = (call); \
        if (failure) \
            return failure; \
    } while (0)
#define REQUIRE(condition, code) TRY((condition) ? SUCCESS : (code))

/* Opens a query: refreshes the state and declares t, the handle's target. */
#define QUERY(object, needs, output) \
    struct target t; \
    TRY(enter(__func__)); \
    TRY(resolve(object, needs, &t)); \
    REQUIRE(answers(t.gpu, __func__), NEEDS_RESET); \
    REQUIRE(output, INVALID_ARGUMENT)

/* A negative value is a reading that this card does not have. */
#define READING(name, expression) \
    API int name(handle device, unsigned *value) \
    { \
        QUERY(device, GPU, value); \
        int reading = (expression); \
        REQUIRE(reading >= 0, NOT_SUPPORTED); \
        *value = reading; \
        return SUCCESS; \
    }

API int nvmlDeviceGetMigDeviceHandleByIndex(handle device, unsigned index, handle *mig_device);
int enter(const char *call);
int resolve(handle object, int needs, struct target *t);
int perform(const char *call, handle object, struct request *request, int (*change)(struct target *, struct request *));
handle make_handle(int kind, int gpu, int gi, int ci);
bool privileged(void);
bool present(const struct client *client);
bool held(int gpu, int gi, int ci, bool listed_only);
bool in_the_way(int gpu, int gi, int ci, bool listed_only);
bool answers(const struct gpu *gpu, const char *call);
bool unloading_loses_power_cap(int gpu);
int copy_text(char *buffer, unsigned size, const char *text);
void ci_name(const struct profile *profile, const struct ci_profile *ci_profile, char *name, size_t size);
int list_placements(int starts, int size, struct placement *placements, unsigned *count);

static inline int span(int start, int size) { return ((1 << size) - 1) << start; }
