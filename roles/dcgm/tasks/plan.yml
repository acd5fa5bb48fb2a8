---
- name: Compare DCGM's groups and the exporter with the devices
  slicewise.gpu.dcgm_refresh:
  check_mode: true
  diff: false
  register: _dcgm_drift
  changed_when: false
  failed_when: false

- name: Note the finding # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_plan_dcgm:
      status: "{{ 'broken' if 'managed' not in _dcgm_drift else 'differs' if _dcgm_drift.actions else 'converged' }}"
      summary: "{{ _dcgm_drift.msg | default(_dcgm_drift.actions | default([]) | join('; ') or 'no drift') }}"
      disruptive: false
