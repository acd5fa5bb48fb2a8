---
argument_specs:
  main:
    short_description: Give a host's GPUs the MIG layout from inventory
    description:
      - Plans first. Only if something must change, it stops the services that hold the GPUs, applies the layout,
        stores it for the next boot and restores the services.
    options:
      mig_layout:
        description: The layout, as the mig_layout module takes it. With no layout set the GPUs are left alone.
        type: raw
      mig_parted_file:
        description: A mig-parted config file on the controller, in place of O(mig_layout).
        type: str
        default: ""
      mig_parted_label:
        description: The config to take from O(mig_parted_file).
        type: str
        default: ""
      mig_layout_override:
        description: A layout that, unless it is blank, wins over O(mig_layout) and O(mig_parted_file).
        type: raw
        default: ""
      mig_on_busy:
        description: With a busy slice in the way, V(fail) the host, V(wait) for it, or V(skip) only its GPU.
        type: str
        default: fail
      mig_busy_timeout:
        description: Seconds to wait with O(mig_on_busy=wait), and in the playbook maintain.
        type: int
        default: 600
      mig_protect:
        description: Names of slices, or UUIDs of slices or GPUs, that count as busy even when idle.
        type: list
        elements: str
        default: []
      mig_services:
        description: The units to stop around a change. Unset, those of nvsm, DCGM and the exporter. V([]) touches none.
        type: list
        elements: str
      mig_allow_reboot:
        description: Whether the host may be rebooted, once, if a mode needs that and every GPU is idle.
        type: bool
        default: false
      mig_reboot_timeout:
        description: Seconds to wait for the host after the reboot.
        type: int
        default: 1800
      mig_persist:
        description: Whether a systemd unit restores the layout at boot. V(false) removes an earlier one.
        type: bool
        default: true
