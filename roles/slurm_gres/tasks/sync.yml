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
    msg: "{{ _slurm_gres_verdict.summary }}"
  when: _slurm_gres_verdict.status not in ['converged', 'differs']

# A new node can be drained only now. For the others this notes a reason that was set meanwhile.
- name: Keep jobs off the node until it is confirmed
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: drained
    reason: "{{ _slurm_gres_described.drain_reason | default(omit, true) }}"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  when: _gpu_step.plan.disruptive

- name: Write the node's files and start slurmd
  slicewise.gpu.slurm_gres_host:
    state: started
    from_variables: true
    include_text: "{{ _slurm_gres_answer.include_text | default(omit, true) }}"
  register: _slurm_gres_started

- name: Confirm the registered GRES
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: registered
    gres: "{{ _slurm_gres_own.gres }}"
    started_after: "{{ _slurm_gres_started.started | default(omit, true) }}"
    timeout: "{{ _slurm_gres_own.pacing.slurm_gres_register_timeout }}"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  timeout: 0
  when: _gpu_step.plan.disruptive or _gpu_step.plan.held

- name: Update the node's copy
  ansible.builtin.include_tasks: copy.yml
  when: _gpu_step.plan.shares and _slurm_gres_started.started is none
