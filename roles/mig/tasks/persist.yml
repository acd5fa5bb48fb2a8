---
# It stores what the GPUs hold now. The layout only says which GPUs.
- name: Bring the boot unit in line
  slicewise.gpu.mig_boot:
    state: "{{ 'present' if _mig_goal.persist else 'absent' }}"
    layout: "{{ _mig_goal.stored }}"
  register: _mig_stored
  when: _gpu_step.plan.entries | length > 0 or not _mig_goal.persist
