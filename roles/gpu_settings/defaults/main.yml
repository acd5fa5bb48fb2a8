---
# gpu_settings has no default: where it is unset, the playbooks leave this role out.
gpu_settings_override: ""
gpu_settings_persist: true
