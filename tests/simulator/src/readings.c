/* Sensors, clocks and other plain readings of a whole GPU. */
#include "sim.h"

enum { GRAPHICS_CLOCK, SM_CLOCK, MEMORY_CLOCK, VIDEO_CLOCK, CLOCKS };
static const unsigned MAX_MHZ[CLOCKS] = {1410, 1410, 1593, 1290};
static const unsigned IDLE_MHZ[CLOCKS] = {210, 210, 1593, 585};

READING(nvmlDeviceGetMinorNumber, t.gpu->minor)
READING(nvmlDeviceGetArchitecture, t.gpu->architecture)
READING(nvmlDeviceGetVirtualizationMode, t.gpu->virtualization)
READING(nvmlDeviceGetPowerUsage, t.gpu->power_mw)
READING(nvmlDeviceGetFanSpeed, t.gpu->fan)
READING(nvmlDeviceGetPerformanceState, 0)
READING(nvmlDeviceGetCurrPcieLinkGeneration, t.gpu->architecture >= 9 ? 5 : 4)
READING(nvmlDeviceGetMaxPcieLinkGeneration, t.gpu->architecture >= 9 ? 5 : 4)
READING(nvmlDeviceGetCurrPcieLinkWidth, 16)
READING(nvmlDeviceGetMaxPcieLinkWidth, 16)
#if BRANCH > 470
READING(nvmlDeviceGetNumaNodeId, t.gpu->numa_node)
#endif

/* Thirteen digits, as on a real board's label. They follow from the UUID, so each card keeps its own. */
API int nvmlDeviceGetSerial(handle device, char *buffer, unsigned size)
{
    char serial[16];
    unsigned hash = 0;
    QUERY(device, GPU, buffer);
    for (const char *letter = t.gpu->uuid; *letter; letter++)
        hash = hash * 31 + *letter;
    snprintf(serial, sizeof serial, "165%010u", hash);
    return copy_text(buffer, size, serial);
}

API int nvmlDeviceGetTemperature(handle device, unsigned sensor, unsigned *celsius)
{
    QUERY(device, GPU, celsius && sensor == 0);
    REQUIRE(t.gpu->temperature >= 0, NOT_SUPPORTED);
    *celsius = t.gpu->temperature;
    return SUCCESS;
}

API int nvmlDeviceGetUtilizationRates(handle device, unsigned gpu_and_memory[2])
{
    QUERY(device, GPU | MIG_DEVICE, gpu_and_memory);
    REQUIRE(!t.gpu->current && t.gpu->utilization >= 0, NOT_SUPPORTED);
    gpu_and_memory[0] = t.gpu->utilization;
    gpu_and_memory[1] = t.gpu->utilization / 2;
    return SUCCESS;
}

API int nvmlDeviceGetProcessUtilization(handle device, void *samples, unsigned *count, unsigned long long since)
{
    (void)samples, (void)since;
    QUERY(device, GPU | MIG_DEVICE, count);
    return t.gpu->current ? NOT_SUPPORTED : NOT_FOUND;
}

API int nvmlDeviceGetCpuAffinity(handle device, unsigned words, unsigned long *set)
{
    const unsigned bits = 8 * sizeof *set;
    QUERY(device, GPU, set && words);
    memset(set, 0, words * sizeof *set);
    for (unsigned cpu = 0; cpu < (unsigned)host.cpus && cpu < words * bits; cpu++)
        set[cpu / bits] |= 1UL << cpu % bits;
    return SUCCESS;
}

#define CLOCK(name, table) \
    API int name(handle device, unsigned clock, unsigned *mhz) \
    { \
        QUERY(device, GPU, mhz && clock < CLOCKS); \
        *mhz = (table)[clock]; \
        return SUCCESS; \
    }

CLOCK(nvmlDeviceGetClockInfo, held(t.index, -1, -1, true) ? MAX_MHZ : IDLE_MHZ)
CLOCK(nvmlDeviceGetMaxClockInfo, MAX_MHZ)
CLOCK(nvmlDeviceGetApplicationsClock, MAX_MHZ)

API int nvmlDeviceGetClock(handle device, unsigned clock, unsigned id, unsigned *mhz)
{
    return id == 0 ? nvmlDeviceGetClockInfo(device, clock, mhz) : nvmlDeviceGetMaxClockInfo(device, clock, mhz);
}

static int list_one_clock(handle device, unsigned clock, unsigned *count, unsigned *mhz)
{
    unsigned room = *count;
    *count = 1;
    REQUIRE(room, INSUFFICIENT_SIZE);
    return nvmlDeviceGetMaxClockInfo(device, clock, mhz);
}

API int nvmlDeviceGetSupportedMemoryClocks(handle device, unsigned *count, unsigned *mhz)
{
    return list_one_clock(device, MEMORY_CLOCK, count, mhz);
}

API int nvmlDeviceGetSupportedGraphicsClocks(handle device, unsigned memory_mhz, unsigned *count, unsigned *mhz)
{
    REQUIRE(memory_mhz == MAX_MHZ[MEMORY_CLOCK], NOT_FOUND);
    return list_one_clock(device, GRAPHICS_CLOCK, count, mhz);
}

/* Slurm links against these two. The simulated cards have fixed clocks. */
API int nvmlDeviceResetApplicationsClocks(handle device)
{
    QUERY(device, GPU | ROOT, true);
    return NOT_SUPPORTED;
}

API int nvmlDeviceSetApplicationsClocks(handle device, unsigned memory_mhz, unsigned graphics_mhz)
{
    QUERY(device, GPU | ROOT, memory_mhz && graphics_mhz);
    return NOT_SUPPORTED;
}
