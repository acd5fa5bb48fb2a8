---
- name: Bring the boot unit in line
  slicewise.gpu.mig_boot:
    state: "{{ 'present' if mig_persist | bool else 'absent' }}"
    layout: "{{ _gpu_plan_mig.entries }}"
  when: _gpu_plan_mig.entries | length > 0 or not mig_persist | bool
