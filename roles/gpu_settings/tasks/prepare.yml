---
- name: Request the previous ECC, so that one reboot takes everything back
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_step.plan.previous_ecc_entries }}"
  timeout: 0  # The module keeps gpu_change_timeout itself.
  when: _gpu_step.going_back and _gpu_step.plan.previous_ecc_entries | length > 0
