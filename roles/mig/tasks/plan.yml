---
- name: Plan the MIG layout
  slicewise.gpu.mig_plan:
    # Not `default`, which would also pass over a layout that refers to a misspelt variable.
    layout: "{{ mig_layout if query('ansible.builtin.varnames', '^mig_layout$') else omit }}"
    parted_file: "{{ mig_parted_file }}"
    parted_label: "{{ mig_parted_label }}"
    override: "{{ 'all-disabled' if _mig_teardown | default(false) else _mig_way_back | default(mig_layout_override) }}"
    persist: "{{ false if _mig_teardown | default(false) else mig_persist }}"
    on_busy: "{{ mig_on_busy }}"
    timeout: "{{ mig_busy_timeout if _mig_may_wait | default(false) and not ansible_check_mode else 0 }}"
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"
    describe: "{{ _mig_describe | default(false) }}"
  register: _gpu_plan_mig
  failed_when: _gpu_plan_mig.status | default('invalid') in _mig_refused | default([])
