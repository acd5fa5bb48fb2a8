---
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

- name: Say that the host is not as it was
  ansible.builtin.fail:
    msg: >-
      {{ ansible_failed_result.msg | default('The change failed.') }}
      The previous layout could not be put back: {{ _mig_put_back.msg | default('a job has started on it.', true) }}
  when: _mig_put_back is not success or _mig_put_back.skipped_gpus | default([0]) | length > 0
