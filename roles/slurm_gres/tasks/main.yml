---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse what cannot be done
  ansible.builtin.fail:
    msg: "{{ _gpu_plan_slurm.summary }}"
  when: _gpu_plan_slurm.status not in ['converged', 'differs']

- name: Take the node out of service
  ansible.builtin.include_tasks: drain.yml
  when: _gpu_plan_slurm.disruptive and not ansible_check_mode

- name: Register the node and put it back in service
  ansible.builtin.include_tasks: finish.yml
  when: _gpu_plan_slurm.status == 'differs' and not ansible_check_mode

- name: Tell the other hosts
  ansible.builtin.include_tasks: share.yml
  when: _gpu_plan_slurm.shares
