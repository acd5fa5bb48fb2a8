---
- name: Compare the node with the controller
  ansible.builtin.import_tasks: controller.yml
  vars:
    _slurm_gres_state: planned

- name: Keep the node's plan # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_plan_slurm: "{{ _slurm_gres_plan }}"
