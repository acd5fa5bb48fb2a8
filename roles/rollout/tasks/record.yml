---
- name: Read the GPUs back, and close the change in the host's history  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.gpu_history:
    outcome: "{{ _gpu_step.closing.outcome }}"
    reason: "{{ _gpu_step.closing.reason | default(omit, true) }}"
    covers: "{{ _gpu_step.closing.covers }}"
  register: _gpu_read_back
