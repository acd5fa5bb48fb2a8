---
- name: Register the node, or else go back
  block:
    - name: Register the node
      ansible.builtin.import_tasks: register.yml
      vars:
        _slurm_gres_step: published
  rescue:
    - name: Keep the cause
      ansible.builtin.set_fact:
        _slurm_gres_failure: "{{ ansible_failed_result.msg }}"

    - name: Go back to the earlier devices and GRES
      ansible.builtin.include_tasks: go_back.yml
      when: _gpu_plan_slurm.disruptive

    - name: Report the failure
      ansible.builtin.fail:
        msg: >-
          {{ _slurm_gres_failure }}{{ ' (The node is back as it was.)' if _gpu_plan_slurm.disruptive else '' }}

# After the others of the batch have gone back, if they had to.
- name: Update the node's copy
  ansible.builtin.include_tasks: copy.yml
  when: _gpu_plan_slurm.shares
