---
- name: Let the site write its own slurm.conf
  ansible.builtin.include_tasks: site.yml
  when: _slurm_gres_described.config_tasks | length > 0

- name: Update the controller
  ansible.builtin.import_tasks: controller.yml
  vars:
    _slurm_gres_state: "{{ 'restored' if _gpu_step.going_back else 'published' }}"

- name: Stop if the controller did not take the node
  ansible.builtin.fail:
    msg: "{{ _slurm_gres_plan.summary }}"
  when: _slurm_gres_plan.status not in ['converged', 'differs']

- name: Write the node's files and start slurmd
  slicewise.gpu.slurm_gres_host:
    state: started
    include_text: "{{ _slurm_gres_answer.include_text | default(omit, true) }}"
  register: _slurm_gres_started

# On the way forward, the second plan does this.
- name: Confirm the registered GRES
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: registered
    gres: "{{ _slurm_gres_own.gres }}"
    started_after: "{{ _slurm_gres_started.report.started | default(omit, true) }}"
    timeout: "{{ _slurm_gres_rollout.register_timeout }}"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  timeout: 0
  when: _gpu_step.going_back and _gpu_step.plan.confirms
