---
- name: Request ECC now, since a reset or a reboot for a MIG mode brings it into force
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_step.plan.ecc_entries }}"
  timeout: 0  # The module keeps gpu_change_timeout itself.
  when: _gpu_step.plan.ecc_entries | length > 0
