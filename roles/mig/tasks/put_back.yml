---
# Neither task may hide the failure that led here, so each only reports.
- name: Return to the previous layout, which also cancels a pending mode
  slicewise.gpu.mig_layout:
    layout: "{{ _gpu_plan_mig.previous_layout }}"
    on_busy: skip
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"
  register: _mig_put_back
  ignore_errors: true

- name: Store what the host has now
  slicewise.gpu.mig_boot:
    layout: "{{ _gpu_plan_mig.entries }}"
  when: _mig_had_unit | bool
  register: _mig_stored_back
  ignore_errors: true
