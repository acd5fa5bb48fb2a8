---
- name: Request ECC now, so that a reboot for a MIG mode brings it about too
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_step.plan.ecc_entries }}"
  timeout: 0  # The module keeps gpu_change_timeout itself.
