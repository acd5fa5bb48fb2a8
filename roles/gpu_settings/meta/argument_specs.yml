---
argument_specs:
  main:
    short_description: Keep the persistence, power limit, compute mode and ECC of NVIDIA GPUs as wanted
    description:
      - A power limit or persistence is set beside running jobs. A stricter compute mode needs an idle GPU.
      - ECC needs a reboot. C(mig_allow_reboot), C(mig_reboot_timeout), C(mig_protect) and C(mig_services) apply as in the
        mig role.
    options:
      gpu_settings:
        description: The settings, as O(slicewise.gpu.gpu_settings#module:settings).
        type: raw
        required: true
      gpu_settings_override:
        description: Settings that win over O(gpu_settings) wherever that is set. The rollback file uses it.
        type: raw
        default: ""
      gpu_settings_persist:
        description: Whether a unit restores the settings at boot.
        type: bool
        default: true
