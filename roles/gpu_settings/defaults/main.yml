---
# gpu_settings has no default: unset, it leaves the GPUs alone.
gpu_settings_override: ""
gpu_settings_persist: true
