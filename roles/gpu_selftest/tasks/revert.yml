---
- name: Put back a GPU whose trials could not do so
  ansible.builtin.include_tasks:
    file: reach.yml
    apply:
      vars:
        _gpu_selftest_state: restored
  when: not _gpu_selftest_tried.undone | default(false) or _gpu_step.plan.interrupted
