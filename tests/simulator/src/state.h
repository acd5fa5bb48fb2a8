/* One host's state as it lies on disk. gpusim/state.py mirrors it field for field.
 *
 * The file is a 64-bit stamp and two copies of struct host. The stamp's lowest bit names the valid
 * copy. A writer fills the other copy and then raises the stamp, so a kill never leaves half a change.
 */
#pragma once

enum { MAX_GPUS = 16, MAX_PROFILES = 12, MAX_CI_PROFILES = 6, MAX_GIS = 15, MAX_CIS = 8 };
enum { MAX_CLIENTS = 192, MAX_REFUSALS = 8 };
enum { DECODER, ENCODER, JPEG, OFA, MEDIA_ENGINES };
enum { PRIVILEGED, UNPRIVILEGED, BY_EUID };
enum { RESET_WORKS, RESET_REQUIRED, RESET_UNSUPPORTED, RESET_SILENT, RESET_NEVER };
enum { NO_FAULT, FAIL, FAIL_AFTER, FAIL_FROM, KILL_BEFORE, KILL_AFTER, NO_EFFECT, PAUSE };
enum { NOTHING, CONTENTS, EVERYTHING };
enum { HOLDER, COMPUTE, GRAPHICS, MPS };

struct ci_profile {
    int id, slices, max_count, sms, size;
    int starts; /* bit mask */
};

struct profile {
    char name[32];
    int id, index, slices, max_count, memory_mib, sms, media[MEDIA_ENGINES], copy_engines, size;
    int starts; /* bit mask */
    int ci_profile_count;
    struct ci_profile ci_profiles[MAX_CI_PROFILES];
};

/* Instances lie at the index of their id. A serial of 0 marks a free id; "profile" is an array index. */
struct ci {
    int serial, profile, start;
};

struct gi {
    int serial, profile, start;
    struct ci cis[MAX_CIS];
};

/* The UUID that a real MIG device had. place_of() in device.c gives the place; 0 marks a free entry. */
struct known_uuid {
    int place;
    char uuid[44];
};

struct gpu {
    char model[32], name[64], uuid[48], vbios[16];
    unsigned pci_device_id, pci_subsystem_id;
    int pci_bus, minor, architecture, memory_mib, slices, units, media[MEDIA_ENGINES];
    int current, pending, needs_reset, reset, virtualization, lost, id_twist;
    int utilization, temperature, power_mw, power_limit_mw, fan, numa_node, nvlinks, nvlink_peer;
    int persistence, power_cap_mw, compute_mode, ecc, ecc_pending; /* a cap of 0 is the default limit */
    int profile_count;
    struct profile profiles[MAX_PROFILES];
    struct gi gis[MAX_GIS];
    int pci_domain, pci_slot, power_min_mw, power_max_mw; /* a bound of 0 follows from the default limit */
    struct known_uuid known_uuids[MAX_CIS];
    int graphics_mode, unreadable_while_pending;
    int unplaced; /* bit mask of the profiles, by array index, whose placements the driver does not list */
};

/* A listed process or a hidden holder. gi and ci are -1 where it has the whole GPU or GPU instance. */
struct client {
    int pid, kind, gpu, gi, ci, memory_mib, while_alive;
    int refusals; /* a passing client leaves once it has stood in the way of so many writes; -1 when it has */
};

struct refusal {
    char call[64];
    int code;
};

struct host {
    int privilege, init_error, failing_inits;
    int no_profile_names, no_names_while_off, no_profiles_while_off, newest_first, fresh_uuids, disable_stays_pending;
    int wrong_profiles_while_off, invalid_empty_slots;
    int fault, fault_at, fault_code, write_delay_ms;
    int writes, journal_bytes, serial, cpus, persistenced;
    int gpu_count, client_count;
    struct refusal refusals[MAX_REFUSALS];
    struct client clients[MAX_CLIENTS];
    struct gpu gpus[MAX_GPUS];
};
