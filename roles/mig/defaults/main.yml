---
# mig_layout and mig_services have no default here: unset, the first leaves the GPUs alone
# and the second is the list of the dcgm_service module.
mig_parted_file: ""
mig_parted_label: ""
mig_layout_override: ""
mig_on_busy: fail
mig_busy_timeout: 600
mig_protect: []
mig_allow_reboot: false
mig_reboot_timeout: 1800
mig_persist: true
