---
- name: Return to the previous MIG layout
  ansible.builtin.include_role:
    name: slicewise.gpu.mig
  vars:
    _mig_way_back: "{{ _gpu_outcome.previous.mig_layout_override }}"
    _mig_teardown: false
  when: "'mig_layout_override' in _gpu_outcome.previous"
