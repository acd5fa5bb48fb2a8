"""The fields that the stand-ins know: id, then dcgmi's long and short name, its width and the exporter's name."""

FIELDS = {
    50: ("name", "DVNAM", 20, "DCGM_FI_DEV_NAME"),
    100: ("sm_clock", "SMCLK", 5, "DCGM_FI_DEV_SM_CLOCK"),
    150: ("gpu_temp", "TMPTR", 5, "DCGM_FI_DEV_GPU_TEMP"),
    155: ("power_usage", "POWER", 10, "DCGM_FI_DEV_POWER_USAGE"),
    203: ("gpu_utilization", "GPUTL", 10, "DCGM_FI_DEV_GPU_UTIL"),
    230: ("xid_errors", "XIDER", 5, "DCGM_FI_DEV_XID_ERRORS"),
    241: ("thermal_violation", "TVIOL", 10, "DCGM_FI_DEV_THERMAL_VIOLATION"),
    251: ("fb_free", "FBFRE", 10, "DCGM_FI_DEV_FB_FREE"),
    252: ("fb_used", "FBUSD", 10, "DCGM_FI_DEV_FB_USED"),
    310: ("ecc_sbe_volatile_total", "ESVTL", 5, "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL"),
    311: ("ecc_dbe_volatile_total", "EDVTL", 5, "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL"),
    395: ("row_remap_failure", "RRF", 5, "DCGM_FI_DEV_ROW_REMAP_FAILURE"),
    1001: ("gr_engine_active", "GRACT", 5, "DCGM_FI_PROF_GR_ENGINE_ACTIVE"),
    1002: ("sm_active", "SMACT", 5, "DCGM_FI_PROF_SM_ACTIVE"),
    1004: ("tensor_active", "TENSO", 5, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"),
    1005: ("dram_active", "DRAMA", 5, "DCGM_FI_PROF_DRAM_ACTIVE"),
}
PROFILING = [number for number in FIELDS if number > 1000]
